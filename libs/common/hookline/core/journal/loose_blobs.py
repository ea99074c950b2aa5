"""Blobs that no name points to, each with the time when it may be swept."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from sqlalchemy import delete, select

from hookline.adapters.database.bulk import Bulk, insert_all
from hookline.adapters.database.database import Connection
from hookline.core.journal.tables import loose_blobs
from hookline.core.journal.writes import Group, Turn, Write
from hookline.model.times import DAY_MS

TIME_TO_NAME_MS = DAY_MS  # for a new blob to be written and named
TIME_TO_READ_MS = 3_600_000  # for whoever found a blob just before it lost its name

_add = insert_all(loose_blobs)
# Returns those that were still there to keep.
KEEP = Bulk(
    [loose_blobs.c.key],
    lambda given: delete(loose_blobs).where(loose_blobs.c.key.in_(select(given.rows))).returning(loose_blobs.c.key),
)


@dataclass(slots=True)
class ExpectBlob(Write):
    """Committed before the blob is written, so that the sweeper finds it if its name never commits."""

    turn = Turn.UNGUARDED

    key: str

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        await group.connection.bulk(_add, [(write.key, group.now_ms + TIME_TO_NAME_MS) for write in writes])
        return ()


@dataclass(slots=True)
class KeepBlob(Write):
    """Commits with the row that points to the blob."""

    turn = Turn.UNGUARDED

    key: str

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        await group.connection.bulk(KEEP, [(write.key,) for write in writes])
        return ()


async def release(connection: Connection, keys: Iterable[str], now_ms: int) -> None:
    """In the transaction that takes their names away."""
    await connection.bulk(_add, [(key, now_ms + TIME_TO_READ_MS) for key in keys])
