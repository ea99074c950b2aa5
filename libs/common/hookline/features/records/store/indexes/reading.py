"""Reads an entity's indexes. Every statement stops after a bounded number of keys."""

from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Column, ColumnElement, Select, Subquery, func, select, true

from hookline.adapters.database.bulk import Bulk, Given
from hookline.adapters.database.columns import Key
from hookline.adapters.database.database import Database
from hookline.features.records.store.indexes.keys import Index, layouts_of, serial_in
from hookline.features.records.store.indexes.ranges import Range
from hookline.features.records.store.indexes.states import EntityAddress, IndexState, Status
from hookline.features.records.store.reading import RowRef, hidden
from hookline.features.records.tables import record_sort_keys, records
from hookline.model.records import Entity
from hookline.model.slicing import giving_way
from hookline.sharing.heavy import run_sized
from hookline.sharing.scans import Effort

MOST_KEYS = 1 << 15  # in one statement
_KEYS_LIKE_A_ROW = 16  # in what they cost to pass over
_REF_COST = 50  # of making one, as so many bytes of data

StatesOf = Callable[[EntityAddress], Awaitable[list[IndexState] | None]]

_KEY = record_sort_keys.c.key
_RANGE = [Column(name, Key) for name in ("tenant", "entity", "low", "high")]


def _inside(given: Given) -> ColumnElement[bool]:
    return (record_sort_keys.c.tenant == given.c.tenant) & (given.c.low <= _KEY) & (given.c.high > _KEY)


def _in_ranges(given: Given, most: int, *columns: Any) -> Subquery:
    if not given.is_postgres:
        return select(*columns).select_from(given.rows).where(_inside(given)).limit(hidden(most)).subquery()
    # Without an order, PostgreSQL may first make a bitmap of a whole range, however low the limit.
    of_one = select(*columns).where(_inside(given)).order_by(_KEY).limit(hidden(most)).correlate(given.rows).lateral()
    return select(of_one).select_from(given.rows.join(of_one, true())).limit(hidden(most)).subquery()


@cache
def _counting(most: int) -> Bulk:
    return Bulk(_RANGE, lambda given: select(func.count()).select_from(_in_ranges(given, most, _KEY)))


@cache
def _probing(skipped: int, descending: bool) -> Bulk:
    def build(given: Given) -> Select[Any]:
        in_order = select(_KEY).where(_inside(given)).order_by(_KEY.desc() if descending else _KEY)
        found = in_order.limit(hidden(1)).offset(hidden(skipped)).correlate(given.rows)
        return select(found.scalar_subquery()).select_from(given.rows)

    return Bulk(_RANGE, build)


@cache
def _listing(most: int) -> Bulk:
    def build(given: Given) -> Select[Any]:
        own = given.matches(records, "tenant", "entity") & (records.c.id == record_sort_keys.c.id)
        same_tenant = record_sort_keys.c.tenant == given.c.tenant
        size = select(records.c.size).where(own, same_tenant).correlate(given.rows, record_sort_keys)
        return select(_in_ranges(given, most, _KEY, record_sort_keys.c.id, size.scalar_subquery().label("size")))

    return Bulk(_RANGE, build)


def _distinct_refs(rows: Sequence[Any]) -> list[RowRef]:
    refs = (RowRef(serial_in(key).encode(), record_id, size) for key, record_id, size in giving_way(rows) if size)
    return list({ref.id: ref for ref in refs}.values())


class IndexReader:
    """Each number given to it is a power of two, since a statement is compiled for each."""

    def __init__(self, database: Database, states_of: StatesOf, effort: Effort, tenant: str, entity: Entity) -> None:
        self._database = database
        self._states_of = states_of
        self._effort = effort
        self._address = tenant, entity.name
        self._entity = entity
        self._in_use: list[Index] = []

    async def open(self) -> list[Index]:
        """The declared indexes that are ready."""
        self._in_use = await self._ready() if self._entity.indexes else []
        return self._in_use

    async def count(self, ranges: Sequence[Range], most: int) -> int:
        """How many keys there are in the ranges, up to `most`."""
        rows = await self._run(_counting(most), ranges)
        count = int(rows[0][0]) if rows else 0
        self._effort.count(count // _KEYS_LIKE_A_ROW)
        return count

    async def keys_at(self, ranges: Sequence[Range], skipped: int, descending: bool) -> list[str]:
        """Of each range that has more than `skipped` keys, the one that follows those."""
        self._effort.count(skipped * len(ranges) // _KEYS_LIKE_A_ROW)
        return [key for (key,) in await self._run(_probing(skipped, descending), ranges) if key]

    async def refs(self, ranges: Sequence[Range]) -> list[RowRef] | None:
        """The records in the ranges, each with its serial as its place. None if too many, or an index was dropped.

        It takes one statement. Over two, a record that moved from one key to another could be missed.
        """
        rows = await self._run(_listing(MOST_KEYS), ranges)
        if len(rows) == MOST_KEYS or not set(self._in_use) <= set(await self._ready()):
            return None
        return await run_sized(len(rows) * _REF_COST, _distinct_refs, rows)

    async def _ready(self) -> list[Index]:
        states, declared = await self._states_of(self._address) or (), layouts_of(self._entity)
        return [each.as_index for each in states if each.status == Status.READY and each.as_index.layout in declared]

    async def _run(self, statement: Bulk, ranges: Sequence[Range]) -> Sequence[Any]:
        async with self._effort.step():
            return await self._database.bulk(statement, [(*self._address, *each) for each in ranges])
