"""Finds events and batches by the exact value of a label, a subject or a record's id. Each query reads one index."""

from collections.abc import Collection

from sqlalchemy import select, union

from hookline.adapters.database.database import Database
from hookline.core.journal.tables import events
from hookline.core.labels.tables import batch_labels, event_terms
from hookline.core.streams.projections import BatchRow
from hookline.core.streams.tables import batches
from hookline.model.labels import term_key


async def events_with_term(database: Database, tenant: str, value: str, limit: int) -> list[str]:
    """Their ids, newest first."""
    term = term_key(value)
    about = select(events.c.at, events.c.id).where(events.c.about == term).order_by(events.c.at.desc())
    labelled = select(event_terms.c.at, event_terms.c.event).where(event_terms.c.term == term)
    pages = about, labelled.order_by(event_terms.c.at.desc())
    rows = await database.search(union(*(select(page.limit(limit).subquery()) for page in pages)), tenant)
    return list(dict.fromkeys(event for _, event in sorted(map(tuple, rows), reverse=True)))[:limit]


async def batches_with_term(database: Database, tenant: str, value: str, limit: int) -> list[str]:
    """Their ids, newest first."""
    query = select(batch_labels.c.batch).where(batch_labels.c.term == term_key(value)).distinct()
    return [
        row.batch for row in await database.search(query.order_by(batch_labels.c.batch.desc()).limit(limit), tenant)
    ]


async def batches_with_ids(database: Database, tenant: str, ids: Collection[str]) -> list[BatchRow]:
    """Those that are still kept, newest first."""
    query = select(batches).where(batches.c.id.in_(ids), batches.c.seq > 0).order_by(batches.c.id.desc())
    return [BatchRow(*row) for row in await database.run(query, tenant)] if ids else []
