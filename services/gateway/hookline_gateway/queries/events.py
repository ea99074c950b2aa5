"""Lists the events that have been dispatched."""

from typing import NamedTuple

from sqlalchemy import select, tuple_

from hookline.adapters.database.database import Database
from hookline.core.journal.tables import events


class EventRow(NamedTuple):
    at: int
    id: str
    body: str  # a Dispatched, packed


async def events_before(
    database: Database, tenant: str, before: tuple[int, str] | None, limit: int, since_ms: int | None = None
) -> list[EventRow]:
    """Newest first."""
    query = select(events.c.at, events.c.id, events.c.body).order_by(events.c.at.desc(), events.c.id.desc())
    if since_ms is not None:
        query = query.where(events.c.at >= since_ms)
    if before:
        query = query.where(tuple_(events.c.at, events.c.id) < before)
    return [EventRow(*row) for row in await database.run(query.limit(limit), tenant)]
