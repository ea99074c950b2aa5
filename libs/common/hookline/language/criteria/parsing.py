"""From criteria as they are written to their tree. Operators come from here only, never from rendered data."""

import json
import math
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from hookline.language.criteria.semantics import is_number, spelling
from hookline.language.criteria.tree import (
    AFFIXES,
    MEMBERSHIPS,
    ORDERINGS,
    AllOf,
    AnyOf,
    Comparison,
    Criteria,
    CriteriaError,
    Not,
    Operator,
)
from hookline.language.templates import has_syntax
from hookline.model.numbers import read_number
from hookline.model.values import Json, JsonObject

_MAX_DEPTH = 100
_COMBINERS = ("$any", "$not")
_OPERATORS = {operator.value: operator for operator in Operator}
_TOO_DEEP = f"criteria are nested past the limit of {_MAX_DEPTH} levels"


def parse_criteria(written: JsonObject | str) -> Criteria:
    return _mapping(_from_json(written) if isinstance(written, str) else written, "criteria", 0)


def _from_json(text: str) -> Json:
    try:
        return json.loads(text, parse_float=read_number, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise CriteriaError(_TOO_DEEP) from None
    except ValueError as error:
        advice = '; they are parsed before they are rendered, so quote each template: {"age": "{{ x }}"}'
        raise CriteriaError(f"criteria are not valid JSON: {error}{advice if has_syntax(text) else ''}") from None


def _without_repeats(pairs: list[tuple[str, Json]]) -> JsonObject:
    mapping: JsonObject = {}
    for key, value in pairs:
        if key in mapping:
            raise CriteriaError(f"{key}: the key is given twice in one mapping; put its operators together")
        mapping[key] = value
    return mapping


def _mapping(written: Json, name: str, depth: int) -> Criteria:
    if not isinstance(written, dict):
        raise CriteriaError(f"{name} must be a mapping of fields, such as {{status: active}}")
    if depth >= _MAX_DEPTH:
        raise CriteriaError(_TOO_DEEP)
    parts = tuple(part for key, value in written.items() for part in _entry(key, value, depth + 1))
    return parts[0] if len(parts) == 1 else AllOf(parts, any(part.templated for part in parts))


def _entry(key: str, value: Json, depth: int) -> Iterator[Criteria]:
    if key == "$any":
        if not isinstance(value, list):
            raise CriteriaError("$any must be a list of criteria")
        parts = tuple(_mapping(each, "each item of $any", depth) for each in value)
        yield AnyOf(parts, any(part.templated for part in parts))
    elif key == "$not":
        part = _mapping(value, "$not", depth)
        yield Not(part, part.templated)
    else:
        _check_field(key)
        if value == {}:
            raise CriteriaError(f"{key}: no operator is given; to compare with an empty mapping, write {{eq: {{}}}}")
        for name, operand in value.items() if isinstance(value, dict) else [("eq", value)]:
            yield _comparison(key, name, operand, depth)


def _check_field(field: object) -> None:
    if not isinstance(field, str) or "" in field.split("."):
        raise CriteriaError(f"{field!r} is not a field: write a name or a dotted path, such as address.city")
    if field.startswith("$"):
        raise CriteriaError(f"{field}: criteria are combined with $any and $not only{_nearest(field, _COMBINERS)}")
    if has_syntax(field):
        raise CriteriaError(f"{field}: the name of a field cannot be a template; only values are rendered")


def _nearest(name: str, known: Iterable[str]) -> str:
    return "".join(f"; did you mean {match}?" for match in get_close_matches(name[:60].lower(), list(known), 1))


def _comparison(field: str, name: str, operand: Json, depth: int) -> Comparison:
    operator = _OPERATORS.get(name)
    if operator is None:
        advice = _nearest(str(name), _OPERATORS) or (
            f"; use one of {', '.join(_OPERATORS)}, or write {field}.{name} for a field inside it"
        )
        raise CriteriaError(f"{field}: there is no operator {name!r}{advice}")
    templated = _holds_template(field, operand, depth)
    if not (templated and isinstance(operand, str)):
        operand = fitted_operand(field, operator, operand)
    return Comparison(field, operator, operand, templated)


def _holds_template(field: str, operand: Json, depth: int) -> bool:
    if isinstance(operand, str):
        return has_syntax(operand)
    if isinstance(operand, (list, dict)):
        if depth >= _MAX_DEPTH:
            raise CriteriaError(_TOO_DEEP)
        inner = [*operand, *operand.values()] if isinstance(operand, dict) else operand
        return sum(_holds_template(field, item, depth + 1) for item in inner) > 0
    if operand is None or isinstance(operand, int) or (isinstance(operand, float) and math.isfinite(operand)):
        return False
    raise CriteriaError(f"{field}: the operand is not a JSON value")


def fitted_operand(field: str, operator: Operator, operand: Json) -> Json:
    """The operand in the shape that its operator takes."""
    if operator in MEMBERSHIPS and not isinstance(operand, list):
        raise CriteriaError(f"{field}: {operator} takes a list; |as_list makes one of a single value")
    if operator is Operator.EXISTS:
        if not isinstance(operand, bool) and operand not in ("true", "false"):
            raise CriteriaError(f"{field}: exists takes true or false")
        return operand in (True, "true")
    if operator is Operator.CONTAINS and operand is None:
        raise CriteriaError(f"{field}: contains takes a value, not null")
    if (operator in ORDERINGS or operator in AFFIXES) and not (isinstance(operand, str) or is_number(operand)):
        raise CriteriaError(f"{field}: {operator} takes text or a number")
    return spelling(operand) if operator in AFFIXES else operand
