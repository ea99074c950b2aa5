"""The outbox: every message that a transition sends, and every timer, is a row here until the bus has it.

A process claims a row before it sends it, by moving `due_at` a few seconds ahead. If the process dies, the row falls
due again and the sweeper claims it, as it does a timer that is due. A message that is to leave at once is written
already claimed, by the process that commits it.

A sent row is deleted by its id and its `due_at`, so that a timer which was set again meanwhile survives. That needs a
timer's time never to equal a claim's. So a claim ends on an odd millisecond, and a timer is due on an even one.
Different releases share this table during an upgrade, so the rule is part of the stored form.

Rows that must keep their order have the id `{key}:{place}`. One is never sent without those before it.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import BigInteger, ColumnElement, Delete, delete, func, literal, select, tuple_, update

from hookline.adapters.database.bulk import Bulk, Given, Values, insert_all, upsert_all
from hookline.adapters.database.database import Database
from hookline.adapters.database.lookups import Among
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.journal.tables import outbox
from hookline.core.journal.writes import Group, OutboxRow, Turn, Write
from hookline.model.codec import encode
from hookline.model.messages import ElementRange, Message, topic_of
from hookline.model.topics import Topic

CLAIM_MS = 10_000
MOST_IN_ORDER = 2_000
_NEVER = 2**63 - 1

# A message names its tenant right after its type, and a reference to a large one starts with its tenant's folder.
_TENANT = re.compile(r'(?:@|{"message":"\w+","tenant":")([^"/]*)')


def tenant_of(body: str) -> str | None:
    return named[1] if (named := _TENANT.match(body)) else None


def claimed_until(now_ms: int) -> int:
    """The `due_at` of a row that is claimed now. It is odd, so it never equals a timer's."""
    return (now_ms + CLAIM_MS) | 1


def _timer_due_at(at_ms: int) -> int:
    """The `due_at` of a timer: the next even millisecond, so it never equals a claim's."""
    return at_ms + at_ms % 2


# Also true of some rows that wait behind an earlier one of their key, but never of a timer.
IS_CLAIMED = outbox.c.due_at % 2 == 1


def _of_key(given: Given) -> ColumnElement[Any]:
    return (outbox.c.id > given.c.key.concat(":")) & (outbox.c.id < given.c.key.concat(";"))


def _delete_claimed(given: Given) -> Delete:
    # `+ 0` keeps the planner off the index on `due_at`, in which all the rows of one commit have the same key.
    is_claimed = given.finds(outbox, "id") & (outbox.c.due_at + 0 == given.c.due_at)
    claimed = select(outbox.c.id).select_from(given.rows).join(outbox, is_claimed).correlate(None)
    return delete(outbox).where(Among(outbox.c.id, claimed.with_for_update(of=outbox, skip_locked=True)))


SENT_COLUMNS = [outbox.c[name] for name in OutboxRow._fields]
_INSERT = Bulk(SENT_COLUMNS, lambda given: given.insert_into(outbox))
_INSERT_WITH_TENANT = insert_all(outbox)
_PUT = upsert_all(outbox)
_DELETE = Bulk([outbox.c.id], lambda given: given.delete_by(outbox.c.id), across_tenants=True)
_DELETE_CLAIMED = Bulk([outbox.c.id, outbox.c.due_at], _delete_claimed, across_tenants=True)
_LAST_OF_KEY = Bulk(
    [outbox.c.key],
    lambda given: select(given.c.key, select(func.max(outbox.c.id)).where(_of_key(given)).scalar_subquery()),
    across_tenants=True,
)
_FIRST_OF_KEYS = Bulk(
    [outbox.c.key],
    # `+ ""` keeps the planner from walking the whole index on `id`, every timer included.
    lambda given: (
        select(*SENT_COLUMNS).join(given.rows, _of_key(given)).order_by(outbox.c.id + "").limit(MOST_IN_ORDER)
    ),
    across_tenants=True,
)


@dataclass(slots=True)
class Send(Write):
    turn = Turn.OUTBOX
    needs_answers = False

    topic: Topic
    body: str
    key: str | None = None

    @classmethod
    def of(cls, message: Message) -> Self:
        """For a message that is known to be small enough for the bus."""
        # A range is much work in one message, so each gets its own key, which spreads them over the partitions.
        key = f"{message.loop}/{message.start}" if isinstance(message, ElementRange) else None
        return cls(topic_of(message), encode(message), key)

    def size(self) -> int:
        return 100 + len(self.body)

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        due_at = claimed_until(group.now_ms)
        rows = [OutboxRow(group.new_id(), due_at, write.topic.value, write.key, write.body) for write in writes]
        group.write_at_end(_INSERT, rows)
        group.to_send += rows
        return ()


