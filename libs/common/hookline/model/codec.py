"""Entries and messages as text: ASCII JSON with the format's version under `v`.

msgspec is several times faster, but only the standard library escapes to ASCII, carries lone surrogates, and takes
`True` and `None` as keys.
"""

from typing import Any, Generic, TypeVar

import msgspec

from hookline.model.entries import Entry
from hookline.model.errors import MalformedError
from hookline.model.events import Dispatched, Stored
from hookline.model.json_writing import write_in_pieces
from hookline.model.messages import Message
from hookline.model.numbers import WrittenNumber, read_number
from hookline.model.slicing import PIECE_SIZE, SMALL_SIZE, is_sliced, written_within
from hookline.model.values import dump_json, load_json

VERSION = 1

T = TypeVar("T")

_VERSION_LAST = f',"v":{VERSION}}}'


def _plain_text(value: object) -> str:
    """Turns a subclass of str, such as a Template that an action put in its result, into a plain str."""
    if not isinstance(value, str):
        raise TypeError(f"a {type(value).__name__} is not JSON")
    return str.__str__(value)


def _digits_or_text(value: object) -> msgspec.Raw | str:
    return msgspec.Raw(value.digits) if isinstance(value, WrittenNumber) else _plain_text(value)


_encoder = msgspec.json.Encoder(enc_hook=_digits_or_text)


def encode(stored: Stored) -> str:
    return _with_version(write_in_pieces(_as_ascii_json, stored))


def encode_if_quick(stored: Stored) -> str | None:
    """As `encode`, for what is small and msgspec can write."""
    if (written := written_within(SMALL_SIZE, _encoder, stored)) is None:
        return None
    return _with_version(written.decode() if written.isascii() else _as_escaped_json(stored))


def _with_version(text: str) -> str:
    return dump_json({"v": VERSION}) if text == "{}" else text[:-1] + _VERSION_LAST


def _as_ascii_json(value: object) -> str:
    try:
        return _encoder.encode(value).decode("ascii")
    except (UnicodeError, TypeError):
        return _as_escaped_json(value)


def _as_escaped_json(value: object) -> str:
    return dump_json(msgspec.to_builtins(value, builtin_types=(WrittenNumber,), enc_hook=_plain_text))


class Decoder(Generic[T]):
    def __init__(self, what: str, kind: Any) -> None:
        self._what = what
        self._kind = kind
        self._from_json: msgspec.json.Decoder[T] = msgspec.json.Decoder(kind, float_hook=read_number)

    def __call__(self, text: str) -> T:
        if text.endswith(_VERSION_LAST) and (len(text) <= PIECE_SIZE or not is_sliced()):
            try:
                return self._from_json.decode(text)
            except (msgspec.DecodeError, ValueError, RecursionError):
                pass  # the slower reader below accepts more, goes in pieces, and gives better errors
        try:
            fields = load_json(text)
            if not isinstance(fields, dict) or fields.get("v") != VERSION:
                raise ValueError(f"this release reads format version {VERSION} only")
            decoded: T = msgspec.convert(fields, self._kind)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise MalformedError(f"not a readable {self._what}: {error}") from None
        return decoded


decode_entry = Decoder[Entry]("log entry", Entry)
decode_message = Decoder[Message]("message", Message)
decode_dispatched = Decoder[Dispatched]("stored event", Dispatched)
