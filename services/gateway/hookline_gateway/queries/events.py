"""Lists the events that have been dispatched."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from sqlalchemy import exists, select, tuple_

from hookline.adapters.database.database import Database
from hookline.core.journal.tables import events
from hookline.core.streams.tables import unused_failures

READ_AT_ONCE = 50  # each may have 256 KiB, which is read before any memory is admitted for it


class EventRow(NamedTuple):
    at: int
    id: str
    body: str  # a Dispatched, packed


class EventPlace(NamedTuple):
    at: int
    id: str


async def events_after(database: Database, tenant: str, after: EventPlace, until_ms: int, limit: int) -> list[EventRow]:
    """Oldest first."""
    query = select(events.c.at, events.c.id, events.c.body).where(events.c.at.between(after.at, until_ms))
    query = query.where((events.c.at > after.at) | (events.c.id > after.id)).order_by(events.c.at, events.c.id)
    return [EventRow(*row) for row in await database.run(query.limit(limit), tenant)]


async def has_more_events_than(database: Database, tenant: str, since_ms: int, until_ms: int, count: int) -> bool:
    query = select(events.c.at).where(events.c.at.between(since_ms, until_ms)).order_by(events.c.at)
    return bool(await database.run(query.offset(count).limit(1), tenant))


async def events_before(
    database: Database,
    tenant: str,
    before: tuple[int, str] | None,
    limit: int,
    since_ms: int | None = None,
    *,
    hide_unused_failures: bool = False,
) -> list[EventRow]:
    """Newest first."""
    query = select(events.c.at, events.c.id, events.c.body).order_by(events.c.at.desc(), events.c.id.desc())
    if since_ms is not None:
        query = query.where(events.c.at >= since_ms)
    if hide_unused_failures:
        query = query.where(~exists().where(unused_failures.c.event == events.c.id))
    if before:
        query = query.where(tuple_(events.c.at, events.c.id) < before)
    return [EventRow(*row) for row in await database.search(query.limit(limit), tenant)]


async def each_event_before(
    database: Database, tenant: str, before: tuple[int, str] | None, since_ms: int | None, *, hide_unused_failures: bool
) -> AsyncIterator[EventRow]:
    """Newest first."""
    while True:
        rows = await events_before(
            database, tenant, before, READ_AT_ONCE, since_ms, hide_unused_failures=hide_unused_failures
        )
        for row in rows:
            yield row
        if len(rows) < READ_AT_ONCE:
            return
        before = rows[-1].at, rows[-1].id
