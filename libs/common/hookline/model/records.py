"""Entities, and the records that they hold."""

from collections import deque
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal, get_args
from urllib.parse import unquote

from msgspec import Struct
from pydantic import AfterValidator, BeforeValidator, Field
from typing_extensions import TypedDict

from hookline.model.definition import Definition, refuse
from hookline.model.fields import Name
from hookline.model.times import format_time
from hookline.model.values import Json, JsonObject, dump_json

Permission = Literal["retrieve", "create", "update", "delete"]

LONGEST_RECORD_ID = 200
MOST_UNIQUE_FIELDS = 16
MOST_INDEXES = 8
MOST_INDEX_FIELDS = 4
LONGEST_INDEXED_PATH = 200
MOST_SCHEMA_PARTS = 20_000
LONGEST_FOLLOWED_PATH = 200


def _check_index(fields: object) -> object:
    if not isinstance(fields, list):
        raise ValueError("must be a list of fields, as in indexes: [[status, joined], [member]]")
    if not 1 <= len(fields) <= MOST_INDEX_FIELDS:
        raise ValueError(f"has {len(fields)} fields, and an index has 1 to {MOST_INDEX_FIELDS}")
    for number, field in enumerate(fields):
        if not isinstance(field, str) or "" in field.split(".") or len(field) > LONGEST_INDEXED_PATH:
            refuse({str(number): f"{field!r:.60} is not a field: write a name or a dotted path, such as address.city"})
        if field.startswith("-"):
            refuse({str(number): "an index serves both directions, so leave out the minus"})
        if field in fields[:number]:
            refuse({str(number): f"{field} is in this index twice"})
    return fields


def _check_distinct(indexes: list[list[str]]) -> list[list[str]]:
    for number, fields in enumerate(indexes):
        if fields in indexes[:number]:
            refuse({str(number): "this index is declared twice"})
    return indexes


IndexFields = Annotated[list[str], BeforeValidator(_check_index)]


class Entity(Definition):
    kind: Literal["entity"] = "entity"
    name: Name
    json_schema: Json = Field(default=None, alias="schema")
    unique: list[str] = Field(default=[], max_length=MOST_UNIQUE_FIELDS)  # each on its own, as a dotted path
    # Left out when it is empty, since the first release cannot read an entity that has it.
    indexes: Annotated[list[IndexFields], AfterValidator(_check_distinct)] = Field(
        default=[], max_length=MOST_INDEXES, exclude_if=lambda indexes: not indexes
    )
    jobs_may: list[Permission] = list(get_args(Permission))

    @cached_property
    def schema_text(self) -> str:
        return dump_json(self.json_schema)

    @cached_property
    def date_fields(self) -> frozenset[str]:
        """The dotted paths that compare as instants."""
        return frozenset(_date_paths(self.json_schema))


def _date_paths(root: Json) -> Iterator[str]:
    """The schema's date fields, shallowest first. A `$ref` can make endless paths, so the search is bounded."""
    waiting = deque([(root, "")])
    for _ in range(MOST_SCHEMA_PARTS):
        if not waiting:
            return
        schema, path = waiting.popleft()
        if not isinstance(schema, dict):
            continue
        if path and schema.get("format") in ("date", "date-time"):
            yield path
        inner = [(option, path) for combiner in ("allOf", "anyOf", "oneOf") for option in schema.get(combiner, ())]
        inner += [(field, f"{path}.{name}" if path else name) for name, field in schema.get("properties", {}).items()]
        if (target := _referred_to(root, schema.get("$ref"))) and len(path) < LONGEST_FOLLOWED_PATH:
            inner.append((target, path))
        waiting += inner[: MOST_SCHEMA_PARTS - len(waiting)]


def _referred_to(root: Json, reference: Json) -> Json:
    if not isinstance(reference, str) or reference.split("/")[0] != "#":
        return None
    for step in unquote(reference).split("/")[1:]:
        root = root.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(root, dict) else None
    return root


class RecordView(TypedDict):
    """A record as the API and templates see it."""

    id: str
    entity: str
    data: JsonObject
    published: bool
    version: int
    created_at: str
    updated_at: str


class Record(Struct, frozen=True):
    id: str  # printable text
    entity: str
    data: JsonObject
    published: bool
    version: int
    created_at: int
    updated_at: int
    serial: str  # sorts by creation, and tells this record from an earlier one of the same id

    def as_json(self) -> RecordView:
        created_at = format_time(self.created_at)
        return {
            "id": self.id,
            "entity": self.entity,
            "data": self.data,
            "published": self.published,
            "version": self.version,
            "created_at": created_at,
            "updated_at": created_at if self.updated_at == self.created_at else format_time(self.updated_at),
        }
