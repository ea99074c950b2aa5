"""The filters that make and round numbers, and numbers in formats. All go by the digits that a number shows."""

import math
import re
from contextlib import suppress
from decimal import MAX_PREC, ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal, localcontext
from typing import Any

from jinja2.filters import do_float, do_int

from hookline.language.templates.data import is_missing
from hookline.language.templates.exact import Exact
from hookline.language.templates.render import current
from hookline.model.numbers import as_decimal, from_decimal, number_text, read_number

_NO_DEFAULT: Any = object()
_ROUNDINGS = {"common": ROUND_HALF_UP, "ceil": ROUND_CEILING, "floor": ROUND_FLOOR}
_ALL_DIGITS = Context(prec=MAX_PREC)
_FIXED_POINT_SPEC = re.compile(r"(?:(?:[^\0]?[<>=^])?[-+ ]?(?:[1-9][0-9]*)?|[-+ ]?0[0-9]+),?(?P<places>\.[0-9]+[fF%])?")


def to_float(value: object, default: object = _NO_DEFAULT) -> object:
    number = do_float(value, _NO_DEFAULT)
    if number is _NO_DEFAULT:
        return _default_or_warn("float", value, default, 0.0)
    if not math.isfinite(number):
        _default_or_warn("float", value, default, number)
        return number
    if type(value) is float or (isinstance(value, str) and len(value) < 16):  # a float holds any 15 digits
        return number
    exact = read_number(value) if isinstance(value, str) else value
    return from_decimal(as_decimal(exact)) if isinstance(exact, int | float) else number


def to_int(value: object, default: object = _NO_DEFAULT, base: int = 10) -> object:
    exact = value
    if isinstance(value, str):
        with suppress(ValueError):
            return int(value, base)
        with suppress(ValueError):
            exact = read_number(value)
    if isinstance(exact, float) and math.isfinite(exact):
        return int(as_decimal(exact))
    number = do_int(value, _NO_DEFAULT, base)
    return _default_or_warn("int", value, default, 0) if number is _NO_DEFAULT else number


def _default_or_warn(name: str, value: object, default: object, fallback: float) -> object:
    """The result for a value that is not a number. It warns, unless the value is empty or a default was given."""
    if default is not _NO_DEFAULT:
        return default
    if not is_missing(value) and not (isinstance(value, str) and not value.strip()):
        advice = f"correct the value first, or give a default, as in |{name}(0)"
        current.render.warn(f"|{name} gave {fallback} for a value that is not a number; {advice}", value)
    return fallback


def rounded(value: object, precision: int = 0, method: str = "common") -> int | float:
    """`common` rounds halves away from zero. As in Jinja, it is the only method that keeps an integer an integer."""
    if method not in _ROUNDINGS:
        raise ValueError("the method of round must be common, ceil or floor")
    if not isinstance(value, int | float):
        raise TypeError("round takes a number" + (", but the value is missing or null" if is_missing(value) else ""))
    if not (exact := as_decimal(value)).is_finite():
        return value
    exact = exact.quantize(Decimal(1).scaleb(-int(precision)), _ROUNDINGS[method], _ALL_DIGITS)
    if isinstance(value, Exact):
        return Exact.of(exact)
    if isinstance(value, int) and method == "common":
        return int(exact)
    return from_decimal(exact.normalize(_ALL_DIGITS)) or 0.0  # not -0.0


def formatted(value: object, spec: str) -> str:
    """As `format`, but a fixed-point format rounds as `round` does, and shows the number's own digits."""
    if isinstance(value, float) and math.isfinite(value) and (fixed := _FIXED_POINT_SPEC.fullmatch(spec)):
        if fixed["places"]:
            with localcontext(rounding=ROUND_HALF_UP):
                return format(as_decimal(value), spec)
        if "e" not in number_text(value):
            return format(as_decimal(value), f"{spec}f")
    return format(value, spec)