@dataclass(slots=True)
class SendInOrder(Send):
    """Sends after the earlier messages of the same `key`.

    Commit it with a write that locks what `key` stands for, so that no two of one key are written at once.
    """

    needs_answers = True

    tenant: str | None = None

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        last_ids = dict(map(tuple, await group.connection.bulk(_LAST_OF_KEY, [(write.key,) for write in writes])))
        rows = []
        for write in writes:
            last = last_ids[write.key]
            place = int(last.rpartition(":")[2]) + 1 if last else group.now_ms * 1000
            # If an earlier one of its key has not left yet, it is left for the sweeper, which sends them in order.
            due_at = group.now_ms if last else claimed_until(group.now_ms)
            rows.append(OutboxRow(f"{write.key}:{place:020}", due_at, write.topic.value, write.key, write.body))
            last_ids[write.key] = rows[-1].id
        owned = [(*row, write.tenant) for row, write in zip(rows, writes, strict=True)]
        await group.connection.bulk(_INSERT_WITH_TENANT, owned)
        group.to_send += [row for row in rows if row.due_at > group.now_ms]
        return ()


@dataclass(slots=True)
class SetTimer(Write):
    """Send the message at time `at`, replacing any timer of the same id. With `at` None, only remove that timer.

    Commit it with a write that guards the stream or loop whose id it has.
    """

    turn = Turn.OUTBOX
    needs_answers = False

    id: str
    message: Message
    at: int | None

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        rows = {write.id: write._row(write.at) for write in writes if write.at is not None}
        group.write_at_end(_DELETE, [(write.id,) for write in writes if write.id not in rows])
        group.write_at_end(_PUT, [rows[timer] for timer in sorted(rows)])  # a permit's timer has no guard
        return ()

    def _row(self, at: int) -> Values:
        message = self.message
        return self.id, _timer_due_at(at), topic_of(message).value, None, encode(message), message.tenant


async def next_due_at(database: Database, since_ms: int = 0, until_ms: int = _NEVER) -> int | None:
    """Sent rows lie on both sides of the present until they are vacuumed, so a frequent look needs both bounds."""
    query = select(func.min(outbox.c.due_at)).where(outbox.c.due_at.between(since_ms, until_ms))
    [[due_at]] = await database.run(query, ALL_TENANTS)
    return due_at if due_at is None else int(due_at)


async def claim_due(
    database: Database, now_ms: int, limit: int, tenant: str | None = None, since_ms: int = 0
) -> list[OutboxRow]:
    """Claim the oldest rows that are due, of one tenant or of all, and return them in the order to send them."""
    due = select(outbox.c.id).where(outbox.c.due_at.between(since_ms, now_ms)).order_by(outbox.c.due_at)
    if tenant is not None:
        # As a range, or the planner may walk the index on `due_at`, through every other tenant's backlog.
        place = outbox.c.tenant, outbox.c.due_at
        first, last = (tuple_(literal(tenant), literal(at, BigInteger)) for at in (since_ms, now_ms))
        due = select(outbox.c.id).where(tuple_(*place) >= first, tuple_(*place) <= last)
        due = due.where(outbox.c.tenant.is_not(None)).order_by(*place)
    locked = due.limit(limit).with_for_update(skip_locked=True).correlate(None)
    claim = update(outbox).where(Among(outbox.c.id, locked)).values(due_at=claimed_until(now_ms))
    async with database.transaction() as connection:
        claimed = [OutboxRow(*row) for row in await connection.run(claim.returning(*SENT_COLUMNS), ALL_TENANTS)]
        keys = {(row.key,) for row in claimed if ":" in row.id}
        in_order = [OutboxRow(*row) for row in await connection.bulk(_FIRST_OF_KEYS, list(keys))]
    return sorted(row for row in claimed if ":" not in row.id) + in_order


async def hasten_element_timers(database: Database, batch: str, now_ms: int) -> None:
    """Make the timers of a batch's elements due now. Locked rows are skipped, as waiting for them could deadlock."""
    of_elements = (outbox.c.id > f"{batch}/") & (outbox.c.id < f"{batch}0") & (outbox.c.due_at > now_ms)
    locked = select(outbox.c.id).where(of_elements).with_for_update(skip_locked=True).correlate(None)
    hasten = update(outbox).where(Among(outbox.c.id, locked)).values(due_at=_timer_due_at(now_ms - 1))
    await database.run(hasten, ALL_TENANTS)


async def delete_sent(database: Database, claims: Sequence[tuple[str, int]]) -> None:
    """Locked rows are skipped, as waiting for them could deadlock. One that then stays is only sent again."""
    async with database.transaction() as connection:
        await connection.bulk(_DELETE_CLAIMED, claims)
