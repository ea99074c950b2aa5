"""The only way out, and the only timer: a message is a row until the bus has it.

A row that is to leave at once is written already claimed, by the process that commits it. When a claim lapses, or a
timer is due, the sweeper claims the row. A row is deleted by its id and its claim, so a timer set anew survives.

Rows that must keep their order have the id `{key}:{place}`. One never leaves without those before it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import ColumnElement, delete, func, select, tuple_, update

from hookline.adapters.database.bulk import Bulk, Given, insert_all, upsert_all
from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.journal.tables import outbox
from hookline.core.journal.writes import Group, OutboxRow, Turn, Write
from hookline.model.codec import encode
from hookline.model.messages import ElementRange, Message, topic_of
from hookline.model.topics import Topic

CLAIM_MS = 10_000
MOST_IN_ORDER = 2_000


def _claimed_until(now_ms: int) -> int:
    """Odd, as a timer's time is even: no timer can be taken for the claim that it replaced."""
    return (now_ms + CLAIM_MS) | 1


def _of_key(given: Given) -> ColumnElement[Any]:
    return (outbox.c.id > given.c.key.concat(":")) & (outbox.c.id < given.c.key.concat(";"))


_NEXT_DUE_AT = select(func.min(outbox.c.due_at))
_INSERT = insert_all(outbox)
_PUT = upsert_all(outbox)
_DELETE = Bulk([outbox.c.id], lambda given: delete(outbox).where(outbox.c.id.in_(select(given.rows))))
_DELETE_CLAIMED = Bulk(
    [outbox.c.id, outbox.c.due_at],
    # The sum keeps the planner off the index of times, where all the rows of one commit have the same key.
    lambda given: delete(outbox).where(tuple_(outbox.c.id, outbox.c.due_at + 0).in_(select(given.rows))),
)
_LAST_OF_KEY = Bulk(
    [outbox.c.key],
    lambda given: select(given.c.key, select(func.max(outbox.c.id)).where(_of_key(given)).scalar_subquery()),
)
_FIRST_OF_KEYS = Bulk(
    [outbox.c.key],
    # Ordered by the plain id, it would walk the whole index, every timer included.
    lambda given: select(outbox).join(given.rows, _of_key(given)).order_by(outbox.c.id + "").limit(MOST_IN_ORDER),
)


@dataclass(slots=True)
class Send(Write):
    turn = Turn.OUTBOX

    topic: Topic
    body: str
    key: str | None = None

    @classmethod
    def of(cls, message: Message) -> Self:
        """For a message that is known to be small."""
        # A range is much work in one message; a key of its own keeps it from sharing a partition with the next.
        key = f"{message.loop}/{message.start}" if isinstance(message, ElementRange) else None
        return cls(topic_of(message), encode(message), key)

    def size(self) -> int:
        return 100 + len(self.body)

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        due_at = _claimed_until(group.now_ms)
        rows = [OutboxRow(group.new_id(), due_at, write.topic.value, write.key, write.body) for write in writes]
        group.write_at_end(_INSERT, rows)
        group.to_send += rows
        return ()


class SendInOrder(Send):
    """Goes with a write that locks what `key` stands for, so that no two of one key are written at once."""

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        last_ids = dict(map(tuple, await group.connection.bulk(_LAST_OF_KEY, [(write.key,) for write in writes])))
        rows = []
        for write in writes:
            last = last_ids[write.key]
            place = int(last.rpartition(":")[2]) + 1 if last else group.now_ms * 1000
            # One that stands behind another is left to the sweeper.
            due_at = group.now_ms if last else _claimed_until(group.now_ms)
            rows.append(OutboxRow(f"{write.key}:{place:020}", due_at, write.topic.value, write.key, write.body))
            last_ids[write.key] = rows[-1].id
        await group.connection.bulk(_INSERT, rows)
        group.to_send += [row for row in rows if row.due_at > group.now_ms]
        return ()


@dataclass(slots=True)
class SetTimer(Write):
    """Send the message at that time, in place of the earlier timer of that id; never, with None.

    Goes with a write that guards the thing whose id it has.
    """

    turn = Turn.OUTBOX

    id: str
    message: Message
    at: int | None

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        await group.connection.bulk(_DELETE, [(write.id,) for write in writes if write.at is None])
        rows = [
            OutboxRow(write.id, write.at + write.at % 2, topic_of(write.message).value, None, encode(write.message))
            for write in writes
            if write.at is not None
        ]
        await group.connection.bulk(_PUT, rows)
        return ()


async def next_due_at(database: Database) -> int | None:
    [[due_at]] = await database.run(_NEXT_DUE_AT, ALL_TENANTS)
    return due_at if due_at is None else int(due_at)


async def claim_due(database: Database, now_ms: int, limit: int) -> list[OutboxRow]:
    """In the order to send them."""
    due = select(outbox.c.id).where(outbox.c.due_at <= now_ms).order_by(outbox.c.due_at).limit(limit)
    locked = due.with_for_update(skip_locked=True).cte("due").prefix_with("MATERIALIZED")
    claim = (
        update(outbox).where(outbox.c.id.in_(select(locked))).values(due_at=_claimed_until(now_ms)).returning(outbox)
    )
    async with database.transaction() as connection:
        claimed = [OutboxRow(*row) for row in await connection.run(claim, ALL_TENANTS)]
        keys = {(row.key,) for row in claimed if ":" in row.id}
        in_order = [OutboxRow(*row) for row in await connection.bulk(_FIRST_OF_KEYS, list(keys))]
    return sorted(row for row in claimed if ":" not in row.id) + in_order


async def hasten_element_timers(database: Database, batch: str, now_ms: int) -> None:
    """A row that is locked is being set or sent, and waiting for it could deadlock."""
    of_elements = (outbox.c.id > f"{batch}/") & (outbox.c.id < f"{batch}0") & (outbox.c.due_at > now_ms)
    locked = select(outbox.c.id).where(of_elements).with_for_update(skip_locked=True).correlate(None)
    hasten = update(outbox).where(outbox.c.id.in_(locked)).values(due_at=now_ms - now_ms % 2)
    async with database.transaction() as connection:
        await connection.run(hasten, ALL_TENANTS)


async def delete_sent(database: Database, claims: Sequence[tuple[str, int]]) -> None:
    async with database.transaction() as connection:
        await connection.bulk(_DELETE_CLAIMED, claims)
