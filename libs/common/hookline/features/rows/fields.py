"""What an entity's JSON Schema says about the field that a CSV column names."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from hookline.model.numbers import WrittenNumber
from hookline.model.values import Json, JsonObject

DEEPEST_PATH = 5

_JSON_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    WrittenNumber: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


class Field(NamedTuple):
    path: tuple[str, ...]
    types: frozenset[str] = frozenset()  # empty where the schema names none
    formats: frozenset[str] = frozenset()


class Fields:
    def __init__(self, schema: Json) -> None:
        self._root = schema
        self.names = list(self._properties([schema]))

    def find(self, heading: str) -> Field | None:
        """`First Name` finds `first_name`, and `address.city` a field of an object."""
        return self._follow([heading]) or self._follow(heading.split(".", DEEPEST_PATH - 1))

    def _follow(self, words: list[str]) -> Field | None:
        path, schemas = [], [self._root]
        for word in words:
            properties = self._properties(schemas)
            names = [word] if word in properties else [name for name in properties if _plain(name) == _plain(word)]
            if len(names) != 1:
                return None
            path.append(names[0])
            schemas = properties[names[0]]
        parts = list(self._parts(schemas))
        formats = frozenset(part["format"] for part in parts if isinstance(part.get("format"), str))
        return Field(tuple(path), frozenset(name for part in parts for name in _types(part)), formats)

    def _properties(self, schemas: list[Json]) -> dict[str, list[Json]]:
        found: dict[str, list[Json]] = {}
        for part in self._parts(schemas):
            for name, schema in part.get("properties", {}).items():
                found.setdefault(name, []).append(schema)
        return found

    def _parts(self, schemas: list[Json]) -> Iterator[JsonObject]:
        """Those schemas, and all that they refer to or combine."""
        waiting, seen = list(schemas), set()
        while waiting:
            if isinstance(part := waiting.pop(), dict) and id(part) not in seen:
                seen.add(id(part))
                yield part
                waiting += [each for combiner in ("allOf", "anyOf", "oneOf") for each in part.get(combiner, ())]
                waiting.append(self._resolve(part.get("$ref")))

    def _resolve(self, reference: Json) -> Json:
        if not isinstance(reference, str) or not re.match("#(/|$)", reference):
            return None
        found = self._root
        for step in unquote(reference).split("/")[1:]:
            found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
        return found


def _types(schema: JsonObject) -> list[str]:
    if named := schema.get("type"):
        return [named] if isinstance(named, str) else list(named)
    return [_JSON_TYPES[type(value)] for value in ([schema["const"]] if "const" in schema else schema.get("enum", ()))]


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold() or name
