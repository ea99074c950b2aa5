"""Turns criteria into ranges of an index's keys. These may hold non-matches, but never leave out a match."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import reduce
from typing import NamedTuple

from hookline.features.records.store import ordering
from hookline.features.records.store.indexes.keys import BY_VALUE, END, MISSING, Index, is_cut, is_timestamp, part
from hookline.language.criteria import (
    AllOf,
    AnyOf,
    Comparison,
    Criteria,
    Location,
    Operator,
    as_instant,
    as_number,
    locate,
    microseconds,
)
from hookline.model.slicing import giving_way
from hookline.model.values import Json

MOST_RANGES = 2_000
MOST_CHOICES = 4

_SPELLED = {"true": True, "false": False}


class Range(NamedTuple):
    low: str
    high: str  # the first that is not in it

    def holds(self, key: str) -> bool:
        return self.low <= key < self.high

    def under(self, prefix: str) -> "Range":
        return Range(prefix + self.low, prefix + self.high)


EVERYTHING = Range("", END)
PRESENT = Range("", MISSING)
ABSENT = Range(MISSING, MISSING + END)
_NUMBERS = Range("", ordering.TEXT.hex())
_TEXTS = Range(ordering.TEXT.hex(), ordering.TEXT.hex() + END)


def starting_with(prefix: str) -> Range:
    return EVERYTHING.under(prefix)


def overlap(ones: Iterable[Range], others: Sequence[Range]) -> list[Range]:
    both = (Range(max(one.low, other.low), min(one.high, other.high)) for one in ones for other in others)
    return [each for each in both if each.low < each.high]


class Bounds(NamedTuple):
    """Where the part of one field lies, in a record that matches. Each list is sorted."""

    values: list[Range]  # in the section BY_VALUE
    texts: list[Range] | None = None  # if only text matches, this is narrower. It is there, or in the field's section


class Demands:
    """What criteria demand of every match, field by field."""

    def __init__(self, criteria: Criteria, date_fields: frozenset[str]) -> None:
        self._date_fields = date_fields
        self._comparisons = defaultdict[Location, list[Comparison]](list)
        self._alternatives: list[AnyOf] = []
        self._add(criteria)

    def _add(self, criteria: Criteria) -> None:
        if isinstance(criteria, Comparison):
            self._comparisons[locate(criteria.field, True, self._date_fields)].append(criteria)
        elif isinstance(criteria, AllOf):
            for each in criteria.parts:
                self._add(each)
        elif isinstance(criteria, AnyOf):
            self._alternatives.append(criteria)

    def points(self, location: Location) -> list[str] | None:
        """The parts that the field may have, sorted. None if it is not tested for equality."""
        each = [points for one in self._comparisons.get(location, ()) if (points := _points(one, location)) is not None]
        return sorted(set.intersection(*each)) if each else None

    def bounds(self, location: Location) -> Bounds | None:
        each = [bounds for one in self._comparisons.get(location, ()) if (bounds := _bounds(one, location))]
        if not each:
            return None
        values, by_text = [EVERYTHING], [bounds.texts for bounds in each if bounds.texts is not None]
        for bounds in each:
            values = overlap(values, bounds.values)
        return Bounds(values, reduce(overlap, by_text) if by_text else None)

    def prefixes(self, locations: Sequence[Location], most: int) -> tuple[list[str], int]:
        """The ways for a key to begin, by the leading fields that are tested for equality; and how many those are."""
        prefixes = [""]
        for depth, location in enumerate(locations):
            if (points := self.points(location)) is None or len(prefixes) * len(points) > most:
                return prefixes, depth
            prefixes = [f"{prefix}{point}." for prefix in prefixes for point in points]
        return prefixes, len(locations)

    def choices(self, indexes: Sequence[Index]) -> list[list[Range]]:
        """Lists of ranges, each of which holds every match. The most promising come first."""
        ranked = sorted(self._choices(indexes), key=lambda choice: -choice[0])
        return [ranges for _, ranges in ranked[:MOST_CHOICES]]

    def _choices(self, indexes: Sequence[Index]) -> Iterator[tuple[float, list[Range]]]:
        """Each with the number of fields that it narrows, where a range counts half."""
        for index in giving_way(indexes):
            prefixes, depth = self.prefixes(index.layout, MOST_RANGES)
            by_value, by_text = index.section(BY_VALUE), index.section(depth)
            if bounds := depth < len(index.layout) and self.bounds(index.layout[depth]):
                sections, ranges = (
                    ([by_value], bounds.values) if bounds.texts is None else ([by_value, by_text], bounds.texts)
                )
                yield (
                    depth + 0.5,
                    [each.under(section + prefix) for section in sections for prefix in prefixes for each in ranges],
                )
            elif depth:
                yield depth, [starting_with(by_value + prefix) for prefix in prefixes]
        for alternatives in self._alternatives:
            if (of_each := self._of_each(alternatives, indexes)) is not None:
                yield 0, of_each

    def _of_each(self, alternatives: AnyOf, indexes: Sequence[Index]) -> list[Range] | None:
        ranges: list[Range] = []
        for each in alternatives.parts:
            if len(ranges) > MOST_RANGES or not (choices := Demands(each, self._date_fields).choices(indexes)):
                return None
            ranges += choices[0]
        return ranges


def _points(comparison: Comparison, location: Location) -> set[str] | None:
    if is_timestamp(location):  # its part ends with the serial
        return None
    match comparison.operator:
        case Operator.EQ:
            return _equal_parts(comparison.operand, location)
        case Operator.IN if len(comparison.operand) <= MOST_RANGES:
            return {point for member in giving_way(comparison.operand) for point in _equal_parts(member, location)}
        case Operator.EXISTS if not comparison.operand:
            return {MISSING}
    return None


def _equal_parts(operand: Json, location: Location) -> set[str]:
    equal = [operand]
    if isinstance(operand, bool):
        equal.append("true" if operand else "false")
    elif isinstance(operand, str) and operand in _SPELLED:
        equal.append(_SPELLED[operand])
    return {part(ordering.value_bytes(value, location.is_date)) for value in equal}


def _bounds(comparison: Comparison, location: Location) -> Bounds | None:
    operator, operand = comparison.operator, comparison.operand
    if operator is Operator.STARTS_WITH and not is_timestamp(location):
        texts = starting_with(part(ordering.text_bytes(operand)[: -len(ordering.END_OF_TEXT)]))
        return Bounds([_NUMBERS, ABSENT if location.is_date else texts], [texts])
    if operator is Operator.EQ and is_timestamp(location) and operand is not None:
        return Bounds([starting_with(_part_of_date(operand, location))])
    if operator not in (Operator.GT, Operator.GTE, Operator.LT, Operator.LTE):
        return None
    if location.is_date:
        return Bounds(_beyond(_part_of_date(operand, location), operator, _NUMBERS))
    texts_beyond = _beyond(part(ordering.text_bytes(operand)), operator, _TEXTS) if isinstance(operand, str) else []
    if as_number(operand) is None:  # then numeric text is compared as text too
        return Bounds([_NUMBERS, *texts_beyond], texts_beyond)
    return Bounds(_beyond(part(ordering.value_bytes(operand, False)), operator, _NUMBERS) + texts_beyond)


def _part_of_date(operand: Json, location: Location) -> str:
    instant = as_instant(operand)
    assert instant
    since_1970 = Decimal(microseconds(instant))
    return part(ordering.number_bytes(since_1970.scaleb(-3) if location.own else since_1970))


def _beyond(edge: str, operator: Operator, kind: Range) -> list[Range]:
    """The values of one kind that are above or below the edge."""
    with_edge = operator in (Operator.GTE, Operator.LTE) or is_cut(edge)
    if operator in (Operator.GT, Operator.GTE):
        return overlap([kind], [Range(edge if with_edge else edge + END, END)])
    return overlap([kind], [Range("", edge + END if with_edge else edge)])
