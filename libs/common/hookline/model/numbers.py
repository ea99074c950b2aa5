"""Users' numbers, which keep the digits that they were written with.

A number is an `int`, a `float`, or a `WrittenNumber` where a float would show other digits than those that came.
"""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from operator import eq, ge, gt, le, lt, ne
from typing import Any, Self

MOST_KEPT_CHARACTERS = 4_300  # as many as Python reads of an integer
MOST_PADDING_ZEROS = 30  # a number that needs more is easier to read with its exponent

# An exponent has three digits at most, so that writing a number out is always cheap.
_KEPT = re.compile(r"\s*[+-]?[\d_.]+(?:[eE][+-]?0*\d{1,3})?\s*")
_JSON_FRACTION = re.compile(r"-?(?:0|[1-9][0-9]*)\.[0-9]+")


def _by_digits(compare: Callable[[Any, Any], bool]) -> Callable[["WrittenNumber", object], bool]:
    def method(number: "WrittenNumber", other: object) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        if isinstance(other, float) and float(number) != float(other):  # then the further digits change nothing
            return compare(float(number), float(other))
        return compare(as_decimal(number), as_decimal(other))

    return method


class WrittenNumber(float):
    """It is shown, stored and compared by its `digits`, which are JSON. Arithmetic with it gives a plain float.

    Being a float, it works in extensions and libraries that know nothing of it.
    """

    __slots__ = ("digits",)
    digits: str

    def __new__(cls, digits: str) -> Self:
        number = float.__new__(cls, digits)
        number.digits = digits
        return number

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.digits,)

    def __repr__(self) -> str:
        return self.digits

    def __int__(self) -> int:
        return int(Decimal(self.digits))

    def __pos__(self) -> Self:
        return self

    def __neg__(self) -> Self:
        return type(self)(self.digits[1:] if self.digits.startswith("-") else f"-{self.digits}")

    def __abs__(self) -> Self:
        return type(self)(self.digits.removeprefix("-"))

    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_by_digits, (eq, ne, lt, le, gt, ge))
    __hash__ = float.__hash__


def read_number(text: str) -> float:
    """As `float(text)`, but no digit is lost, not even the last of `19.90`. A ValueError unless it is finite."""
    number = float(text)
    # The usual case, told without the cost of `repr`: a float holds any 15 digits.
    if len(text) < 16 and text[-1] != "0" and 1e-4 <= abs(number) < 1e15:
        return number
    if not math.isfinite(number):
        raise ValueError("NaN and Infinity are not JSON numbers")
    if text == repr(number) or len(text) > MOST_KEPT_CHARACTERS:
        return number
    if _JSON_FRACTION.fullmatch(text):
        return WrittenNumber(text)
    return from_decimal(Decimal(text)) if _KEPT.fullmatch(text) else number


def as_decimal(number: int | float) -> Decimal:
    """By the digits that it shows: 2.675 is that, and not the binary fraction just below it."""
    return Decimal(repr(number) if isinstance(number, float) else number)


def from_decimal(exact: Decimal) -> float:
    """A plain float if that shows the same value."""
    if math.isinf(number := float(exact)):
        raise OverflowError("the number is too large")
    return number if as_decimal(number) == exact else WrittenNumber(spelled(exact))


def number_text(number: int | float) -> str:
    """For people, and for places that take no exponent: `0.00001`, not `1e-05`."""
    text = repr(number)
    return spelled(Decimal(text)) if "e" in text else text


def spelled(exact: Decimal) -> str:
    zeros = max(-exact.adjusted(), int(exact.as_tuple().exponent))
    return f"{exact:f}" if zeros <= MOST_PADDING_ZEROS else f"{exact:e}"
