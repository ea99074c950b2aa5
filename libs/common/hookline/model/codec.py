"""Entries and messages as text: ASCII JSON with the format's version under `v`.

msgspec checks the types, and the standard library writes the text, since only it carries lone surrogates.
"""

import json
from typing import Generic, TypeVar

import msgspec

from hookline.model.entries import Entry
from hookline.model.errors import MalformedError
from hookline.model.events import Dispatched, Stored
from hookline.model.messages import Message
from hookline.model.values import dump_json

VERSION = 1

T = TypeVar("T")


def encode(stored: Stored) -> str:
    fields = msgspec.to_builtins(stored)
    fields["v"] = VERSION
    return dump_json(fields)


class Decoder(Generic[T]):
    def __init__(self, what: str, kind: object) -> None:
        self._what = what
        self._kind = kind

    def __call__(self, text: str) -> T:
        try:
            fields = json.loads(text)
            if not isinstance(fields, dict) or fields.get("v") != VERSION:
                raise ValueError(f"this release reads format version {VERSION} only")
            decoded: T = msgspec.convert(fields, self._kind)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise MalformedError(f"not a readable {self._what}: {error}") from None
        return decoded


decode_entry = Decoder[Entry]("log entry", Entry)
decode_message = Decoder[Message]("message", Message)
decode_dispatched = Decoder[Dispatched]("stored event", Dispatched)
