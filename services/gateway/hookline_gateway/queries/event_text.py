"""Looks for a text in an event, and says where it stands."""

import re
from collections.abc import Iterator

from typing_extensions import TypedDict

from hookline.model.events import Event
from hookline.model.slicing import giving_way
from hookline.model.values import Json, dump_json

CHARACTERS_AROUND = 40
LONGEST_PATH = 200


class TextFound(TypedDict):
    path: str
    excerpt: str


class SoughtText:
    def __init__(self, text: str, is_whole: bool) -> None:
        """If `is_whole`, 1234 is found in ORD-1234, and not in 12345."""
        self._as_stored = dump_json(text.removeprefix("/"))[1:-1]  # a request's path is stored without its first slash
        self._pattern = re.compile(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])" if is_whole else re.escape(text))

    def may_be_in(self, stored: str) -> bool:
        """Rules out most events without parsing them."""
        return self._as_stored in stored

    def find_in(self, event: Event) -> TextFound | None:
        for path, text in giving_way(_texts_of(event)):
            if found := self._pattern.search(text):
                excerpt = text[max(found.start() - CHARACTERS_AROUND, 0) : found.end() + CHARACTERS_AROUND]
                return TextFound(path=".".join(map(str, path))[:LONGEST_PATH], excerpt=excerpt)
        return None


_Path = tuple[str | int, ...]


def _texts_of(event: Event) -> Iterator[tuple[_Path, str]]:
    """A request's headers are left out, as they may hold its sender's credentials."""
    if event.change:
        yield ("record", "id"), event.change.record["id"]
    if event.request:
        yield ("request", "path"), f"/{event.request.path}"
        yield from _texts_in(event.request.query, ("request", "query"))
    yield from _texts_in(event.payload, ("data",))
    for name, value in (event.attributes or {}).items():
        yield from _texts_in(value, ("attributes", name))


def _texts_in(value: Json, path: _Path) -> Iterator[tuple[_Path, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield path, key
            yield from _texts_in(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _texts_in(item, (*path, index))
    elif value is not None:
        yield path, value if isinstance(value, str) else dump_json(value)
