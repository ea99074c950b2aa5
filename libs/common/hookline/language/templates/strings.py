"""The methods of text that templates may call, and formatting. Each pays for its result before it runs."""

import re
import string
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hookline.language.templates.data import checked, is_missing, to_text, weigh
from hookline.language.templates.errors import RefusedError
from hookline.language.templates.escaping import paid_text
from hookline.language.templates.numbers import formatted
from hookline.language.templates.render import (
    BYTES_PER_ITEM,
    COPIED_CHARS_PER_STEP,
    PARSED_CHARS_PER_STEP,
    current,
    spend,
)

_PERCENT_FIELD = re.compile(
    r"%(?:\((?P<name>[^()]*)\))?(?P<flags>[-#0 +]*)(?P<width>[0-9]*)(?:\.(?P<places>[0-9]*))?[hlL]?(?P<conversion>.?)",
    re.DOTALL,
)
_CONVERSIONS = frozenset("diouxXeEfFgGcrsa%")
_DIGITS = re.compile(r"\d+")


def items_of(value: Any) -> list[Any]:
    """The items of a value that is about to be gone through; a missing one has none."""
    if is_missing(value):
        return []
    render = current.render
    render.fit(len(value) * BYTES_PER_ITEM)
    render.spend(len(value) / 4)
    return list(value)


def _formattable(value: object) -> object:
    return value if type(value) is int or isinstance(value, float) else to_text(value)


def percent_format(template: str, values: object) -> str:
    spend(template.count("%"))
    fields = _PERCENT_FIELD.findall(template)
    if any(conversion not in _CONVERSIONS for *_, conversion in fields):
        raise RefusedError("the format has a % that is not followed by a known conversion, such as %s or %.2f")
    size = weigh(values)
    if isinstance(values, Mapping) and "%(" in template:
        size *= len(fields)
        values = {name: _formattable(value) for name, value in values.items()}
    else:
        values = tuple(map(_formattable, values if isinstance(values, tuple) else (values,)))
    padding = sum(int(width or 0) + int(precision or 0) for _, _, width, precision, _ in fields)
    current.render.allocate(len(template) + padding + size)
    template, values = _with_floats_placed(template, values)
    return checked(template % values)


def _with_floats_placed(template: str, values: Any) -> tuple[str, Any]:
    """The format with its floats written in, and the values left for `%`, which would round a float in binary."""
    by_name = isinstance(values, dict)
    if not any(isinstance(value, float) for value in (values.values() if by_name else values)):
        return template, values
    waiting, passed = deque(() if by_name else values), []

    def place(field: re.Match[str]) -> str:
        spend(2)
        takes_next = field["conversion"] != "%" and field["name"] is None and bool(waiting)
        value = waiting.popleft() if takes_next else values.get(field["name"]) if by_name else None
        if isinstance(value, float) and (text := _float_text(field, value)):
            return text
        if takes_next:
            passed.append(value)
        return field[0]

    return type(template)(_PERCENT_FIELD.sub(place, template)), values if by_name else (*passed, *waiting)


def _float_text(field: re.Match[str], value: float) -> str | None:
    flags, width, places = field["flags"], field["width"], field["places"]
    if field["conversion"] == "s":
        return f"%{flags}{width}{'' if places is None else f'.{places}'}s" % to_text(value)
    if field["conversion"] not in "fF" or "#" in flags:
        return None
    sign = "+" if "+" in flags else " " if " " in flags else ""
    padding = f"<{sign}{width}" if "-" in flags else f"{sign}0{width}" if "0" in flags and width else f"{sign}{width}"
    return formatted(value, f"{padding}.{6 if places is None else int(places or 0)}{field['conversion']}")


class _BraceFormatter(string.Formatter):
    """`str.format`, without its access to attributes."""

    size = 0

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[object, str]:
        if "." in field_name or "[" in field_name:
            raise RefusedError("a field of format() is a name or a number; pass the inner value as an argument")
        return _formattable(args[int(field_name)] if field_name.isdigit() else kwargs[field_name]), field_name

    def format_field(self, value: object, format_spec: str) -> str:
        render = current.render
        render.fit(sum(map(int, _DIGITS.findall(format_spec))))
        text = formatted(value, format_spec)
        self.size += len(text)
        render.fit(self.size)
        render.allocate(len(text))
        return text


def _format(text: str, /, *args: object, **kwargs: object) -> str:
    spend(text.count("{") + text.count("}"))
    return _BraceFormatter().vformat(text, args, kwargs)


def pay_for_replace(text: str, old: str, new: str, count: int | None) -> None:
    found = text.count(old)
    times = found if count is None or count < 0 else min(found, count)
    spend(times / PARSED_CHARS_PER_STEP)
    current.render.allocate(len(text) + times * (len(new) - len(old)))


def _replace(text: str, old: str, new: str, count: int = -1) -> str:
    pay_for_replace(text, old, new, count)
    return text.replace(old, new, count)


def texts_to_join(separator: str, items: object) -> list[str]:
    size, texts = 0, []
    render = current.render
    for item in items_of(items):
        texts.append(text := to_text(item))
        size += len(text) + len(separator)
        render.fit(size - len(separator))
    render.allocate(max(size - len(separator), 0))
    return texts


def _join(text: str, items: object) -> str:
    return text.join(texts_to_join(text, items))


def _method(name: str, pay: Callable[..., None] | None = None) -> Callable[..., object]:
    def call(text: str, /, *args: object, **kwargs: object) -> object:
        current.render.allocate(weigh(args))
        if pay is not None:
            pay(text, *args, **kwargs)
        return getattr(text, name)(*args, **kwargs)

    return call


def pay_for_width(text: str, width: int = 0, fill: str = " ") -> None:
    current.render.allocate(max(width, 0))


def pay_for_search(text: str, chars: str | None = None, *_: object) -> None:
    """Searching from the right, or for any of some characters, may take as long as the product of both lengths."""
    spend(len(text) * len(chars or "") / COPIED_CHARS_PER_STEP)


def _pay_for_split(text: str, sep: str | None = None, maxsplit: int = -1) -> None:
    pay_for_search(text, sep)
    spend(text.count(sep) / 4 if sep else len(text) / PARSED_CHARS_PER_STEP)


def _pay_for_lines(text: str, keepends: bool = False) -> None:
    _pay_for_split(text)


_ONE_PASS = (
    *("capitalize", "casefold", "lower", "swapcase", "title", "upper", "removeprefix", "removesuffix"),
    *("count", "endswith", "find", "index", "partition", "startswith"),
    *("isalnum", "isalpha", "isascii", "isdecimal", "isdigit", "islower", "isnumeric", "isspace", "istitle", "isupper"),
)
TEXT_METHODS: dict[str, Callable[..., object]] = {
    **{name: _method(name) for name in _ONE_PASS},
    **{name: _method(name, pay_for_width) for name in ("center", "ljust", "rjust", "zfill")},
    **{name: _method(name, pay_for_search) for name in ("strip", "lstrip", "rstrip", "rfind", "rindex", "rpartition")},
    **{name: _method(name, _pay_for_split) for name in ("split", "rsplit")},
    "splitlines": _method("splitlines", _pay_for_lines),
    "format": _format,
    "join": _join,
    "replace": _replace,
}


def call_text_method(text: str, name: str, args: Sequence[object], kwargs: Mapping[str, object]) -> object:
    result = TEXT_METHODS[name](paid_text(text), *args, **kwargs)
    return checked(result) if isinstance(result, str) else result
