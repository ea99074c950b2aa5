"""Reads an entity's rows in pieces that are bounded in rows and in bytes. No transaction spans two pieces."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Executable, Select, func, literal, select

from hookline.adapters.database.bulk import Bulk
from hookline.adapters.database.database import Database
from hookline.features.records.store.narrowing import Filter, Lookup
from hookline.features.records.store.rows import ADDRESS, READ, Row, at_addresses
from hookline.features.records.tables import record_keys, records
from hookline.sharing.scans import Effort

MOST_PIECE_ROWS = 4_000
MOST_PIECE_BYTES = 4 << 20  # a piece's last record may go past it
_BYTES_LIKE_A_ROW = 1_000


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
    def __init__(
        self, database: Database, effort: Effort, tenant: str, entity: str, newest_first: bool = False
    ) -> None:
        self._newest_first = newest_first
        self._database = database
        self._effort = effort
        self._tenant = tenant
        self._entity = entity

    async def piece(self, after: str, filters: Sequence[Filter], most_rows: int) -> tuple[Sequence[Row], str | None]:
        """The next rows by age, and the serial to go on from, unless these are the last.

        A piece is sized before filtering, so a statement is bounded even if no row passes.
        """
        most_rows = min(most_rows, MOST_PIECE_ROWS)
        async with self._effort.step():
            [(last, rows, size)] = await self._database.run(self._measure(after, most_rows), self._tenant)
        if not rows:
            return (), None
        self._count(rows, int(size))
        piece = self._next(after, most_rows, records).where(~self._follows(records.c.serial, last), *filters)
        async with self._effort.step():
            found = await self._database.run(piece, self._tenant)
        return found, None if rows < most_rows and size < MOST_PIECE_BYTES else last

    async def look_up(self, lookups: Iterable[Lookup], after: str) -> AsyncIterator[Sequence[Row]]:
        """The rows that the lookups find, by age."""
        addresses = {(self._tenant, self._entity, value) for by_id, value in lookups if by_id}
        digests = {(value,) for by_id, value in lookups if not by_id}
        addresses.update(tuple(row) for row in await self._in_bulk(_BY_DIGEST, list(digests)))
        found = await self._in_bulk(_BY_ID, list(addresses))
        async for piece in self.fetch(self.following([RowRef(at.encode(), *rest) for at, *rest in found], after)):
            yield piece

    def following(self, refs: Iterable[RowRef], after: str) -> list[RowRef]:
        """Of refs whose places are serials, those that follow one, by age."""
        later = (ref for ref in refs if not after or self._follows(ref.place.decode(), after))
        return sorted(later, reverse=self._newest_first)

    async def fetch(self, refs: Iterable[RowRef], first_rows: int = MOST_PIECE_ROWS) -> AsyncIterator[Sequence[Row]]:
        """In the order given, without those that have been deleted."""
        for ids, size in _pieces(refs, first_rows):
            self._count(len(ids), size)
            async with self._effort.step():
                rows = await self._database.bulk(READ, [(self._tenant, self._entity, record_id) for record_id in ids])
            by_id = {row[2]: row for row in rows}
            yield [by_id[record_id] for record_id in ids if record_id in by_id]

    def _count(self, rows: int, size: int) -> None:
        self._effort.count(max(rows, size // _BYTES_LIKE_A_ROW))

    async def _in_bulk(self, statement: Bulk, given: list[Any]) -> list[Row]:
        found: list[Row] = []
        for start in range(0, len(given), MOST_PIECE_ROWS):
            async with self._effort.step():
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
        # With no condition on the serial, PostgreSQL would not use its partial index, and would sort every row.
        onward = self._follows(records.c.serial, after) if after else records.c.serial > ""
        return select(*columns).where(own, onward).order_by(self._by_age(records.c.serial)).limit(hidden(most_rows))


def hidden(number: int) -> Any:
    """A limit that the planner cannot see makes it follow the index, however few rows its statistics promise."""
    return select(literal(number)).scalar_subquery()


def _pieces(refs: Iterable[RowRef], most_rows: int) -> Iterator[tuple[list[str], int]]:
    """The ids and the size of each. They grow from `most_rows`."""
    ids: list[str] = []
    size = 0
    for ref in refs:
        ids.append(ref.id)
        size += ref.size
        if len(ids) >= min(most_rows, MOST_PIECE_ROWS) or size >= MOST_PIECE_BYTES:
            yield ids, size
            most_rows = min(most_rows * 4, MOST_PIECE_ROWS)
            ids, size = [], 0
    if ids:
        yield ids, size
