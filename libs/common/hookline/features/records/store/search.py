"""One run of a query: candidates from the database, then matched and sorted, each step in the tenant's turn."""

import heapq
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import TypeVar

from hookline.adapters.database.database import Database
from hookline.features.records.store import narrowing
from hookline.features.records.store.candidates import Candidates, Plan
from hookline.features.records.store.indexes.leading import Front
from hookline.features.records.store.indexes.reading import IndexReader, StatesOf
from hookline.features.records.store.matching import matcher
from hookline.features.records.store.ordering import Order
from hookline.features.records.store.query import Query
from hookline.features.records.store.reading import MOST_PIECE_ROWS, Reader, RowRef
from hookline.features.records.store.rows import Row, from_row, size_of
from hookline.features.records.store.sorting import Sorter
from hookline.features.records.tables import records
from hookline.language.criteria import AllOf, check_dates, comparisons
from hookline.model.errors import LimitError, MalformedError
from hookline.model.records import Entity, Record
from hookline.model.slicing import give_way
from hookline.sharing.heavy import run_sized
from hookline.sharing.scans import Effort

T = TypeVar("T")
Placed = tuple[bytes, Record]

_LARGEST_SQL_INTEGER = (1 << 63) - 1
_SPARE = 50
# What an operand costs, as so many bytes of data: when it is compared with one record, and when a plan is made.
_MATCHING_COST = 100
_PLANNING_COST = 2_000


class Search:
    def __init__(
        self, database: Database, states_of: StatesOf, effort: Effort, tenant: str, entity: Entity, query: Query
    ) -> None:
        if query.offset < 0 or (query.limit or 0) < 0:
            raise MalformedError("limit and offset cannot be negative")
        self._criteria = query.criteria or AllOf(())
        if self._criteria.templated:
            raise ValueError("criteria with templates must be bound before they are matched")
        check_dates(self._criteria, is_record=True, date_fields=entity.date_fields)
        self.order = Order(query.order, entity.date_fields)
        self._after = self.order.place_of(query.cursor) if query.cursor else b""
        self._offset = 0 if query.cursor else min(query.offset, _LARGEST_SQL_INTEGER)
        self._published_only = query.published_only
        self._matches = matcher(self._criteria, entity.date_fields)
        operands = (each.operand for each in comparisons(self._criteria))
        self._operands = sum(len(operand) if isinstance(operand, list) else 1 for operand in operands)
        self._reader = Reader(database, effort, tenant, entity.name, self.order.newest_first)
        self._indexes = IndexReader(database, states_of, effort, tenant, entity)
        self._effort = effort
        self._is_postgres = database.is_postgres
        self._tenant = tenant
        self._entity = entity

    async def pages(self, limit: int | None) -> AsyncGenerator[list[Placed], None]:
        """The matches, in pages. No page is empty."""
        left = _LARGEST_SQL_INTEGER if limit is None else limit
        if not left:
            return
        candidates = Candidates(await self._plan(), self._reader, self._indexes)
        async with aclosing((self._by_age if self.order.is_by_age else self._sorted)(candidates, left)) as pages:
            async for page in pages:
                if page:
                    yield page[:left]
                if (left := left - len(page)) <= 0:
                    return

    async def _plan(self) -> Plan:
        criteria, entity, cost = self._criteria, self._entity, self._operands * _PLANNING_COST
        if (lookups := await run_sized(cost, narrowing.lookups, criteria, self._tenant, entity)) is not None:
            return Plan(lookups)
        indexes = await self._indexes.open()
        plan = await run_sized(cost, Plan.with_indexes, indexes, criteria, entity, self.order) if indexes else Plan()
        filters = await run_sized(cost, narrowing.filters, criteria, entity, self._is_postgres)
        return plan._replace(filters=[*filters, records.c.published] if self._published_only else filters)

    async def _by_age(self, candidates: Candidates, wanted: int) -> AsyncGenerator[list[Placed], None]:
        to_skip = self._offset
        async for rows in candidates.by_age(self._after.decode(), to_skip + wanted):
            page = await self._work_on(rows, self._records)
            yield [(self.order.place(record), record) for record in page[to_skip:]]
            to_skip = max(to_skip - len(page), 0)

    async def _sorted(self, candidates: Candidates, wanted: int) -> AsyncGenerator[list[Placed], None]:
        async with self._first(candidates, self._offset + wanted) as sorter:
            async for refs in sorter.in_order(self._offset):
                places = {ref.id: ref.place for ref in refs}
                async for rows in self._reader.fetch(refs, wanted):
                    # One that has changed meanwhile keeps its place, if it still matches.
                    yield [(places[record.id], record) for record in await self._work_on(rows, self._records)]

    @asynccontextmanager
    async def _first(self, candidates: Candidates, wanted: int) -> AsyncIterator[Sorter]:
        """The first matches in order, with a few to spare for those that are deleted before they are read."""
        most = min(wanted + _SPARE, _LARGEST_SQL_INTEGER)
        async for front, refs in candidates.fronts(self.order, self._after, wanted):
            async with Sorter(most) as sorter:
                async for rows in self._reader.fetch(refs):
                    await sorter.add(await self._work_on(rows, partial(self._first_refs, most, front)))
                if front.is_all or sorter.added >= wanted:
                    yield sorter
                    return
        async with Sorter(most) as sorter:
            async for rows in candidates.by_age("", MOST_PIECE_ROWS):
                await sorter.add(await self._work_on(rows, partial(self._first_refs, most, None)))
            yield sorter

    async def _work_on(self, rows: Sequence[Row], work: Callable[[Sequence[Row]], list[T]]) -> list[T]:
        cost = sum(map(size_of, rows)) + len(rows) * (1 + self._operands) * _MATCHING_COST
        async with self._effort.step():
            return await run_sized(cost, work, rows)

    def _first_refs(self, most: int, front: Front | None, rows: Sequence[Row]) -> list[RowRef]:
        """Refs to the first `most` matches in order. No record is kept, which spares the garbage collector."""
        inside = ((row, record) for row, record in self._matching(rows) if front is None or front.holds(record))
        placed = ((self.order.place(record), record.id, size_of(row)) for row, record in inside)
        return [RowRef(*each) for each in heapq.nsmallest(most, (each for each in placed if each[0] > self._after))]

    def _records(self, rows: Sequence[Row]) -> list[Record]:
        return [record for _, record in self._matching(rows)]

    def _matching(self, rows: Sequence[Row]) -> Iterator[tuple[Row, Record]]:
        self._check_time()
        for row in rows:
            record = from_row(row)
            if (record.published or not self._published_only) and self._matches(record):
                yield row, record
            give_way()
            self._check_time()

    def _check_time(self) -> None:
        if self._effort.is_overdue:
            raise LimitError(
                f"the query on {self._entity.name} is too slow: it passed the limit of {self._effort.most_s:g} s. "
                "Declare an index for it in the entity's indexes, or use a loop's query, which has no limit"
            )
