"""Chooses how to get the rows that may match a query: by id or unique value, from an index, or by reading them all.

Nothing tells beforehand whether few records are in an index's range, or so many that a page fills at once in any
order. So both ways are tried in turn with a growing allowance, which costs a few times as much as the better one.
"""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import NamedTuple

from hookline.features.records.store import narrowing
from hookline.features.records.store.indexes.keys import Index
from hookline.features.records.store.indexes.leading import Front, Leading, parts_of
from hookline.features.records.store.indexes.ranges import Demands, Range
from hookline.features.records.store.indexes.reading import MOST_KEYS, IndexReader
from hookline.features.records.store.ordering import Order
from hookline.features.records.store.reading import Reader, RowRef
from hookline.features.records.store.rows import Row
from hookline.language.criteria import Criteria
from hookline.model.records import Entity

LEAST_ROWS = 64
KEYS_FOR_A_ROW = 4  # counting keys is cheaper than reading records


class Plan(NamedTuple):
    lookups: list[narrowing.Lookup] | None = None
    filters: Sequence[narrowing.Filter] = ()
    choices: Sequence[list[Range]] = ()  # each holds every match
    by_age: Leading | None = None
    in_order: Leading | None = None

    @classmethod
    def with_indexes(cls, indexes: list[Index], criteria: Criteria, entity: Entity, order: Order) -> "Plan":
        demands = Demands(criteria, entity.date_fields)
        by_age = Leading.best(indexes, demands, order if order.is_by_age else Order((), frozenset()))
        in_order = None if order.is_by_age else Leading.best(indexes, demands, order)
        return cls(choices=demands.choices(indexes), by_age=by_age, in_order=in_order)


class Candidates:
    def __init__(self, plan: Plan, reader: Reader, indexes: IndexReader) -> None:
        self._plan = plan
        self._reader = reader
        self._indexes = indexes

    async def by_age(self, after: str, first_rows: int) -> AsyncIterator[Sequence[Row]]:
        """All that follow a serial, in pieces. A serial never changes, so each way can go on where another stopped."""
        reader = self._reader
        if self._plan.lookups is not None:
            async for rows in reader.look_up(self._plan.lookups, after):
                yield rows
            return
        choices, leading = self._plan.choices, self._plan.by_age
        for allowance in _allowances(first_rows):
            ranges = await self._few(choices, allowance)
            if allowance * KEYS_FOR_A_ROW >= MOST_KEYS:
                choices = ()
            if ranges is not None:
                is_all = True
            elif leading:
                _, ranges, is_all = await leading.front(self._indexes, [after] if after else [], allowance)
            else:
                rows, last = await reader.piece(after, self._plan.filters, allowance)
                yield rows
                if last is None:
                    return
                after = last
                continue
            found = await self._indexes.refs(ranges)
            refs = reader.following(found or [], after)
            async for rows in reader.fetch(refs, first_rows):
                yield rows
            if found is not None and is_all:
                return
            if refs:
                after = refs[-1].place.decode()
            else:
                choices, leading = (), None

    async def fronts(self, order: Order, after: bytes, wanted: int) -> AsyncIterator[tuple[Front, list[RowRef]]]:
        """Ever longer beginnings of the order. There are no more once it is better to sort all of `by_age`."""
        if not (leading := self._plan.in_order) or wanted >= MOST_KEYS // 2:
            return
        for allowance in _allowances(wanted):
            if await self._few(self._plan.choices, allowance // KEYS_FOR_A_ROW) is not None:
                return
            front = await leading.front(self._indexes, parts_of(order, after), allowance)
            if (refs := await self._indexes.refs(front.ranges)) is None:
                return
            yield front, refs
            if allowance >= leading.most:
                return

    async def _few(self, choices: Sequence[list[Range]], allowance: int) -> list[Range] | None:
        """The choice with the fewest keys, if they are within the allowance."""
        most = fewest = min(allowance * KEYS_FOR_A_ROW, MOST_KEYS)
        best = None
        for ranges in choices:
            if (count := await self._indexes.count(ranges, most)) < fewest:
                best, fewest = ranges, count
            if fewest < min(most, LEAST_ROWS):
                break
        return best


def _allowances(first_rows: int) -> Iterator[int]:
    """Powers of two, without end."""
    allowance = 1 << (max(first_rows, LEAST_ROWS) - 1).bit_length()
    while True:
        yield (allowance := min(allowance, MOST_KEYS // 2))
        allowance *= 4
