"""The `decimal` filter, and the numbers that it gives."""

import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal, DecimalException, DivisionByZero, Overflow
from typing import Any, Self

from hookline.language.templates.errors import RefusedError
from hookline.language.templates.render import spend
from hookline.model.numbers import WrittenNumber, as_decimal, spelled

MOST_DIGITS = 100
_EXACT = Context(prec=MOST_DIGITS, rounding=ROUND_HALF_UP, Emin=-300, Emax=300)
_ENDLESS = Context(prec=28, rounding=ROUND_HALF_UP, Emin=-300, Emax=300)  # for a quotient or a root that does not end
_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?")
_ROOT_STEPS = 200

Operation = Callable[[Decimal, Decimal], Decimal]


def _quotient(left: Decimal, right: Decimal) -> Decimal:
    whole = _EXACT.divide(left, right)
    return whole if len(whole.as_tuple().digits) < MOST_DIGITS else _ENDLESS.divide(left, right)


def _floored(left: Decimal, right: Decimal) -> tuple[Decimal, Decimal]:
    """As `divmod` of other numbers, which rounds down. Decimal's own rounds towards zero."""
    whole, rest = _EXACT.divmod(left, right)
    return (_EXACT.subtract(whole, 1), _EXACT.add(rest, right)) if rest and (rest < 0) != (right < 0) else (whole, rest)


def _power(base: Decimal, exponent: Decimal) -> Decimal:
    spend(_ROOT_STEPS)
    if not base and exponent < 0:
        raise DivisionByZero
    return (_EXACT if exponent >= 0 and exponent == exponent.to_integral() else _ENDLESS).power(base, exponent)


def _both_ways(operation: Operation) -> tuple[Callable[["Exact", Any], Any], Callable[["Exact", Any], Any]]:
    def apply(left: object, right: object) -> Any:
        if not (isinstance(left, int | float) and isinstance(right, int | float)):
            return NotImplemented
        spend(1)
        try:
            return Exact.of(operation(as_decimal(left), as_decimal(right)))
        except DecimalException as error:
            cause = "is too large" if isinstance(error, Overflow) else "has no value, as in a division by zero"
            raise RefusedError(f"the result of a calculation with decimal {cause}") from None

    return apply, lambda right, left: apply(left, right)


class Exact(WrittenNumber):
    """Arithmetic with it gives another. It lasts for one render, and leaves that as the digits that it has."""

    __slots__ = ()

    @classmethod
    def of(cls, exact: Decimal) -> Self:
        return cls(spelled(_EXACT.plus(exact)))  # which also takes the sign off a zero

    __add__, __radd__ = _both_ways(_EXACT.add)
    __sub__, __rsub__ = _both_ways(_EXACT.subtract)
    __mul__, __rmul__ = _both_ways(_EXACT.multiply)
    __truediv__, __rtruediv__ = _both_ways(_quotient)
    __floordiv__, __rfloordiv__ = _both_ways(lambda left, right: _floored(left, right)[0])
    __mod__, __rmod__ = _both_ways(lambda left, right: _floored(left, right)[1])
    __pow__, __rpow__ = _both_ways(_power)  # type: ignore[assignment]

    def __neg__(self) -> Self:
        return self.of(as_decimal(self).copy_negate())


def read_decimal(name: str, value: object) -> Decimal:
    """`name` is the filter's. A ValueError may quote the value."""
    if isinstance(value, str) and len(value) <= 10 * MOST_DIGITS and _NUMBER.fullmatch(value.strip()):
        exact = Decimal(value.strip())
    elif isinstance(value, int | float) and not isinstance(value, bool):
        exact = as_decimal(value)
    else:
        came = f"{value[:60]!r}" if isinstance(value, str) else "a missing value, or one of another kind"
        raise ValueError(f"{name} takes a number, or text such as 1234.50, not {came}")
    if not exact.is_finite() or len(exact.as_tuple().digits) > MOST_DIGITS or abs(exact.adjusted()) > _EXACT.Emax:
        raise RefusedError(f"{name} takes a number of {MOST_DIGITS} digits at most")
    return exact


def to_decimal(value: object) -> Exact:
    return Exact.of(read_decimal("decimal", value))
