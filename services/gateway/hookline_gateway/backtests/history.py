"""The queries of a backtest: a job's past batches, and how much there is to replay."""

from sqlalchemy import func, select

from hookline.adapters.database.database import Database
from hookline.core.journal.tables import events
from hookline.core.streams.listings import BatchFilter, select_batches
from hookline.core.streams.tables import batches
from hookline.model.ids import first_id_at

MOST_COUNTED = 1_000_000


async def batches_before(
    database: Database, tenant: str, job: str, since_ms: int, before: str, limit: int
) -> list[tuple[str, str | None]]:
    """Each batch's id and its event's id.

    The caller skips those with an event: filtering here could scan without bound.
    """
    query = select_batches(BatchFilter(job, since_ms=since_ms), before).limit(limit)
    rows = await database.search(query.with_only_columns(batches.c.id, batches.c.event_id), tenant)
    return [(batch, event_id) for batch, event_id in rows]


async def count_events(database: Database, tenant: str, since_ms: int, until_ms: int) -> int:
    found = select(events.c.at).where(events.c.at >= since_ms, events.c.at < until_ms).limit(MOST_COUNTED).subquery()
    [[count]] = await database.run(select(func.count()).select_from(found), tenant)
    return int(count)


async def count_eventless_batches(database: Database, tenant: str, job: str, since_ms: int, until_ms: int) -> int:
    query = select_batches(BatchFilter(job, since_ms=since_ms), first_id_at(until_ms)).limit(MOST_COUNTED)
    found = query.with_only_columns(batches.c.event_id).subquery()
    [[count]] = await database.search(select(func.count() - func.count(found.c.event_id)), tenant)
    return int(count)
