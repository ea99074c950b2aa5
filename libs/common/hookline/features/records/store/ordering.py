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

_NEGATIVE, _ZERO, _POSITIVE, TEXT, _BOOLEAN, _NESTED = (bytes([rank]) for rank in range(1, 7))
MISSING = b"\xff"
END_OF_TEXT = b"\0\0"
_INVERTED = bytes(reversed(range(256)))
_SERIAL = re.compile(rb"[ -~]+")
# What `value_bytes` makes, by rank.
_VALUE = re.compile(rb"\x01.{4}.*?\xff\xff|\x02|\x03.{4}.*?\0\0|\x04.*?\0\0|\x05.|\x06", re.DOTALL)
_TIMESTAMP = re.compile(rb"(?:%b).*?\0\0" % _VALUE.pattern, re.DOTALL)
_NOT_A_CURSOR = "the cursor is not the `next` of a query with this order"


class Order:
    def __init__(self, entries: Sequence[str], date_fields: frozenset[str]) -> None:
        if len(entries) > MOST_ORDER_FIELDS:
            raise MalformedError(f"order has {len(entries)} fields, and may have {MOST_ORDER_FIELDS} at most")
        self.fields = [_parsed(entry, date_fields) for entry in entries]
        self._mark = zlib.crc32(dump_json(self.fields).encode())
        self.newest_first = list(entries) == ["-created_at"]
        self.is_by_age = self.newest_first or list(entries) in ([], ["created_at"])
        if self.is_by_age:  # the index on `serial` already gives this order
            self.fields = []

    def place(self, record: Record) -> bytes:
        """No value's encoding is a prefix of another's, so encodings can be joined, and inverted to sort descending."""
        place = b""
        for location, descending in self.fields:
            part = field_bytes(record, location)
            place += MISSING if part is None else part.translate(_INVERTED) if descending else part
        return place + record.serial.encode()

    def taken_apart(self, place: bytes) -> tuple[list[bytes | None], str]:
        """The `field_bytes` and the serial that a place was made from."""
        parts: list[bytes | None] = []
        for location, descending in self.fields:
            pattern = _TIMESTAMP if location.own and location.is_date else _VALUE
            found = pattern.match(place.translate(_INVERTED) if descending else place)
            if not found and not place.startswith(MISSING):
                raise MalformedError(_NOT_A_CURSOR)
            parts.append(found[0] if found else None)
            place = place[found.end() if found else len(MISSING) :]
        if not _SERIAL.fullmatch(place):
            raise MalformedError(_NOT_A_CURSOR)
        return parts, place.decode()

    def cursor(self, place: bytes) -> str:
        return base64.urlsafe_b64encode(self._checksum(place) + place).decode().rstrip("=")

    def place_of(self, cursor: str) -> bytes:
        try:
            packed = base64.urlsafe_b64decode(cursor + "==")
        except ValueError:
            packed = b""
        place = packed[4:]
        if packed[:4] != self._checksum(place):
            raise MalformedError(_NOT_A_CURSOR)
        self.taken_apart(place)
        return place

    def _checksum(self, place: bytes) -> bytes:
        return zlib.crc32(place, self._mark).to_bytes(4)


def _parsed(entry: str, date_fields: frozenset[str]) -> tuple[Location, bool]:
    if not isinstance(entry, str) or "" in entry.removeprefix("-").split(".") or entry.startswith("--"):
        raise MalformedError(f"order: {entry!r:.100} is not a field; write a name, or -name to go from high to low")
    return locate(entry.removeprefix("-"), True, date_fields), entry.startswith("-")


def field_bytes(record: Record, location: Location) -> bytes | None:
    """None for a missing value. Indexes store these bytes, so they must never change."""
    if location.own and location.is_date:
        # Records of one millisecond still have an age, which `-created_at` must reverse.
        return number_bytes(getattr(record, location.path[0])) + _terminated(record.serial)
    return value_bytes(value_at(record, location), location.is_date)


def value_bytes(value: Json, is_date: bool) -> bytes | None:
    if is_date:
        instant = as_instant(value)
        return number_bytes(microseconds(instant)) if instant else None
    if value is None:
        return None
    if (number := as_number(value)) is not None:
        return number_bytes(number)
    if isinstance(value, str):
        return text_bytes(value)
    return _BOOLEAN + bytes([value]) if isinstance(value, bool) else _NESTED


def number_bytes(number: Decimal | int) -> bytes:
    if not number:
        return _ZERO
    digits, exponent = significant_digits(number)
    size = (exponent + (1 << 31)).to_bytes(4) + _terminated(digits)
    return _POSITIVE + size if number > 0 else _NEGATIVE + size.translate(_INVERTED)


def text_bytes(text: str) -> bytes:
    return TEXT + _terminated(text)


def is_text(encoded: bytes | None) -> bool:
    return encoded is not None and encoded.startswith(TEXT)


def _terminated(text: str) -> bytes:
    return text[:MOST_ORDERED_CHARS].encode(errors="surrogatepass").replace(b"\0", b"\0\1") + END_OF_TEXT
