"""Sort keys and cursors. A record's `place` is bytes that sort in the query's order, and a cursor encodes one."""

import base64
import re
import zlib
from collections.abc import Sequence
from decimal import Decimal

from hookline.features.records.store.matching import value_at
from hookline.language.criteria import Location, as_instant, as_number, locate, microseconds, significant_digits
from hookline.model.errors import MalformedError
from hookline.model.records import Record
from hookline.model.values import Json, dump_json

MOST_ORDER_FIELDS = 8
MOST_ORDERED_CHARS = 256  # of each value, so that a cursor fits in a URL

_NEGATIVE, _ZERO, _POSITIVE, _TEXT, _BOOLEAN, _NESTED = (bytes([rank]) for rank in range(1, 7))
_MISSING = b"\xff"
_INVERTED = bytes(reversed(range(256)))
_SERIAL = re.compile(rb"[ -~]+")


class Order:
    def __init__(self, entries: Sequence[str], date_fields: frozenset[str]) -> None:
        if len(entries) > MOST_ORDER_FIELDS:
            raise MalformedError(f"order has {len(entries)} fields, and may have {MOST_ORDER_FIELDS} at most")
        self._fields = [_parsed(entry, date_fields) for entry in entries]
        self._mark = zlib.crc32(dump_json(self._fields).encode())
        self.newest_first = list(entries) == ["-created_at"]
        self.is_by_age = self.newest_first or list(entries) in ([], ["created_at"])
        if self.is_by_age:  # the index on `serial` already gives this order
            self._fields = []

    def place(self, record: Record) -> bytes:
        """No value's encoding is a prefix of another's, so encodings can be joined, and inverted to sort descending."""
        place = b""
        for location, descending in self._fields:
            part = _part(record, location)
            place += _MISSING if part is None else part.translate(_INVERTED) if descending else part
        return place + record.serial.encode()

    def cursor(self, place: bytes) -> str:
        return base64.urlsafe_b64encode(self._checksum(place) + place).decode().rstrip("=")

    def place_of(self, cursor: str) -> bytes:
        try:
            packed = base64.urlsafe_b64decode(cursor + "==")
        except ValueError:
            packed = b""
        place = packed[4:]
        if packed[:4] != self._checksum(place) or (self.is_by_age and not _SERIAL.fullmatch(place)):
            raise MalformedError("the cursor is not the `next` of a query with this order")
        return place

    def _checksum(self, place: bytes) -> bytes:
        return zlib.crc32(place, self._mark).to_bytes(4)


def _parsed(entry: str, date_fields: frozenset[str]) -> tuple[Location, bool]:
    if not isinstance(entry, str) or "" in entry.removeprefix("-").split(".") or entry.startswith("--"):
        raise MalformedError(f"order: {entry!r:.100} is not a field; write a name, or -name to go from high to low")
    return locate(entry.removeprefix("-"), True, date_fields), entry.startswith("-")


def _part(record: Record, location: Location) -> bytes | None:
    if location.own and location.is_date:
        # Records of one millisecond still have an age, which `-created_at` must reverse.
        return _number(getattr(record, location.path[0])) + _text(record.serial)
    value = value_at(record, location)
    if location.is_date:
        instant = as_instant(value)
        return _number(microseconds(instant)) if instant else None
    return None if value is None else _value(value)


def _value(value: Json) -> bytes:
    if (number := as_number(value)) is not None:
        return _number(number)
    if isinstance(value, str):
        return _TEXT + _text(value)
    return _BOOLEAN + bytes([value]) if isinstance(value, bool) else _NESTED


def _number(number: Decimal | int) -> bytes:
    if not number:
        return _ZERO
    digits, exponent = significant_digits(number)
    size = (exponent + (1 << 31)).to_bytes(4) + _text(digits)
    return _POSITIVE + size if number > 0 else _NEGATIVE + size.translate(_INVERTED)


def _text(text: str) -> bytes:
    return text[:MOST_ORDERED_CHARS].encode(errors="surrogatepass").replace(b"\0", b"\0\1") + b"\0\0"
