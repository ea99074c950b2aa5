"""Files events and subscriptions so that neither can miss the other.

Each side locks its key, writes its own row, and then reads the other's table. So whichever commits second sees the
first, and sends the message. The stream then takes its event under its own guard.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from sqlalchemy import select

from hookline.adapters.database.bulk import Bulk, delete_all, insert_all, upsert_all
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.subscriptions.fitting import oldest_for
from hookline.core.subscriptions.keys import Filed, first_place_at
from hookline.core.subscriptions.rows import EventKey, Subscriber, subscribers
from hookline.core.subscriptions.tables import event_key_locks, event_keys, subscriptions
from hookline.core.subscriptions.waking import wake, wake_first
from hookline.model.events import Event
from hookline.model.waiting import Subscription

_LOCK = Bulk(list(event_key_locks.c), lambda given: given.insert_into(event_key_locks).on_conflict_do_nothing())
_UNLOCK = delete_all(event_key_locks)
_FILE = insert_all(event_keys)
_SUBSCRIBE = upsert_all(subscriptions)
_UNSUBSCRIBE = delete_all(subscriptions)
_WITH_AN_EVENT = Bulk(
    list(subscriptions.c), lambda given: select(given.rows).where(oldest_for(given.rows).is_not(None))
)


@dataclass(slots=True)
class Meet(Write):
    """Files an event, or changes a stream's subscriptions. It is one class, so that all keys are locked in order."""

    turn = Turn.SUBSCRIPTION

    event: Event | None = None
    filed: Sequence[Filed] = ()
    added: Sequence[Subscriber] = ()
    dropped: Sequence[Subscriber] = ()

    def size(self) -> int:
        return 2_000 * len(self.filed) + sum(300 + len(each.passed) for each in (*self.added, *self.dropped))

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        connection = group.connection
        filed = [row for write in writes for row in write._event_keys(group.new_id())]
        added = [row for write in writes for row in write.added]
        keys = sorted({(row.tenant, row.key) for row in filed} | {(row.tenant, row.key) for row in added})
        await connection.bulk(_LOCK, keys)
        await connection.bulk(_UNSUBSCRIBE, sorted(row.identity for write in writes for row in write.dropped))
        await connection.bulk(_SUBSCRIBE, added)
        await wake(group, await _with_an_event(group, added))
        await connection.bulk(_FILE, await wake_first(group, filed))
        group.write_at_end(_UNLOCK, keys)
        return ()

    def _event_keys(self, dispatched: str) -> list[EventKey]:
        if (event := self.event) is None:
            return []
        assert event.id
        place = first_place_at(event.at) + dispatched
        return [EventKey(event.tenant, key, place, event.id, event.at, spellings) for key, spellings in self.filed]


def resubscribe(
    tenant: str, stream: str, priority: int, added: list[Subscription], dropped: list[Subscription]
) -> Meet:
    def rows(some: list[Subscription]) -> list[Subscriber]:
        return [row for each in some for row in subscribers(tenant, stream, each, priority)]

    return Meet(added=rows(added), dropped=rows(dropped))


async def _with_an_event(group: Group, added: list[Subscriber]) -> list[Subscriber]:
    """Those whose event is already filed: it may have come since the stream last looked."""
    return [Subscriber(*row) for row in await group.connection.bulk(_WITH_AN_EVENT, added)]
