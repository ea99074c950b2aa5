"""JSON values, kept as they came: every digit of a number, key order, NUL and lone surrogates."""

import json
import re
import secrets
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, TypeAlias
from uuid import UUID

import msgspec

from hookline.model.json_reading import read_in_pieces
from hookline.model.json_writing import write_in_pieces
from hookline.model.numbers import WrittenNumber, read_number

# A recursive alias would make every msgspec and pydantic model walk payloads that it only carries.
Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Json]

MASK = "***"

_MARK = secrets.token_hex(8)  # it never leaves this module, so no data holds it
_MARKED_VALUE = re.compile(f'"{_MARK}([^"]*)"(?!:)')
_NOT_JSON = (bytes, bytearray, memoryview, date, datetime, time, timedelta, Decimal, UUID)  # msgspec would convert them
_refuse_subclasses = msgspec.json.Encoder().encode


class JsonWriter(json.JSONEncoder):
    """The standard encoder writes a `WrittenNumber` as a float, and has no hook for it.

    So each goes through as marked text, whose quotes are then taken off. msgspec finds them, in a tenth of the time.
    """

    def encode(self, o: Json) -> str:
        try:
            _refuse_subclasses(o)
        except (TypeError, ValueError):
            text = super().encode(msgspec.to_builtins(o, builtin_types=_NOT_JSON, enc_hook=self._marked))
            return "".join(_MARKED_VALUE.split(text)).replace(_MARK, "")  # a key keeps its quotes
        return super().encode(o)

    def _marked(self, value: object) -> Json:
        if isinstance(value, WrittenNumber):
            return _MARK + value.digits
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, int | float):
            return int(value) if isinstance(value, int) else float(value)
        return self.default(value)


_writer = JsonWriter(separators=(",", ":"), allow_nan=False, check_circular=False)
_reader = json.JSONDecoder(parse_float=read_number, parse_constant=read_number)


def load_json(text: str | bytes) -> Json:
    """Bytes are UTF-8. Raises a ValueError for what is not JSON, such as NaN."""
    return read_in_pieces(_reader, text if isinstance(text, str) else text.decode())


def dump_json(value: Json) -> str:
    """Compact ASCII, which any database column and any socket takes unchanged."""
    return write_in_pieces(_writer.encode, value)


def show_json(value: Json, *, indent: int | None = None, ensure_ascii: bool = False) -> str:
    """For people to read."""
    return JsonWriter(indent=indent, ensure_ascii=ensure_ascii).encode(value)


def same_json(one: Json, other: Json) -> bool:
    """Equality that, unlike Python's, tells `true` from 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_json(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_json, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
