"""The keys that a record holds for its `unique` fields. They depend on the value alone, never on the schema.

Equality in criteria is not transitive: 7 equals "7" and "007", which differ. So a key has two parts. Values that may
be equal share the `digest`, by which a query finds them. They clash only if they share the `spelling` too.
"""

import hashlib
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from sqlalchemy import select, tuple_

from hookline.adapters.database.bulk import Bulk
from hookline.adapters.database.database import Connection
from hookline.features.records.store.rows import ADDRESS, Address
from hookline.features.records.tables import record_keys
from hookline.language.criteria import as_instant, as_number, equality_key, read
from hookline.model.records import Entity, Record
from hookline.model.values import Json, dump_json

OWN_ID = ()  # the path of the key by which `id: 7` finds the id "007"

_digest, _spelling = record_keys.c.digest, record_keys.c.spelling
_HELD = Bulk(
    [record_keys.c[name] for name in ADDRESS],
    lambda given: select(record_keys).select_from(given.rows).join(record_keys, given.matches(record_keys, *ADDRESS)),
)
_CLAIM = Bulk(
    list(record_keys.c),
    lambda given: given.insert_into(record_keys).on_conflict_do_nothing().returning(_digest, _spelling),
)
# These go by the digest alone, which has its tenant hashed into it.
_RELEASE = Bulk(
    [_digest, _spelling],
    lambda given: record_keys.delete().where(tuple_(_digest, _spelling).in_(select(given.rows))),
    across_tenants=True,
)
HOLDERS = Bulk(
    [_digest, _spelling],
    lambda given: (
        select(record_keys.c.id, _digest, _spelling)
        .select_from(given.rows)
        .join(record_keys, given.matches(record_keys, "digest", "spelling"))
    ),
    across_tenants=True,
)


class Key(NamedTuple):
    digest: str
    spelling: str


def path_of(unique_field: str) -> tuple[str, ...]:
    """Always into the data: a record's own id is unique anyway."""
    return tuple(unique_field.removeprefix("data.").split("."))


def digest_of(tenant: str, entity: str, path: tuple[str, ...], value: Json) -> str:
    return _hashed([tenant, entity, path, equality_key(value)])


def key_of(tenant: str, entity: str, path: tuple[str, ...], value: Json) -> Key:
    return Key(digest_of(tenant, entity, path, value), _spelling_of(value))


def keys_of(tenant: str, entity: Entity, record: Record) -> dict[Key, str]:
    """The record's keys, each with the name of its field."""
    keys = {}
    if as_number(record.id) is not None and (spelling := _spelling_of(record.id)):
        keys[Key(digest_of(tenant, entity.name, OWN_ID, record.id), spelling)] = "id"
    for field in entity.unique:
        path = path_of(field)
        if (value := read(record.data, path)) is not None:
            keys[key_of(tenant, entity.name, path, value)] = field
    return keys


def plain(number: Decimal | int) -> str:
    """With no exponent, and no sign or zero that could be left out."""
    text = f"{Decimal(number or 0):f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _spelling_of(value: Json) -> str:
    if not isinstance(value, str):
        return ""
    is_only_one = as_instant(value) is None if (number := as_number(value)) is None else value == plain(number)
    return "" if is_only_one else _hashed(value)


def _hashed(value: Json) -> str:
    return hashlib.blake2b(dump_json(value).encode(), digest_size=16).hexdigest()


async def held_by(connection: Connection, addresses: list[Address]) -> dict[Key, Address]:
    rows = await connection.bulk(_HELD, addresses)
    return {Key(digest, spelling): (tenant, entity, id_) for tenant, entity, id_, digest, spelling in rows}


async def claim(connection: Connection, wanted: dict[Key, Address]) -> set[Key]:
    """Returns the keys that were already held. Call it before `release`, so that two transactions cannot deadlock."""
    won = await connection.bulk(_CLAIM, [(*wanted[key], *key) for key in sorted(wanted)])
    return set() if len(won) == len(wanted) else wanted.keys() - {Key(*row) for row in won}


async def release(connection: Connection, keys: Iterable[Key]) -> None:
    await connection.bulk(_RELEASE, list(keys))
