"""Turns criteria into index lookups and SQL filters. These may let a non-match through, but never drop a match."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from sqlalchemy import ColumnElement, func, or_

from hookline.features.records.store import unique
from hookline.features.records.store.rows import is_storable
from hookline.features.records.tables import records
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
    significant_digits,
    spelling,
)
from hookline.model.records import Entity
from hookline.model.times import to_ms
from hookline.model.values import Json, dump_json

T = TypeVar("T")
Filter = ColumnElement[bool]

_MOST_FILTERS = 8
_MOST_ALTERNATIVES = 32
_MOST_NEEDLE_CHARS = 200


class Lookup(NamedTuple):
    by_id: bool  # or else by the digest of a unique value
    value: str


def lookups(criteria: Criteria, tenant: str, entity: Entity) -> list[Lookup] | None:
    """Index lookups that together find every match. None if no index can be used."""
    unique_paths = set(map(unique.path_of, entity.unique))

    def of(comparison: Comparison) -> list[Lookup] | None:
        path, own, is_date = locate(comparison.field, True, entity.date_fields)
        if (members := _members(comparison)) is None:
            return None
        if own and path == ("id",):
            return [lookup for member in members for lookup in _id_lookups(tenant, entity.name, member)]
        if own or path not in unique_paths:
            return None
        if is_date:  # 20240131 is a date too, but has the digest of a number
            members = [spelled for member in members for spelled in _spellings_of_date(member)]
        return [Lookup(False, unique.digest_of(tenant, entity.name, path, member)) for member in members]

    return min(_requirements(criteria, of), key=len, default=None)


def filters(criteria: Criteria, entity: Entity, is_postgres: bool) -> list[Filter]:
    """Stored data is always written by `dump_json`, so a value shows in it as a known piece of text."""
    position = func.strpos if is_postgres else func.instr

    def shows(value: Json, as_text: bool) -> Filter:
        if not as_text and (number := as_number(value)) is not None:
            return position(func.replace(records.c.data, ".", ""), significant_digits(number)[0]) > 0
        return position(records.c.data, dump_json(spelling(value)[:_MOST_NEEDLE_CHARS])[1:-1]) > 0

    def of(comparison: Comparison) -> list[Filter] | None:
        location = locate(comparison.field, True, entity.date_fields)
        if location.own:
            return _time_bounds(comparison, location)
        if comparison.operator in (Operator.STARTS_WITH, Operator.ENDS_WITH):
            return [shows(comparison.operand, as_text=True)]
        if comparison.operator is Operator.CONTAINS:
            if isinstance(comparison.operand, (list, dict)):
                return None
            return [shows(comparison.operand, as_text) for as_text in (True, False)]
        members = _members(comparison)
        if not members or len(members) > _MOST_ALTERNATIVES or location.is_date:
            return None
        return None if any(isinstance(each, (list, dict)) for each in members) else [shows(m, False) for m in members]

    usable = [choices for choices in _requirements(criteria, of) if 0 < len(choices) <= _MOST_ALTERNATIVES]
    return [or_(*choices) for choices in usable[:_MOST_FILTERS]]


def _requirements(criteria: Criteria, of: Callable[[Comparison], list[T] | None]) -> list[list[T]]:
    """Lists of alternatives. A matching record meets at least one alternative in every list."""
    if isinstance(criteria, Comparison):
        return [] if (alternatives := of(criteria)) is None else [alternatives]
    if isinstance(criteria, AllOf):
        return [requirement for part in criteria.parts for requirement in _requirements(part, of)]
    if isinstance(criteria, AnyOf) and all(parts := [_requirements(part, of) for part in criteria.parts]):
        return [[alternative for requirements in parts for alternative in min(requirements, key=len)]]
    return []


def _members(comparison: Comparison) -> list[Json] | None:
    """For `eq` and `in`, the values that the field may have. None for other operators, or if null is among them."""
    if comparison.operator not in (Operator.EQ, Operator.IN):
        return None
    members: list[Json] = comparison.operand if comparison.operator is Operator.IN else [comparison.operand]
    return None if None in members else members


def _id_lookups(tenant: str, entity: str, member: Json) -> list[Lookup]:
    if isinstance(member, str) or (number := as_number(member)) is None:
        return [Lookup(True, text)] if is_storable(text := spelling(member)) else []
    return [Lookup(True, unique.plain(number)), Lookup(False, unique.digest_of(tenant, entity, unique.OWN_ID, member))]


def _spellings_of_date(operand: Json) -> list[str]:
    instant = as_instant(operand)
    assert instant
    midnight_of = (instant.toordinal() + shift for shift in (-1, 0, 1))  # in UTC it may be another day
    days = [instant.fromordinal(day) for day in midnight_of if 1 <= day <= instant.max.toordinal()]
    return [instant.isoformat(), *(day.date().isoformat().replace("-", "") for day in days)]


def _time_bounds(comparison: Comparison, location: Location) -> list[Filter] | None:
    if not location.is_date or not (instant := as_instant(comparison.operand)):
        return None
    column = records.c[location.path[0]]
    if comparison.operator in (Operator.GT, Operator.GTE):
        return [column >= to_ms(instant)]
    return [column <= to_ms(instant)] if comparison.operator in (Operator.LT, Operator.LTE) else None
