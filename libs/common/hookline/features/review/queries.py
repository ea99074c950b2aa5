"""Warns of a query on records that an index would help, and that has none."""

from collections.abc import Iterator, Mapping, Sequence

from hookline.features.records.action_settings import RecordQuery
from hookline.language.criteria import (
    AllOf,
    AnyOf,
    Comparison,
    Criteria,
    CriteriaError,
    Operator,
    locate,
    parse_criteria,
)
from hookline.language.templates import has_syntax
from hookline.model.action import Notice
from hookline.model.records import MOST_INDEX_FIELDS, Entity
from hookline.model.schedule import QuerySource

_EQUALITIES = (Operator.EQ, Operator.IN)
_RANGES = (Operator.GT, Operator.GTE, Operator.LT, Operator.LTE, Operator.STARTS_WITH)
_BY_AGE = (["created_at"], ["-created_at"])


def on_query(path: str, query: RecordQuery | QuerySource, entities: Mapping[str, Entity]) -> Iterator[Notice]:
    """Says nothing where the entity or the order is known only at run time."""
    if (entity := entities.get(query.entity)) is None or any(map(has_syntax, query.order)):
        return
    try:
        criteria = AllOf(()) if query.criteria is None else parse_criteria(query.criteria)
    except CriteriaError:
        return
    order = [] if query.order in _BY_AGE else [_name(field.removeprefix("-")) for field in query.order]
    if _is_narrowed(criteria, entity) or (order and order[0] in _leading_fields(entity)):
        return
    if wanted := _wanted_indexes(criteria, order):
        written = ", ".join(f"[{', '.join(fields)}]" for fields in wanted)
        advice = f"add {written:.300} to the entity's indexes"
        message = f"no index serves this query, so it may read every {entity.name}; {advice}"
        yield Notice("unindexed_query", f"{path}.{'order' if query.criteria is None else 'criteria'}", message)


def _is_narrowed(criteria: Criteria, entity: Entity) -> bool:
    if isinstance(criteria, Comparison):
        field = _name(criteria.field)
        is_looked_up = criteria.operator in _EQUALITIES and field in ("id", *map(_name, entity.unique))
        return is_looked_up or (
            (_is_equality(criteria) or criteria.operator in _RANGES) and field in _leading_fields(entity)
        )
    if isinstance(criteria, AllOf | AnyOf):
        return (any if isinstance(criteria, AllOf) else all)(_is_narrowed(part, entity) for part in criteria.parts)
    return False


def _wanted_indexes(criteria: Criteria, order: Sequence[str]) -> list[list[str]]:
    """The fields that are tested for equality come first, and then the order's, or one that has a range."""
    parts = criteria.parts if isinstance(criteria, AllOf) else [criteria]
    # Nearly all records are published, so an index on that alone would not help.
    tested = [part for part in parts if isinstance(part, Comparison) and part.field != "published"]
    equal = [_name(each.field) for each in tested if _is_equality(each)]
    ranged = [_name(each.field) for each in tested if each.operator in _RANGES]
    if fields := list(dict.fromkeys([*equal, *(order or ranged[:1])])):
        return [fields[:MOST_INDEX_FIELDS]]
    for part in parts:
        if isinstance(part, AnyOf) and all(of_each := [_wanted_indexes(each, ()) for each in part.parts]):
            return list(map(list, dict.fromkeys(tuple(fields) for wanted in of_each for fields in wanted)))
    return []


def _is_equality(comparison: Comparison) -> bool:
    return comparison.operator in _EQUALITIES or (comparison.operator is Operator.EXISTS and not comparison.operand)


def _leading_fields(entity: Entity) -> set[str]:
    return {_name(fields[0]) for fields in entity.indexes}


def _name(field: str) -> str:
    """Without `data.`, unless that tells it from one of the record's own fields."""
    return field if locate(field.removeprefix("data."), True).own else field.removeprefix("data.")
