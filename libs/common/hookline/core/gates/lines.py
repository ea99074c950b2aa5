"""Applies a job's changed limits to the batches that are already queued at its gates.

The save commits one message. Each such message covers a page of the job's queued batches, wakes one of them at each
gate, and sends the message for the next page. A batch that is woken in line gives its gate the newest limit.
"""

from hookline.adapters.database.database import Database
from hookline.core.catalog.catalog import Catalog
from hookline.core.gates.members import last_in_each_line
from hookline.core.journal.journal import Journal
from hookline.core.journal.outbox import Send
from hookline.core.streams.listings import BatchFilter, find_batches
from hookline.model.entries import Status
from hookline.model.job import Job
from hookline.model.kinds import JOB
from hookline.model.messages import Wake

BATCHES_AT_ONCE = 500


def review_after_save(catalog: Catalog, job: Job) -> Send | None:
    """The message to commit with a job's new version, if batches may be waiting under other limits.

    That includes a job that was deleted and is saved again, whatever its limits were.
    """
    if job.name not in catalog.rows[JOB]:
        return None
    earlier = catalog.jobs.get(job.name)
    if earlier and set(earlier.job.controls) <= set(job.controls):
        return None
    return Send.of(Wake(catalog.name, "", lines_of=job.name))


async def review_lines(database: Database, journal: Journal, message: Wake) -> None:
    tenant, queued = message.tenant, BatchFilter(message.lines_of, Status.QUEUED.value)
    page = await find_batches(database, tenant, queued, message.stream, BATCHES_AT_ONCE, oldest_first=True)
    waiting = await last_in_each_line(database, tenant, [row.id for row in page])
    wakes = [Wake(tenant, member.batch, member.priority) for member in waiting]
    if len(page) == BATCHES_AT_ONCE:
        wakes.append(Wake(tenant, page[-1].id, lines_of=message.lines_of))
    if wakes:
        await journal.commit([Send.of(wake) for wake in wakes])
