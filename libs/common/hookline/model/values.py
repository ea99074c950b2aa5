"""JSON values, kept as they came: large integers, key order, NUL and lone surrogates."""

import json
from typing import Any, TypeAlias

# A recursive alias would make every msgspec and pydantic model walk payloads that it only carries.
Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Json]

MASK = "***"

_encoder = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False)


def dump_json(value: Json) -> str:
    """Compact ASCII, which any database column and any socket takes unchanged."""
    return _encoder.encode(value)


def same_json(one: Json, other: Json) -> bool:
    """Equality that, unlike Python's, tells `true` from 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same_json(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_json, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
