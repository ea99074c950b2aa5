"""Applies a job's changed limits, or the end of its pause, to the batches that are already queued.

The change commits one message. Each such message covers a page of the job's queued batches, wakes some, and sends the
message for the next page, which takes its turn behind them in the tenant's lane. For new limits it wakes one batch at
each gate, which gives its gate the newest limit, and each group that is gathering. After a pause it wakes all that the
pause has stopped.
"""

from msgspec.structs import replace

from hookline.adapters.database.database import Database
from hookline.core.catalog.catalog import Catalog
from hookline.core.catalog.definitions import is_paused
from hookline.core.gates.members import last_in_each_line
from hookline.core.journal.journal import Journal
from hookline.core.journal.outbox import Send
from hookline.core.streams.listings import BatchFilter, find_batches
from hookline.core.streams.projections import WAITS_FOR_GROUP, WAITS_FOR_PAUSE
from hookline.model.entries import Status
from hookline.model.job import Job
from hookline.model.kinds import JOB
from hookline.model.messages import MEDIUM, PRIORITIES, Wake

BATCHES_AT_ONCE = 500


def review_after_save(catalog: Catalog, job: Job) -> Send | None:
    """The message to commit with a job's new version, if batches may be waiting under other limits.

    That includes a job that was deleted and is saved again, whatever its limits were.
    """
    if job.name not in catalog.rows[JOB]:
        return None
    earlier = catalog.jobs.get(job.name)
    if earlier and set(earlier.job.controls) <= set(job.controls) and earlier.job.group in (None, job.group):
        return None
    return Send.of(Wake(catalog.name, "", lines_of=job.name))


def review_after_pause(catalog: Catalog, job: str) -> Send:
    """The message to commit with the end of a job's pause."""
    priority = PRIORITIES.index(catalog.jobs[job].job.priority) if job in catalog.jobs else MEDIUM
    return Send.of(Wake(catalog.name, "", priority, lines_of=job, after_pause=True))


async def review_lines(database: Database, journal: Journal, message: Wake) -> None:
    tenant, queued = message.tenant, BatchFilter(message.lines_of, Status.QUEUED.value)
    if message.after_pause and await is_paused(database, tenant, message.lines_of or ""):
        return  # the end of that later pause begins from the oldest again
    page = await find_batches(database, tenant, queued, message.stream, BATCHES_AT_ONCE, oldest_first=True)
    if message.after_pause:
        wakes = [Wake(tenant, row.id, message.priority) for row in page if row.waits_for == WAITS_FOR_PAUSE]
    else:
        waiting = await last_in_each_line(database, tenant, [row.id for row in page])
        wakes = [Wake(tenant, member.batch, member.priority) for member in waiting]
        wakes += [Wake(tenant, row.id, message.priority) for row in page if row.waits_for == WAITS_FOR_GROUP]
    if len(page) == BATCHES_AT_ONCE:
        wakes.append(replace(message, stream=page[-1].id))
    if wakes:
        await journal.commit([Send.of(wake) for wake in wakes])
