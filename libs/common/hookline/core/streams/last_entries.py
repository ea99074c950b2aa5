"""Reads the last entry of many streams.

A row holds a whole commit, of any size, so rows are read a few MB at a time.
"""

from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, select

from hookline.adapters.database.bulk import Bulk
from hookline.adapters.database.compression import expand
from hookline.adapters.database.database import Database
from hookline.core.streams.tables import entries

MOST_FETCHED_BYTES = 4 << 20

_READ = Bulk(
    list(entries.primary_key),
    lambda given: select(entries.c.stream, entries.c.body).join(
        given.rows, given.matches(entries, "tenant", "stream", "seq")
    ),
)


class LastRow(NamedTuple):
    stream: str
    seq: int
    stored_bytes: int


class LastEntry(NamedTuple):
    stream: str
    packed: str
    row_bytes: int  # after decompression


def last_row_columns(stream: ColumnElement[str], head: ColumnElement[int]) -> tuple[ColumnElement[Any], ...]:
    """The columns to select for a `LastRow`."""
    size = select(func.length(entries.c.body)).where(entries.c.stream == stream, entries.c.seq == head)
    return stream, head, func.coalesce(size.scalar_subquery(), 0)


async def last_entries(database: Database, tenant: str, rows: Iterable[LastRow]) -> AsyncIterator[LastEntry]:
    """In the order given. A stream that has been deleted meanwhile is left out."""
    for piece in _pieces(rows):
        bodies = dict(map(tuple, await database.bulk(_READ, [(tenant, row.stream, row.seq) for row in piece])))
        for row in piece:
            if row.stream in bodies:
                text = expand(bodies[row.stream])
                yield LastEntry(row.stream, text.rpartition("\n")[2], len(text))


def _pieces(rows: Iterable[LastRow]) -> Iterator[list[LastRow]]:
    piece: list[LastRow] = []
    size = 0
    for row in rows:
        piece.append(row)
        size += row.stored_bytes
        if size >= MOST_FETCHED_BYTES:
            yield piece
            piece, size = [], 0
    if piece:
        yield piece
