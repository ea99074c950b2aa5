"""Forgets what earlier versions of a job watched, once no batch is left that could wait for it."""

from sqlalchemy import delete, select, update

from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.streams.listings import BatchFilter, find_batches
from hookline.core.subscriptions.tables import retired_watches as retired
from hookline.model.times import DAY_MS

ROWS_AT_ONCE = 100
LATE_BATCHES_MS = 3_600_000  # a batch may still be made of a version that has just been replaced


async def sweep_watches(database: Database, now_ms: int) -> bool:
    """An ended batch counts too, since it may be retried on its own version. True if there may be more to look at."""
    query = select(*retired.primary_key, retired.c.retired_at).where(retired.c.look_at <= now_ms)
    due = await database.run(query.order_by(retired.c.look_at).limit(ROWS_AT_ONCE), ALL_TENANTS)
    for tenant, job, version, retired_at in due:
        oldest = await find_batches(database, tenant, BatchFilter(job), None, 1, oldest_first=True)
        is_needed = any(row.job_version <= version or row.created_at < retired_at + LATE_BATCHES_MS for row in oldest)
        change = update(retired).values(look_at=now_ms + DAY_MS) if is_needed else delete(retired)
        async with database.transaction() as connection:
            await connection.run(change.where(retired.c.job == job, retired.c.version == version), tenant)
    return len(due) == ROWS_AT_ONCE
