"""Finds the events that have arrived for a subscription."""

import asyncio
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import select

from hookline.adapters.blobs.payloads import Payloads
from hookline.adapters.database.bulk import Bulk
from hookline.adapters.database.coalescer import Coalescer
from hookline.adapters.database.compression import expand
from hookline.adapters.database.database import Database
from hookline.core.journal.tables import events
from hookline.core.subscriptions.fitting import oldest_for
from hookline.core.subscriptions.keys import accepted_at
from hookline.core.subscriptions.rows import Subscriber, subscribers
from hookline.core.subscriptions.tables import subscriptions
from hookline.model.codec import decode_dispatched
from hookline.model.events import Event
from hookline.model.waiting import Subscription
from hookline.sharing.heavy import run_sized

_OLDEST = Bulk(list(subscriptions.c), lambda given: select(given.rows, oldest_for(given.rows)))
_BODIES = Bulk(
    list(events.primary_key),
    lambda given: select(events.c.tenant, events.c.id, events.c.body).join(
        given.rows, given.matches(events, "tenant", "id")
    ),
)


class Arrival(NamedTuple):
    place: str
    event_id: str
    event_type: str  # as the subscription names it

    @property
    def accepted_at(self) -> int:
        return accepted_at(self.place)


class Arrivals:
    """The batches that one event wakes ask the same, so they share their queries and the answers."""

    def __init__(self, database: Database, payloads: Payloads) -> None:
        self._database = database
        self._payloads = payloads
        self._oldest = Coalescer(self._fetch_oldest)
        self._bodies = Coalescer(self._fetch_bodies)

    async def oldest(self, tenant: str, wanted: Iterable[Subscription]) -> Arrival | None:
        asked = [pair for each in wanted for pair in zip(subscribers(tenant, "", each), each.types, strict=True)]
        answers = await asyncio.gather(*(self._oldest.get(subscriber) for subscriber, _ in asked))
        found = (Arrival(*answer, name) for answer, (_, name) in zip(answers, asked, strict=True) if answer)
        return min(found, default=None)

    async def event(self, tenant: str, event_id: str) -> Event | None:
        if (body := await self._bodies.get((tenant, event_id))) is None:
            return None
        text = await self._payloads.unpack(body)
        return (await run_sized(len(text), decode_dispatched, text)).event

    async def _fetch_oldest(self, asked: list[Subscriber]) -> dict[Subscriber, tuple[str, str]]:
        rows = await self._database.bulk(_OLDEST, asked)
        return {Subscriber(*row): tuple(found.split()) for *row, found in rows if found}

    async def _fetch_bodies(self, keys: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
        return {(tenant, event): expand(body) for tenant, event, body in await self._database.bulk(_BODIES, keys)}
