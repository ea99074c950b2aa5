"""Finds the value that a field's name refers to, in a record or in plain data."""

import re
from typing import NamedTuple

from hookline.model.values import Json

_TIMESTAMPS = frozenset({"created_at", "updated_at"})
_OWN_FIELDS = _TIMESTAMPS | {"id", "published"}
_INDEX = re.compile(r"0|[1-9][0-9]{0,8}")


class Location(NamedTuple):
    path: tuple[str, ...]
    own: bool
    """The path is one of the record's own fields, and does not lead into its data."""
    is_date: bool


def locate(field: str, is_record: bool, date_fields: frozenset[str] = frozenset()) -> Location:
    """`date_fields` are dotted paths into the data."""
    if is_record:
        if field in _OWN_FIELDS:
            return Location((field,), True, field in _TIMESTAMPS)
        field = field.removeprefix("data.")
    return Location(tuple(field.split(".")), False, field in date_fields)


def read(value: Json, path: tuple[str, ...]) -> Json:
    """The value at a path, or null if there is none. In a list, a step is an index from 0."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and _INDEX.fullmatch(step) and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value
