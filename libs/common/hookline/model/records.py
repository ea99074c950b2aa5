"""Entities, and the records that they hold."""

from functools import cached_property
from typing import Literal, get_args

from msgspec import Struct
from pydantic import Field

from hookline.model.definition import Definition
from hookline.model.fields import Name
from hookline.model.times import format_time
from hookline.model.values import Json, JsonObject, dump_json

Permission = Literal["retrieve", "create", "update", "delete"]

LONGEST_RECORD_ID = 200
MOST_UNIQUE_FIELDS = 16


class Entity(Definition):
    kind: Literal["entity"] = "entity"
    name: Name
    json_schema: Json = Field(default=None, alias="schema")
    unique: list[str] = Field(default=[], max_length=MOST_UNIQUE_FIELDS)  # each on its own, as a dotted path
    jobs_may: list[Permission] = list(get_args(Permission))

    @cached_property
    def schema_text(self) -> str:
        return dump_json(self.json_schema)

    @cached_property
    def date_fields(self) -> frozenset[str]:
        """The dotted paths that compare as instants."""
        return frozenset(_date_paths(self.json_schema, ""))


def _date_paths(schema: Json, path: str) -> list[str]:
    if not isinstance(schema, dict):
        return []
    found = [path] if path and schema.get("format") in ("date", "date-time") else []
    for combiner in ("allOf", "anyOf", "oneOf"):
        found += [inner for option in schema.get(combiner, ()) for inner in _date_paths(option, path)]
    for name, field in schema.get("properties", {}).items():
        found += _date_paths(field, f"{path}.{name}" if path else name)
    return found


class Record(Struct, frozen=True):
    id: str  # printable text
    entity: str
    data: JsonObject
    published: bool
    version: int
    created_at: int
    updated_at: int
    serial: str  # sorts by creation, and tells this record from an earlier one of the same id

    def as_json(self) -> JsonObject:
        return {
            "id": self.id,
            "entity": self.entity,
            "data": self.data,
            "published": self.published,
            "version": self.version,
            "created_at": format_time(self.created_at),
            "updated_at": format_time(self.updated_at),
        }
