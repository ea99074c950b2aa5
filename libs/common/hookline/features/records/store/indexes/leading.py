"""Finds in an index the records that come first in a query's order.

Keys are in ascending order, but a query may take a field downwards, and then still has missing values last and ties
oldest first. So the index is not walked. It is probed, a field at a time, for the value at which enough records have
come; and then all that lies before that value is read at once.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hookline.features.records.store.indexes import keys
from hookline.features.records.store.indexes.keys import END, MISSING, Index
from hookline.features.records.store.indexes.ranges import (
    ABSENT,
    EVERYTHING,
    PRESENT,
    Demands,
    Range,
    overlap,
    starting_with,
)
from hookline.features.records.store.indexes.reading import MOST_KEYS, IndexReader
from hookline.features.records.store.ordering import Order
from hookline.language.criteria import Location
from hookline.model.records import Record

MOST_PREFIXES = 32
_MOST_PROBED_POINTS = 4


class _Level(NamedTuple):
    """A field of the order, or the serial."""

    descending: bool
    ranges: list[Range]  # where a match's part can lie, in the query's order

    def before(self, edge: str, within: Range) -> list[Range]:
        return overlap([within], [Range(edge + END, END) if self.descending else Range("", edge)])

    def after(self, edge: str) -> list[Range]:
        if edge == MISSING:
            return []
        return overlap(self.ranges, [Range("", edge), ABSENT] if self.descending else [Range(edge + END, END)])


class _Stretch(NamedTuple):
    """Records that are next to each other in the query's order."""

    tied: str  # the parts that they share
    depth: int | None  # the level that orders them. None if the index does not
    within: Range = EVERYTHING


class Front(NamedTuple):
    source: Index
    ranges: list[Range]  # no match outside them comes before a record inside
    is_all: bool

    def holds(self, record: Record) -> bool:
        """False for one that has moved further back since its key was read. Others may come before it by now."""
        key = self.source.value_key(record)
        return self.is_all or any(each.holds(key) for each in self.ranges)


class Leading:
    def __init__(self, index: Index, prefixes: list[str], depth: int, levels: list[_Level]) -> None:
        self._index = index
        self.most = max(MOST_KEYS >> (1 + (len(prefixes) - 1).bit_length()), 1)  # that `front` can be asked for
        self.rank = depth, len(levels)
        self._prefixes = prefixes
        self._levels = levels

    @classmethod
    def best(cls, indexes: Sequence[Index], demands: Demands, order: Order) -> "Leading | None":
        """For the index that narrows most among those that give the order, if any does."""
        usable = [leading for index in indexes if (leading := cls._of(index, demands, order))]
        return max(usable, key=lambda leading: leading.rank, default=None)

    @classmethod
    def _of(cls, index: Index, demands: Demands, order: Order) -> "Leading | None":
        layout, section = index.layout, keys.BY_VALUE
        if order.is_by_age and keys.has_age_section(layout):
            layout, section = layout[:-1], keys.BY_AGE
        if not order.is_by_age and order.fields[0][0] not in layout:
            return None
        fixed = len(layout) if order.is_by_age else layout.index(order.fields[0][0])
        prefixes, depth = demands.prefixes(layout[:fixed], MOST_PREFIXES)
        if depth < fixed:
            return None
        levels = []
        for indexed, (location, descending) in zip(layout[depth:], order.fields, strict=False):
            if indexed != location:
                break
            levels.append(_level(demands, location, descending))
        if len(levels) == len(order.fields) == len(layout) - depth:
            levels.append(_Level(order.newest_first, [EVERYTHING]))
        return cls(index, [index.section(section) + prefix for prefix in prefixes], depth, levels)

    async def front(self, reader: IndexReader, after: Sequence[str], least: int) -> Front:
        """Ranges with the next `least` records or so. `after` is a key's parts, from the order's first field on."""
        least = min(least, self.most)
        ahead, taken, is_all = deque(self._stretches("", 0, after)), list[Range](), True
        while ahead:
            tied, depth, within = ahead.popleft()
            if depth is None or (edge := await self._edge(reader, tied, depth, within, least)) is None:
                taken += self._ranges(tied, [within])
            else:
                taken += self._ranges(tied, self._levels[depth].before(edge, within))
                ahead, is_all = deque(self._tied_at(tied, depth, edge, ())), False
        return Front(self._index, taken, is_all)

    async def _edge(self, reader: IndexReader, tied: str, depth: int, within: Range, least: int) -> str | None:
        """The first part by which `least` records have come under one prefix. None if the stretch has too few."""
        descending = self._levels[depth].descending
        found = await reader.keys_at(self._ranges(tied, [within]), least, descending)
        place = 2 + self.rank[0] + depth  # after the index's id, the section and the prefix
        return (max if descending else min)((key.split(".")[place] for key in found), default=None)

    def _stretches(self, tied: str, depth: int, after: Sequence[str]) -> Iterator[_Stretch]:
        if depth == len(self._levels):
            yield _Stretch(tied, None)
            return
        level = self._levels[depth]
        if after and overlap(level.ranges, [starting_with(f"{after[0]}.")]):
            yield from self._tied_at(tied, depth, after[0], after[1:])
        for within in level.after(after[0]) if after else level.ranges:
            yield _Stretch(tied, depth, within)

    def _tied_at(self, tied: str, depth: int, edge: str, after: Sequence[str]) -> Iterator[_Stretch]:
        return self._stretches(f"{tied}{edge}.", len(self._levels) if keys.is_cut(edge) else depth + 1, after)

    def _ranges(self, tied: str, ranges: Sequence[Range]) -> list[Range]:
        return [each.under(prefix + tied) for prefix in self._prefixes for each in ranges]


def parts_of(order: Order, place: bytes) -> list[str]:
    """A place in the order, as the parts of a key. Empty for the start."""
    if not place:
        return []
    encoded, serial = order.taken_apart(place)
    return [*map(keys.part, encoded), serial]


def _level(demands: Demands, location: Location, descending: bool) -> _Level:
    ranges = bounds.values if (bounds := demands.bounds(location)) else [EVERYTHING]
    if (points := demands.points(location)) is not None:
        few = len(points) <= _MOST_PROBED_POINTS
        ranges = overlap(ranges, list(map(starting_with, points)) if few else [Range(points[0], points[-1] + END)])
    return _Level(descending, sorted(overlap(ranges, [PRESENT]), reverse=descending) + overlap(ranges, [ABSENT]))
