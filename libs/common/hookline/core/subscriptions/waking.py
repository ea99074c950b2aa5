"""Wakes an event's subscribers, a page at a time.

The dispatch wakes the first few. Each further page is a message, which queues in its tenant's lane behind the batches
that the last page woke. So an event with any number of subscribers takes turns with the other tenants' work.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import BigInteger, Column, ColumnElement, func, literal_column, select, true, update

from hookline.adapters.database.bulk import Bulk, Given
from hookline.adapters.database.columns import Key
from hookline.adapters.database.lookups import looked_up
from hookline.core.journal.outbox import Send
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.subscriptions.fitting import counts_for
from hookline.core.subscriptions.rows import EventKey, Subscriber
from hookline.core.subscriptions.tables import event_keys, subscriptions
from hookline.model.messages import WakesDue

FIRST_PAGE = 4
PAGE = 200

_AFTER_ALL_STREAMS = "g"
_IDENTITY = list(subscriptions.primary_key)
_EVENT_KEY = list(event_keys.primary_key)


def _is_left(given: Given) -> ColumnElement[bool]:
    return subscriptions.c.stream > given.c.woken_to


def _page_ends(size: int) -> Bulk:
    """For each event's key, the last stream of its next page. Null if the page is not full."""

    def build(given: Given) -> Any:
        streams = select(subscriptions.c.stream).where(given.matches(subscriptions, "tenant", "key"), _is_left(given))
        streams = streams.order_by(subscriptions.c.stream)
        last = streams.offset(literal_column(str(size - 1))).limit(literal_column("1")).correlate(given.rows)
        return select(given.c.key, given.c.place, last.scalar_subquery())

    return Bulk(list(event_keys.c), build)


def _asleep_in_page(given: Given) -> Any:
    is_asleep = func.coalesce(subscriptions.c.look_at > given.c.now, true())
    query = select(subscriptions).select_from(given.rows).where(given.finds(subscriptions, "tenant", "key"))
    query = query.where(_is_left(given), subscriptions.c.stream <= given.c.last, is_asleep)
    return query.where(counts_for(given.rows, subscriptions))


def _lock_free(given: Given) -> Any:
    """A locked row is skipped, as waiting for it could deadlock. Its stream is running, and gets its message anyway."""
    own = select(*_IDENTITY).join(given.rows, looked_up(_IDENTITY, given.rows))
    return own.with_for_update(of=subscriptions, skip_locked=True)


def _mark_woken(given: Given) -> Any:
    return update(subscriptions).where(looked_up(_IDENTITY, given.rows)).values(look_at=given.c.look_at)


def _lock_event_keys(given: Given) -> Any:
    query = select(event_keys).join(given.rows, given.finds(event_keys, "tenant", "key", "place"))
    return query.order_by(*given.c).with_for_update(of=event_keys)


def _move_on(given: Given) -> Any:
    own = given.finds(event_keys, "tenant", "key", "place")
    return update(event_keys).where(own).values(woken_to=given.c.woken_to)


_FIRST_PAGE_ENDS = _page_ends(FIRST_PAGE)
_PAGE_ENDS = _page_ends(PAGE)
_ASLEEP = Bulk([*event_keys.c, Column("last", Key), Column("now", BigInteger)], _asleep_in_page)
_LOCK_FREE = Bulk(_IDENTITY, _lock_free)
_MARK_WOKEN = Bulk([*_IDENTITY, subscriptions.c.look_at], _mark_woken)
_LOCK = Bulk(_EVENT_KEY, _lock_event_keys)
_MOVE_ON = Bulk([*_EVENT_KEY, event_keys.c.woken_to], _move_on)


async def wake(group: Group, woken: Iterable[Subscriber]) -> None:
    woken = sorted(set(woken), key=lambda each: each.identity)
    free = await group.connection.bulk(_LOCK_FREE, list(dict.fromkeys(each.identity for each in woken)))
    group.write_at_end(_MARK_WOKEN, [(*identity, group.now_ms) for identity in free])
    group.consequences += map(Send.of, dict.fromkeys(each.message for each in woken))


async def wake_first(group: Group, filed: list[EventKey]) -> list[EventKey]:
    """Returns the rows as they are to be stored."""
    return await _wake_pages(group, [row._replace(woken_to="") for row in filed], _FIRST_PAGE_ENDS)


async def _wake_pages(group: Group, rows: list[EventKey], page_ends: Bulk) -> list[EventKey]:
    ends = {(key, place): last for key, place, last in await group.connection.bulk(page_ends, rows)}
    pages = [(*row, ends[row.key, row.place] or _AFTER_ALL_STREAMS, group.now_ms) for row in rows]
    await wake(group, (Subscriber(*row) for row in await group.connection.bulk(_ASLEEP, pages)))
    moved = [row._replace(woken_to=ends[row.key, row.place]) for row in rows]
    group.consequences += [Send.of(row.message) for row in moved if row.woken_to]
    return moved


@dataclass(slots=True)
class WakeNextPage(Write):
    turn = Turn.SUBSCRIPTION

    due: WakesDue

    def guard(self) -> Hashable:
        return self.due

    def size(self) -> int:
        return 1_000 * PAGE

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        keys = [(write.due.tenant, write.due.key, write.due.place) for write in writes]
        rows = [EventKey(*row) for row in await group.connection.bulk(_LOCK, keys)]
        moved = await _wake_pages(group, [row for row in rows if row.woken_to], _PAGE_ENDS)
        await group.connection.bulk(_MOVE_ON, [(row.tenant, row.key, row.place, row.woken_to) for row in moved])
        return ()
