"""Decodes the rows of a Debezium change, and leaves out the placeholders that it sends for unknown values."""

import base64
import hashlib
import re
import uuid
from collections.abc import Mapping
from typing import NamedTuple

from hookline.features.senders.connect_values import decode_value, fields_by_name
from hookline.model.errors import Fault, HooklineError, InvalidError
from hookline.model.limits import Limits
from hookline.model.values import Json, JsonObject

KEEPS_NULLS_HEADER = "replace.null.with.default"
IDENTITY_HEADER = "replica.identity"  # with "full", the operator states that the table logs its old rows whole

_UNAVAILABLE = "__debezium_unavailable_value"
_UNAVAILABLE_BASE64 = base64.b64encode(_UNAVAILABLE.encode()).decode()
_UNAVAILABLE_UUID = str(uuid.UUID(bytes=hashlib.md5(_UNAVAILABLE.encode(), usedforsecurity=False).digest(), version=3))
# Debezium's placeholders for a long value that an update did not change, in each column type that has one.
_UNCHANGED: list[Json] = [
    _UNAVAILABLE,
    _UNAVAILABLE_BASE64,
    f'{{"{_UNAVAILABLE}":"{_UNAVAILABLE}"}}',
    {_UNAVAILABLE: _UNAVAILABLE},
    [_UNAVAILABLE],
    [_UNAVAILABLE_BASE64],
    [_UNAVAILABLE_UUID],
    list(_UNAVAILABLE.encode()),
]
_ZERO_TEXT = re.compile(r"\{\}|AA==|0(\.0+)?|P0Y0M0DT0H0M0S|1970-01-01Z|(1970-01-01T)?00:00(:00(\.0+)?)?Z")

Columns = dict[str, JsonObject]  # the schema of each, by name


class Rows(NamedTuple):
    key: Json
    before: JsonObject | None
    after: JsonObject | None
    unknown: tuple[str, ...] = ()  # left out of the record's data
    maybe_changed: tuple[str, ...] = ()  # null or unknown, in an update with no old row to compare with


def decode_rows(envelope: JsonObject, schema: Json, key: Json, headers: Mapping[str, bytes], limits: Limits) -> Rows:
    columns = _columns(schema)
    before, after = envelope.get("before"), envelope.get("after")
    key_columns = key.keys() if isinstance(key, dict) else set()
    if missing := {*(before or ()), *(after or ()), *key_columns} - columns.keys():
        raise InvalidError([Fault("schema", f"does not describe the column {min(missing)!r:.100}")])
    keeps_nulls = _keeps_nulls(envelope["source"], headers)

    def decoded(path: str, row: JsonObject, left_out: set[str]) -> JsonObject:
        kept = ((name, value) for name, value in row.items() if name not in left_out)
        return {name: _decoded(f"{path}.{name}", value, columns[name], limits) for name, value in kept}

    def maybe_null(row: JsonObject) -> set[str]:
        return set() if keeps_nulls else {name for name in row if _may_stand_for_null(row[name], columns[name])}

    if isinstance(key, dict):
        key = decoded("key", key, set())
    if after is None:
        row = before or {}
        is_whole = envelope["source"].get("connector") != "postgresql" or headers.get(IDENTITY_HEADER) == b"full"
        unknown = (maybe_null(row) | (set() if is_whole else _fillers(row, columns))) - key_columns
        unknown |= _unchanged(row)
        return Rows(key, decoded("before", row, unknown), None, _in_order(unknown, row))

    after = after | {name: before[name] for name in _unchanged(after) if before and name in before}
    doubtful = maybe_null(after) - key_columns
    if before is not None:
        before = decoded("before", before, (maybe_null(before) - key_columns) | _unchanged(before))
    elif envelope["op"] == "u" or "__debezium.oldkey" in headers:
        doubtful |= {name for name in after if after[name] is None and _is_null_when_unchanged(columns[name])}
    unknown = doubtful | _unchanged(after)
    rows = Rows(key, before, decoded("after", after, unknown), _in_order(unknown, after))
    if before is None and envelope["op"] == "u":
        return rows._replace(maybe_changed=tuple(name for name in after if name in doubtful or after[name] is None))
    return rows


def _columns(schema: Json) -> Columns:
    try:
        return fields_by_name(fields_by_name(schema)["after"])
    except (KeyError, TypeError):
        advice = "set the connector's value.converter.schemas.enable to true, or save the source without decode"
        raise InvalidError([Fault("schema", f"is needed to decode the row; {advice}")]) from None


def _decoded(path: str, value: Json, column: JsonObject, limits: Limits) -> Json:
    try:
        return decode_value(value, column, limits)
    except (HooklineError, ArithmeticError, AttributeError, KeyError, TypeError, ValueError) as error:
        kind = column.get("name") or column.get("type")
        raise InvalidError([Fault(path, f"cannot be read as {kind!s:.100}: {error!s:.200}")]) from None


def _in_order(names: set[str], row: JsonObject) -> tuple[str, ...]:
    return tuple(name for name in row if name in names)


def _keeps_nulls(source: JsonObject, headers: Mapping[str, bytes]) -> bool:
    """Whether the converter writes NULL as null, and not as the column's default.

    Outside a snapshot, `source.snapshot` is itself a null with a default. In one, only the header can tell.
    """
    return source.get("snapshot", "false") is None or headers.get(KEEPS_NULLS_HEADER) == b"false"


def _may_stand_for_null(value: Json, column: JsonObject) -> bool:
    return bool(column.get("optional")) and value is not None and value == column.get("default")


def _unchanged(row: JsonObject) -> set[str]:
    return {name for name, value in row.items() if isinstance(value, str | list | dict) and value in _UNCHANGED}


def _is_null_when_unchanged(column: JsonObject) -> bool:
    """Most kinds of array have no placeholder for an unchanged value, and come as null instead."""
    items = column.get("items")
    return isinstance(items, dict) and ("name" in items or items.get("type") not in ("string", "int32", "int64"))


def _fillers(row: JsonObject, columns: Columns) -> set[str]:
    """The columns of a deleted row that PostgreSQL may not have logged.

    Without REPLICA IDENTITY FULL it logs one index's columns, none of them nullable, and Debezium fills the rest with
    nulls, defaults and zeros. So only a real value in a nullable column shows that the row is whole.
    """
    fillers = {name for name, value in row.items() if value == columns[name].get("default") or _is_zero(value)}
    return set() if any(columns[name].get("optional") for name in row.keys() - fillers) else fillers


def _is_zero(value: Json) -> bool:
    if isinstance(value, dict):  # a geometry's `wkb` only repeats its other members
        return all(_is_zero(member) for name, member in value.items() if name != "wkb")
    return not value or (isinstance(value, str) and _ZERO_TEXT.fullmatch(value) is not None)
