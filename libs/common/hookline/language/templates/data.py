"""Turns a template's values into text, JSON text or plain JSON values, and estimates their size."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from jinja2 import Undefined

from hookline.language.templates.errors import PastLimitError, RefusedError
from hookline.language.templates.exact import Exact
from hookline.language.templates.exposed import Unplaceable
from hookline.language.templates.render import WALKED_ITEMS_PER_STEP, Render, current
from hookline.model.json_writing import write_in_pieces
from hookline.model.numbers import WrittenNumber, number_text, read_number
from hookline.model.slicing import giving_way
from hookline.model.values import Json, JsonWriter

SEQUENCES = (list, tuple, range)

_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTAINER_STEPS = 0.25
_SCALAR_BYTES = 3
_FEW_ITEMS = 50

OMIT = Unplaceable("omit is only for the whole value of a key or a list's item, in a setting such as json or query")


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def exact_str(text: str) -> str:
    return str.__str__(text)


def timestamp(moment: datetime) -> str:
    """RFC 3339, in UTC."""
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def is_missing(value: object) -> bool:
    return value is None or isinstance(value, Undefined)


def to_text(value: object) -> str:
    """What `{{ value }}` shows, before escaping."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (int, float)):
        return number_text(value)
    if is_missing(value):
        _refuse_unplaceable(value)
        return ""
    if isinstance(value, datetime):
        return timestamp(value)
    return to_json(value)


def _refuse_unplaceable(value: object) -> None:
    if isinstance(value, Unplaceable):
        raise RefusedError(value.reason)


def to_json(value: object, indent: int | None = None) -> str:
    render = current.render
    render.allocate(weigh(value))
    if indent is None:
        text = write_in_pieces(_writer.encode, value)
    else:
        render.fit(indent)
        text = _IndentingWriter(indent=indent, ensure_ascii=False, allow_nan=False, default=_as_json_value).encode(
            value
        )
    return checked(escape_surrogates(text))


def escape_surrogates(json_text: str) -> str:
    """Half a surrogate pair cannot be sent as UTF-8, but its JSON escape can."""
    return json_text if json_text.isascii() else _SURROGATE.sub(lambda half: f"\\u{ord(half[0]):04x}", json_text)


def _as_json_value(value: object) -> Json:
    """The JSON value for something that is not one itself."""
    if isinstance(value, Undefined):
        _refuse_unplaceable(value)
        return None
    if isinstance(value, range):
        return list(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, datetime):
        return timestamp(value)
    if callable(value):
        raise RefusedError("a function is not a value: call it, as in event.getData()")
    raise RefusedError("this object is not a value: use one of its members, as in batch.id")


def _finite(number: float) -> float:
    if not math.isfinite(number):
        raise RefusedError("NaN and Infinity are not JSON numbers")
    return number


class _IndentingWriter(JsonWriter):
    """Indentation can make the text far larger than the value, so the limits are checked for each piece."""

    def iterencode(self, o: Json, _one_shot: bool = False) -> Iterator[str]:
        render, size = current.render, 0
        for piece in super().iterencode(o):
            size += len(piece)
            render.fit(size)
            render.spend(0.5)
            yield piece


_writer = JsonWriter(
    separators=(",", ":"), ensure_ascii=False, allow_nan=False, check_circular=False, default=_as_json_value
)


def size_of(text: str) -> int:
    return len(text) if text.isascii() else len(utf8(text))


def checked(text: str) -> str:
    """Refuse text that came out too large."""
    render = current.render
    if len(text) * 4 > render.max_bytes:
        render.fit(len(text))
        render.fit(size_of(text))
    return text


def weigh(value: object) -> int:
    """About the size of the value as JSON text. A part that it holds twice counts twice."""
    return _weigh((value,), current.render)


def _weigh(items: Any, render: Render) -> int:
    render.spend(_CONTAINER_STEPS + len(items) / WALKED_ITEMS_PER_STEP)
    size = len(items)
    for item in _sliced(items):
        if isinstance(item, str):
            size += len(item)
        elif isinstance(item, int):
            size += item.bit_length() // 3
        elif item is None or isinstance(item, float):
            size += len(item.digits) if isinstance(item, WrittenNumber) else _SCALAR_BYTES
        elif isinstance(item, SEQUENCES):
            size += _weigh(item, render)
        elif isinstance(item, (dict, Mapping)):
            size += _weigh([*item, *item.values()], render)
    render.fit(size)
    return size


def _sliced(items: Collection[Any]) -> Iterable[Any]:
    """They are paid for before they are walked, so the walk itself has to give way."""
    if len(items) > _FEW_ITEMS:
        return giving_way(items)
    return items


def to_plain(value: object, depth: int = 0) -> Json:
    """A copy made of exact JSON types, counted as output. `depth` is the nesting of the place it goes to."""
    render = current.render
    if value is None or (isinstance(value, int) and -(1 << 63) < value < 1 << 63):
        render.emit(_SCALAR_BYTES)
        return value if value is None or isinstance(value, bool) else int(value)
    render.emit(size_of(value) if isinstance(value, str) else weigh(value))
    return _copy(value, depth, render.limits.max_nesting)


def _copy(value: object, depth: int, max_depth: int) -> Json:
    if isinstance(value, str):
        return exact_str(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, Exact):
        return int(value) if value.digits.lstrip("-").isdigit() else read_number(value.digits)
    if isinstance(value, float):
        return _finite(value)
    if not isinstance(value, (dict, list, tuple)):
        return _copy(_as_json_value(value), depth, max_depth)
    if depth >= max_depth:
        raise too_deep()
    if isinstance(value, dict):
        return {
            exact_str(to_text(key)): _copy(item, depth + 1, max_depth)
            for key, item in _sliced(value.items())
            if item is not OMIT
        }
    return [_copy(item, depth + 1, max_depth) for item in _sliced(value) if item is not OMIT]


def too_deep() -> RefusedError:
    return PastLimitError(current.render.limits.exceeded("max_nesting", "the nesting of the value"))
