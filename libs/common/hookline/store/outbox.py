"""The only way out, and the only timer: a message is a row until the bus has it.

A row that is to leave at once is written already claimed, by the process that commits it. When a claim lapses, or a
timer is due, the sweeper claims the row. A row is deleted by its id and its claim, so a timer set anew survives.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from sqlalchemy import delete, func, select, tuple_, update

from hookline.model.codec import encode
from hookline.model.messages import ElementRange, Wake, topic_of
from hookline.model.topics import Topic
from hookline.store.bulk import Bulk, insert_all, upsert_all
from hookline.store.database import Database
from hookline.store.tables import outbox
from hookline.store.writes import Group, OutboxRow, Turn, Write

CLAIM_MS = 10_000

_INSERT = insert_all(outbox)
_PUT = upsert_all(outbox)
_DELETE = Bulk([outbox.c.id], lambda given: delete(outbox).where(outbox.c.id.in_(select(given.rows))))
_DELETE_CLAIMED = Bulk(
    [outbox.c.id, outbox.c.due_at],
    lambda given: delete(outbox).where(tuple_(outbox.c.id, outbox.c.due_at).in_(select(given.rows))),
)


@dataclass(slots=True)
class Send(Write):
    turn = Turn.OUTBOX

    topic: Topic
    body: str
    key: str | None = None

    @classmethod
    def of(cls, message: Wake | ElementRange) -> Self:
        # A range is much work in one message; a key of its own keeps it from sharing a partition with the next.
        key = f"{message.loop}/{message.start}" if isinstance(message, ElementRange) else None
        return cls(topic_of(message), encode(message), key)

    def size(self) -> int:
        return 100 + len(self.body)

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        due_at = group.now_ms + CLAIM_MS
        rows = [OutboxRow(group.new_id(), due_at, write.topic.value, write.key, write.body) for write in writes]
        await group.connection.bulk(_INSERT, rows)
        group.to_send += rows
        return ()


@dataclass(slots=True)
class SetTimer(Write):
    """Wake a stream at that time, in place of its earlier timer; never, with None. Goes with an append's guard."""

    turn = Turn.OUTBOX

    wake: Wake
    at: int | None

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        await group.connection.bulk(_DELETE, [(write.wake.stream,) for write in writes if write.at is None])
        rows = [
            OutboxRow(write.wake.stream, write.at, topic_of(write.wake).value, None, encode(write.wake))
            for write in writes
            if write.at is not None
        ]
        await group.connection.bulk(_PUT, rows)
        return ()


async def next_due_at(database: Database) -> int | None:
    [[due_at]] = await database.run(select(func.min(outbox.c.due_at)))
    return due_at if due_at is None else int(due_at)


async def claim_due(database: Database, now_ms: int, limit: int) -> list[OutboxRow]:
    due = select(outbox.c.id).where(outbox.c.due_at <= now_ms).order_by(outbox.c.due_at).limit(limit)
    locked = due.with_for_update(skip_locked=True).cte("due").prefix_with("MATERIALIZED")
    claim = update(outbox).where(outbox.c.id.in_(select(locked))).values(due_at=now_ms + CLAIM_MS).returning(outbox)
    async with database.transaction() as connection:
        return sorted(OutboxRow(*row) for row in await connection.run(claim))


async def delete_sent(database: Database, claims: Sequence[tuple[str, int]]) -> None:
    async with database.transaction() as connection:
        await connection.bulk(_DELETE_CLAIMED, claims)
