"""One run of a query: candidates from the database, then matched and sorted off the event loop."""

import asyncio
import heapq
import math
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import aclosing

import aiosqlite

from hookline.adapters.database.database import Database
from hookline.features.records.store import narrowing
from hookline.features.records.store.matching import matcher
from hookline.features.records.store.ordering import Order
from hookline.features.records.store.query import Query
from hookline.features.records.store.reading import MOST_PIECE_ROWS, Reader, RowRef
from hookline.features.records.store.rows import Row, from_row
from hookline.features.records.tables import records
from hookline.language.criteria import AllOf, check_dates
from hookline.model.errors import LimitError, MalformedError
from hookline.model.records import Entity, Record

Placed = tuple[bytes, Record]

_LARGEST_SQL_INTEGER = (1 << 63) - 1


class Search:
    def __init__(self, database: Database, tenant: str, entity: Entity, query: Query, most_s: float = math.inf) -> None:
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
        self._reader = Reader(database, tenant, entity.name, self.order.newest_first)
        self._is_postgres = database.is_postgres
        self._tenant = tenant
        self._entity = entity
        self._most_s = most_s
        self._deadline_s = time.monotonic() + most_s

    async def pages(self, limit: int | None) -> AsyncGenerator[list[Placed], None]:
        """The matches, in pages. No page is empty."""
        left = _LARGEST_SQL_INTEGER if limit is None else limit
        if not left:
            return
        async with aclosing(self._by_age(left) if self.order.is_by_age else self._sorted(left)) as pages:
            async for page in pages:
                if page:
                    yield page[:left]
                if (left := left - len(page)) <= 0:
                    return

    async def _by_age(self, wanted: int) -> AsyncGenerator[list[Placed], None]:
        to_skip = self._offset
        async for rows in self._candidates(self._after.decode(), to_skip + wanted):
            page = await asyncio.to_thread(self._records, rows)
            yield [(self.order.place(record), record) for record in page[to_skip:]]
            to_skip = max(to_skip - len(page), 0)

    async def _sorted(self, wanted: int) -> AsyncGenerator[list[Placed], None]:
        """The places are sorted in a nameless SQLite database, which moves to a temporary file once it is large."""
        async with aiosqlite.connect("") as scratch:
            await scratch.execute("CREATE TABLE refs (place, id, size)")
            async for rows in self._candidates("", MOST_PIECE_ROWS):
                refs = await asyncio.to_thread(self._first_refs, rows, self._offset + wanted)
                await scratch.executemany("INSERT INTO refs VALUES (?, ?, ?)", refs)
            in_order = await scratch.execute(
                "SELECT * FROM refs ORDER BY place LIMIT ? OFFSET ?", (min(wanted, _LARGEST_SQL_INTEGER), self._offset)
            )
            while refs := [RowRef(*row) for row in await in_order.fetchmany(MOST_PIECE_ROWS)]:
                places = {ref.id: ref.place for ref in refs}
                async for rows in self._reader.fetch(refs):
                    # One that has changed meanwhile keeps its place, if it still matches.
                    page = await asyncio.to_thread(self._records, rows)
                    yield [(places[record.id], record) for record in page]

    def _candidates(self, after: str, first_rows: int) -> AsyncIterator[Sequence[Row]]:
        if (lookups := narrowing.lookups(self._criteria, self._tenant, self._entity)) is not None:
            return self._reader.look_up(lookups, after)
        filters = narrowing.filters(self._criteria, self._entity, self._is_postgres)
        return self._reader.walk(
            after, [*filters, records.c.published] if self._published_only else filters, first_rows
        )

    def _first_refs(self, rows: Sequence[Row], most: int) -> list[RowRef]:
        """Refs to the first `most` matches in order. No record is kept, which spares the garbage collector."""
        placed = ((self.order.place(record), record.id, row[-2]) for row, record in self._matching(rows))
        return [RowRef(*each) for each in heapq.nsmallest(most, (each for each in placed if each[0] > self._after))]

    def _records(self, rows: Sequence[Row]) -> list[Record]:
        return [record for _, record in self._matching(rows)]

    def _matching(self, rows: Sequence[Row]) -> Iterator[tuple[Row, Record]]:
        self._check_time()
        for row in rows:
            record = from_row(row)
            if (record.published or not self._published_only) and self._matches(record):
                yield row, record
            self._check_time()

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline_s:
            raise LimitError(
                f"the query on {self._entity.name} is too slow: it passed the limit of {self._most_s:g} s. "
                "Look for an id or a unique field, which have an index, or use a loop's query, which has no limit"
            )
