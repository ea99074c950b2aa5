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
