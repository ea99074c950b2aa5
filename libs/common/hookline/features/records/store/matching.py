"""Compiles criteria into a test of a record. It agrees with `mismatch`, but is faster as it builds no explanation."""

from collections import defaultdict
from collections.abc import Callable

from hookline.language.criteria import (
    AllOf,
    Comparison,
    Criteria,
    Location,
    Not,
    Operator,
    equality_key,
    holds,
    locate,
    read,
)
from hookline.model.records import Record
from hookline.model.times import format_time
from hookline.model.values import Json

Matcher = Callable[[Record], bool]

_FEW_MEMBERS = 4


def value_at(record: Record, location: Location) -> Json:
    if not location.own:
        return read(record.data, location.path)
    value = getattr(record, location.path[0])
    return format_time(value) if location.is_date else value


def matcher(criteria: Criteria, date_fields: frozenset[str]) -> Matcher:
    if isinstance(criteria, Comparison):
        return _comparison(criteria, locate(criteria.field, True, date_fields))
    if isinstance(criteria, Not):
        opposite = matcher(criteria.part, date_fields)
        return lambda record: not opposite(record)
    parts = [matcher(part, date_fields) for part in criteria.parts]
    if not parts:
        always = isinstance(criteria, AllOf)
        return lambda _: always
    combine = all if isinstance(criteria, AllOf) else any
    return lambda record: combine(part(record) for part in parts)


def _comparison(comparison: Comparison, location: Location) -> Matcher:
    operator, operand = comparison.operator, comparison.operand
    if operator not in (Operator.IN, Operator.NOT_IN) or len(operand) <= _FEW_MEMBERS or location.is_date:
        return lambda record: holds(value_at(record, location), operator, operand, location.is_date)
    members = defaultdict(list)
    for member in operand:
        members[equality_key(member)].append(member)

    def is_member(record: Record) -> bool:
        value = value_at(record, location)
        return holds(value, operator, members.get(equality_key(value), ()))

    return is_member
