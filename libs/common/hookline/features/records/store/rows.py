"""A record as a row, and the statements that find rows by their key."""

import json
import re
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Select, case, select

from hookline.adapters.database.bulk import Bulk, Given, Values
from hookline.features.records.tables import records
from hookline.model.numbers import read_number
from hookline.model.records import Record
from hookline.model.slicing import PIECE_SIZE
from hookline.model.values import dump_json, load_json

Row = Sequence[Any]  # the columns of `records`, in their order
Address = tuple[str, str, str]  # tenant, entity and id
ADDRESS = ("tenant", "entity", "id")

# Quicker than `load_json`, for text known to be one compact value.
_decode = json.JSONDecoder(parse_float=read_number).raw_decode
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def is_storable(text: str) -> bool:
    return not _UNSTORABLE.search(text)


def to_row(tenant: str, record: Record) -> Values:
    data = dump_json(record.data)
    state = record.serial, record.version, record.published, record.created_at, record.updated_at
    return tenant, record.entity, record.id, *state, len(data), data


def from_row(row: Row) -> Record:
    _, entity, record_id, serial, version, published, created_at, updated_at, size, text = row
    data = load_json(text) if size > PIECE_SIZE else _decode(text)[0]
    return Record(record_id, entity, data, bool(published), version, created_at, updated_at, serial)


def size_of(row: Row) -> int:
    size: int = row[-2]
    return size


def at_addresses(given: Given, *columns: Any) -> Select[Any]:
    return select(*columns).select_from(given.rows).join(records, given.matches(records, *ADDRESS))


READ = Bulk(list(records.primary_key), lambda given: at_addresses(given, records))

MOST_SHARED_BYTES = 32 << 10
_DATA_IF_SMALL = case((records.c.size <= MOST_SHARED_BYTES, records.c.data))
# For a read that tenants share. A larger record comes without its data.
READ_IF_SMALL = Bulk(list(records.primary_key), lambda given: at_addresses(given, *records.c[:-1], _DATA_IF_SMALL))
