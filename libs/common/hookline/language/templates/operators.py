"""The operators that can make a large value or take long. Each charges the render's budget before it runs."""

from collections.abc import Mapping
from typing import Any, TypeVar

from markupsafe import Markup

from hookline.language.templates.data import SEQUENCES, checked, is_missing, to_text, weigh
from hookline.language.templates.errors import RefusedError
from hookline.language.templates.render import (
    BYTES_PER_ITEM,
    COPIED_CHARS_PER_STEP,
    COPIED_ITEMS_PER_STEP,
    WALKED_ITEMS_PER_STEP,
    current,
    spend,
)
from hookline.language.templates.strings import percent_format
from hookline.model.numbers import WrittenNumber

T = TypeVar("T")

# Python neither reads nor writes an integer of more than 4,300 digits, and arithmetic on one is not linear.
MAX_DIGITS = 4_300
_MAX_BITS = 14_284
_BITS_PER_STEP = 256


def _pay_for_bits(bits: float) -> None:
    if bits > _MAX_BITS:
        raise RefusedError(f"a number is past the limit of {MAX_DIGITS:,} digits")
    if bits > _BITS_PER_STEP:
        spend(bits / _BITS_PER_STEP)


def bounded(number: T) -> T:
    if isinstance(number, int):
        _pay_for_bits(number.bit_length())
    return number


def _pay_for_items(count: int) -> None:
    render = current.render
    render.fit(count * BYTES_PER_ITEM)
    render.spend(count / COPIED_ITEMS_PER_STEP)


def add(left: Any, right: Any) -> object:
    if isinstance(left, str) and isinstance(right, str):
        current.render.allocate(len(left) + len(right))
        return checked(left + right)
    if isinstance(left, SEQUENCES) and isinstance(right, SEQUENCES):
        _pay_for_items(len(left) + len(right))
        return [*left, *right]
    return bounded(left + right)


def multiply(left: Any, right: Any) -> object:
    repeated, times = (right, left) if isinstance(left, int) else (left, right)
    if isinstance(times, int) and times > 0:
        if isinstance(repeated, str):
            current.render.allocate(len(repeated) * times)
            return checked(repeated * times)
        if isinstance(repeated, SEQUENCES):
            current.render.fit((weigh(repeated) - 1) * times)
            _pay_for_items(len(repeated) * times)
    return bounded(left * right)


def power(base: Any, exponent: Any) -> object:
    if isinstance(base, int) and isinstance(exponent, int) and exponent > 0:
        _pay_for_bits((base.bit_length() - 1) * bounded(exponent))
    result = base**exponent
    if isinstance(result, complex):
        raise RefusedError("a negative number has no fractional power")
    return bounded(result)


def floor_divide(left: Any, right: Any) -> object:
    return bounded(left) // right


def modulo(left: Any, right: Any) -> object:
    return percent_format(left, right) if isinstance(left, str) else bounded(left) % right


def concatenate(*values: object) -> str:
    return checked("".join(_paid_texts(values)))


def concatenate_html(*values: object) -> str:
    texts = _paid_texts(values)
    joiner = Markup() if any(isinstance(text, Markup) for text in texts) else ""
    return checked(joiner.join(texts))


def _paid_texts(values: tuple[object, ...]) -> list[str]:
    texts = [to_text(value) for value in values]
    current.render.allocate(sum(map(len, texts)))
    return texts


def weighed(value: T) -> T:
    """Pay for going through the whole of a value, as comparing or hashing it does."""
    if isinstance(value, str):
        spend(len(value) / COPIED_CHARS_PER_STEP)
    elif isinstance(value, WrittenNumber) or not isinstance(value, (int, float)):
        spend(weigh(value) / COPIED_CHARS_PER_STEP)
    return value


def is_in(member: Any, container: Any) -> bool:
    if is_missing(container):
        return False
    if isinstance(container, str):
        return not is_missing(member) and to_text(member) in weighed(container)
    if isinstance(container, (dict, Mapping)):
        weighed(member)
    elif isinstance(member, WrittenNumber):
        spend(len(container) * (1 + len(member.digits) / COPIED_CHARS_PER_STEP))
    elif isinstance(member, (str, int, float)):
        length = len(member) if isinstance(member, str) else 0
        spend(len(container) * (1 + length / COPIED_CHARS_PER_STEP) / (2 * WALKED_ITEMS_PER_STEP))
    else:
        weighed(container)
    return member in container


def sliced(value: Any, start: Any, stop: Any, step: Any) -> object:
    if is_missing(value):
        return value
    count = len(range(len(value))[start:stop:step])
    spend(count / (COPIED_CHARS_PER_STEP if isinstance(value, str) else COPIED_ITEMS_PER_STEP))
    return value[start:stop:step]


def iterable(value: Any) -> Any:
    """A loop over null runs no times."""
    return () if value is None else value
