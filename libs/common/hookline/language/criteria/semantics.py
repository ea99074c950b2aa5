"""What each comparison means. Every one is true or false for any value: none is unknown, and none raises.

docs/reference/criteria.md states the same rules. Conditions and queries alike take their answers from `holds`.
"""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from operator import ge, gt, le, lt

from hookline.language.criteria.tree import Operator
from hookline.model.slicing import giving_way
from hookline.model.values import Json, dump_json

# Bounded, so that reading text as a number is always cheap.
_NUMERIC_TEXT = re.compile(r"[+-]?[0-9]{1,255}(?:\.[0-9]{1,255})?(?:[eE][+-]?[0-9]{1,3})?")
_DAY = re.compile(r"[0-9]{4}-?[0-9]{2}-?[0-9]{2}(?:[Tt ]|$)")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ORDER = {Operator.GT: gt, Operator.GTE: ge, Operator.LT: lt, Operator.LTE: le}


def is_number(value: Json) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def as_number(value: Json) -> Decimal | int | None:
    """The exact value of a number as JSON writes it, or of numeric text."""
    if isinstance(value, str):
        return Decimal(value) if _NUMERIC_TEXT.fullmatch(value) else None
    if isinstance(value, float):
        return Decimal(repr(value))
    return value if is_number(value) else None


def as_instant(value: Json) -> datetime | None:
    """ISO 8601 text, to the microsecond. Without an offset it is in UTC, and without a time at midnight."""
    if not isinstance(value, str) or not _DAY.match(value):
        return None
    try:
        moment = datetime.fromisoformat(value.upper())
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def microseconds(instant: datetime) -> int:
    return (instant - _EPOCH) // timedelta(microseconds=1)


def significant_digits(number: Decimal | int) -> tuple[str, int]:
    """The digits without zeros at either end, and the power of ten of the first. Zero has no digits."""
    if isinstance(number, int):
        digits = str(abs(number))
        return digits.rstrip("0"), len(digits) - 1
    exact = number or Decimal()
    return f"{exact.copy_abs():e}".partition("e")[0].replace(".", "").rstrip("0"), exact.adjusted()


def equality_key(value: Json) -> str:
    """Text that equal values share, and few others do. Stored keys are made from it, so it must never change."""
    if isinstance(value, (list, dict)):
        return _canonical(value)
    if (number := as_number(value)) is not None:
        return _canonical_number(number)
    if instant := as_instant(value):
        return f"@{microseconds(instant)}"
    return "null" if value is None else f"'{spelling(value)}"


def _canonical(value: Json) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_canonical, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(sorted(f'{dump_json(key)}:{_canonical(item)}' for key, item in value.items()))}}}"
    return _canonical_number(as_number(value) or 0) if is_number(value) else dump_json(value)


def _canonical_number(number: Decimal | int) -> str:
    digits, exponent = significant_digits(number)
    return f"{'-' if number < 0 else '+'}{digits}e{exponent}"


def holds(value: Json, operator: Operator, operand: Json, is_date: bool = False) -> bool:
    """`value` is the field's, null if it is missing; `operand` is that of a bound `Comparison`."""
    match operator:
        case Operator.EQ:
            return _equal(value, operand, is_date)
        case Operator.NE:
            return not _equal(value, operand, is_date)
        case Operator.IN:
            return any(_equal(value, member, is_date) for member in operand)
        case Operator.NOT_IN:
            return not any(_equal(value, member, is_date) for member in operand)
        case Operator.CONTAINS:
            return _contains(value, operand)
        case Operator.STARTS_WITH:
            return isinstance(value, str) and value.startswith(operand)
        case Operator.ENDS_WITH:
            return isinstance(value, str) and value.endswith(operand)
        case Operator.EXISTS:
            return (value is not None) is operand
        case _:
            return _ordered(value, operator, operand, is_date)


def _equal(value: Json, operand: Json, is_date: bool = False) -> bool:
    if is_date and operand is not None:
        instant = as_instant(value)
        return instant is not None and instant == as_instant(operand)
    if isinstance(value, str) == isinstance(operand, str):
        return _same(value, operand)
    text, other = (value, operand) if isinstance(value, str) else (operand, value)
    if isinstance(other, bool):
        return bool(text == ("true" if other else "false"))
    return is_number(other) and as_number(text) == as_number(other)


def _same(left: Json, right: Json) -> bool:
    """Equal as JSON: numbers by value, mappings in any order of keys, and `true` is not 1."""
    if is_number(left) and is_number(right):
        return as_number(left) == as_number(right)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_same, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_same(item, right[key]) for key, item in left.items())
    return left == right if isinstance(left, str) else left is right


def _contains(value: Json, operand: Json) -> bool:
    if isinstance(value, list):
        return any(_equal(member, operand) for member in giving_way(value))
    if not isinstance(value, str) or isinstance(operand, (list, dict)):
        return False
    return spelling(operand) in value


def spelling(scalar: Json) -> str:
    return scalar if isinstance(scalar, str) else dump_json(scalar)


def _ordered(value: Json, operator: Operator, operand: Json, is_date: bool) -> bool:
    convert = as_instant if is_date else as_number
    left, right = convert(value), convert(operand)
    if left is not None and right is not None:
        return bool(_ORDER[operator](left, right))
    return not is_date and isinstance(value, str) and isinstance(operand, str) and _ORDER[operator](value, operand)
