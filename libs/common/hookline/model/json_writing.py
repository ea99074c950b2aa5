"""Writes large JSON a piece at a time. The libraries' C code keeps the GIL for as long as one call takes."""

import re
import secrets
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from hookline.model.slicing import PIECE_SIZE, give_way, is_sliced, weight

_MARK = secrets.token_hex(8)  # it never leaves this module, so no data holds it
_MARKED_FIELD = re.compile(f'"{_MARK}(\\w+)"')


def write_in_pieces(encode: Callable[[Any], str], value: Any, piece_size: int = PIECE_SIZE) -> str:
    """As `encode(value)`, which must give compact JSON. The value may hold structs."""
    return "".join(_pieces(encode, value, piece_size)) if is_sliced() else encode(value)


def _pieces(encode: Callable[[Any], str], value: Any, piece_size: int) -> Iterator[str]:
    give_way()
    if not isinstance(value, str | Struct | dict | list | tuple) or weight(value, piece_size) <= piece_size:
        yield encode(value)
    elif isinstance(value, str):
        yield '"'
        for start in range(0, len(value), piece_size):
            give_way()
            yield encode(value[start : start + piece_size])[1:-1]
        yield '"'
    elif isinstance(value, Struct):
        fields = asdict(value)
        marks = {name: _MARK + name for name, field in fields.items() if weight(field, piece_size) > piece_size}
        for index, part in enumerate(_MARKED_FIELD.split(encode(replace(value, **marks)))):
            yield from _pieces(encode, fields[part], piece_size) if index % 2 else (part,)
    else:
        yield "{" if isinstance(value, dict) else "["
        yield from _members(encode, value, piece_size)
        yield "}" if isinstance(value, dict) else "]"


def _members(encode: Callable[[Any], str], container: Any, piece_size: int) -> Iterator[str]:
    for index, (members, is_light) in enumerate(_groups(container, piece_size)):
        if index:
            yield ","
        if is_light:
            yield encode(members)[1:-1]
        elif isinstance(members, dict):
            [(key, member)] = members.items()
            yield encode({key: 0})[1:-2]
            yield from _pieces(encode, member, piece_size)
        else:
            yield from _pieces(encode, members[0], piece_size)


def _groups(container: Any, piece_size: int) -> Iterator[tuple[Any, bool]]:
    """A list or dict as smaller ones, each with whether it is light. One that is not has a single member."""
    build: Any = dict if isinstance(container, dict) else list
    rest = iter(container.items() if isinstance(container, dict) else container)
    held: list[Any] = []
    count = 1
    while held := held + list(islice(rest, max(count - len(held), 0))):
        give_way()
        size = weight(members := build(held[:count]), piece_size)
        if size > piece_size and len(members) > 1:
            count = len(members) // 2
            continue
        yield members, size <= piece_size
        held = held[count:]
        if size < piece_size // 2:
            count *= 2
