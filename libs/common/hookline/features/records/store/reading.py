"""Reads an entity's rows in pieces that are bounded in rows and in bytes. No transaction spans two pieces."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Executable, Select, func, literal, select

from hookline.adapters.database.bulk import Bulk
from hookline.adapters.database.database import Database
from hookline.features.records.store.narrowing import Filter, Lookup
from hookline.features.records.store.rows import ADDRESS, READ, Row, at_addresses
from hookline.features.records.tables import record_keys, records

MOST_PIECE_ROWS = 4_000
MOST_PIECE_BYTES = 4 << 20  # a piece's last record may go past it


class RowRef(NamedTuple):
    place: bytes
    id: str
    size: int


_REF = records.c.serial, records.c.id, records.c.size
_BY_ID = Bulk(list(records.primary_key), lambda given: at_addresses(given, *_REF))
_BY_DIGEST = Bulk(
    [record_keys.c.digest],
    lambda given: (
        select(*(record_keys.c[name] for name in ADDRESS))
        .select_from(given.rows)
        .join(record_keys, given.matches(record_keys, "digest"))
    ),
    across_tenants=True,  # a digest has its tenant hashed into it
)


class Reader:
    def __init__(self, database: Database, tenant: str, entity: str, newest_first: bool = False) -> None:
        self._newest_first = newest_first
        self._database = database
        self._tenant = tenant
        self._entity = entity

    async def walk(
        self, after: str = "", filters: Sequence[Filter] = (), first_rows: int = MOST_PIECE_ROWS
    ) -> AsyncIterator[Sequence[Row]]:
        """All rows, by age. A piece is sized before filtering, so a statement is bounded even if no row passes."""
        most_rows = min(first_rows, MOST_PIECE_ROWS)
        while True:
            [(last, rows, size)] = await self._database.run(self._measure(after, most_rows), self._tenant)
            if not rows:
                return
            piece = self._next(after, most_rows, records).where(~self._follows(records.c.serial, last), *filters)
            yield await self._database.run(piece, self._tenant)
            if rows < most_rows and size < MOST_PIECE_BYTES:
                return
            after, most_rows = last, min(most_rows * 4, MOST_PIECE_ROWS)

    async def look_up(self, lookups: Iterable[Lookup], after: str) -> AsyncIterator[Sequence[Row]]:
        """The rows that the lookups find, by age."""
        addresses = {(self._tenant, self._entity, value) for by_id, value in lookups if by_id}
        digests = {(value,) for by_id, value in lookups if not by_id}
        addresses.update(tuple(row) for row in await self._in_bulk(_BY_DIGEST, list(digests)))
        found = await self._in_bulk(_BY_ID, list(addresses))
        refs = [RowRef(serial.encode(), *rest) for serial, *rest in found if not after or self._follows(serial, after)]
        async for piece in self.fetch(sorted(refs, reverse=self._newest_first)):
            yield piece

    async def fetch(self, refs: Iterable[RowRef]) -> AsyncIterator[Sequence[Row]]:
        """In the order given, without those that have been deleted."""
        for ids in _pieces(refs):
            rows = await self._database.bulk(READ, [(self._tenant, self._entity, record_id) for record_id in ids])
            by_id = {row[2]: row for row in rows}
            yield [by_id[record_id] for record_id in ids if record_id in by_id]

    async def _in_bulk(self, statement: Bulk, given: list[Any]) -> list[Row]:
        found: list[Row] = []
        for start in range(0, len(given), MOST_PIECE_ROWS):
            found += await self._database.bulk(statement, given[start : start + MOST_PIECE_ROWS])
        return found

    def _measure(self, after: str, most_rows: int) -> Executable:
        ahead = self._next(after, most_rows, records.c.serial, records.c.size).subquery()
        so_far: ColumnElement[int] = func.sum(ahead.c.size).over(order_by=self._by_age(ahead.c.serial), rows=(None, 0))
        piece = select(ahead, (so_far - ahead.c.size).label("before")).subquery()
        totals = select(
            (func.min if self._newest_first else func.max)(piece.c.serial), func.count(), func.sum(piece.c.size)
        )
        return totals.where(piece.c.before < MOST_PIECE_BYTES)

    def _follows(self, serial: Any, other: str) -> Any:
        return serial < other if self._newest_first else serial > other

    def _by_age(self, serial: ColumnElement[str]) -> ColumnElement[str]:
        return serial.desc() if self._newest_first else serial

    def _next(self, after: str, most_rows: int, *columns: Any) -> Select[Any]:
        own = records.c.entity == self._entity
        onward = [self._follows(records.c.serial, after)] if after else []
        # A limit that the planner cannot see makes it follow the index, however few rows its statistics promise.
        hidden_limit = select(literal(most_rows)).scalar_subquery()
        return select(*columns).where(own, *onward).order_by(self._by_age(records.c.serial)).limit(hidden_limit)


def _pieces(refs: Iterable[RowRef]) -> Iterator[list[str]]:
    ids: list[str] = []
    size = 0
    for ref in refs:
        ids.append(ref.id)
        size += ref.size
        if len(ids) == MOST_PIECE_ROWS or size >= MOST_PIECE_BYTES:
            yield ids
            ids, size = [], 0
    if ids:
        yield ids
