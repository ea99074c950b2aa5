"""Counts of batches over time. The work is bounded, however many batches a tenant has."""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import case, func, or_, select

from hookline.adapters.database.database import Database
from hookline.core.streams.tables import batches
from hookline.model.entries import Status
from hookline.model.ids import made_at_ms

MOST_COUNTED = 100_000
UNENDED = (Status.QUEUED, Status.RUNNING, Status.WAITING)


class Steps(NamedTuple):
    since_ms: int
    step_ms: int
    how_many: int


class StepCounts(NamedTuple):
    created: int
    ended: Counter[Status]
    backlog: int  # not ended when the step ended


class Activity(NamedTuple):
    steps: list[StepCounts]
    unended: dict[Status, int]  # now, and each at most MOST_COUNTED
    counted_since_ms: int | None  # set if batches that were created within the steps are left out


async def count_activity(database: Database, tenant: str, steps: Steps, most: int = MOST_COUNTED) -> Activity:
    """Counts the newest `most` batches, step by step. Older ones count only while they have not ended."""
    beyond = await database.run(select(batches.c.id).order_by(batches.c.id.desc()).offset(most).limit(1), tenant)
    first_left_out: str = beyond[0].id if beyond else ""
    unended = {status: await _count_with(database, tenant, status, most) for status in UNENDED}

    created, ended, unended_counted = Counter[int](), [Counter[Status]() for _ in range(steps.how_many)], 0
    last = steps.how_many - 1  # another process's clock may be ahead
    for created_in, ended_in, status, count in await _grouped(database, tenant, steps, first_left_out):
        created[min(created_in, last)] += count
        if ended_in is None:
            unended_counted += count
        else:
            ended[min(ended_in, last)][Status(status)] += count

    backlog, counts = created[-1] + max(sum(unended.values()) - unended_counted, 0), []
    for step in range(steps.how_many):
        backlog += created[step] - ended[step].total()
        counts.append(StepCounts(created[step], ended[step], max(backlog, 0)))
    is_cut_off = bool(first_left_out) and made_at_ms(first_left_out) >= steps.since_ms
    return Activity(counts, unended, made_at_ms(first_left_out) if is_cut_off else None)


async def _count_with(database: Database, tenant: str, status: Status, most: int) -> int:
    found = select(batches.c.id).where(batches.c.status == status.value).limit(most).subquery()
    return int((await database.run(select(func.count()).select_from(found), tenant))[0][0])


async def _grouped(database: Database, tenant: str, steps: Steps, after: str) -> list[tuple[int, int | None, str, int]]:
    """Counts batches by the step in which they were created (-1 for earlier), the step they ended in, and status."""
    since, created_at, finished_at = steps.since_ms, batches.c.created_at, batches.c.finished_at
    placed = (
        select(
            case((created_at < since, -1), else_=(created_at - since) // steps.step_ms).label("created_in"),
            ((finished_at - since) // steps.step_ms).label("ended_in"),
            batches.c.status,
        )
        .where(batches.c.id > after, batches.c.seq > 0, or_(finished_at.is_(None), finished_at >= since))
        .subquery()
    )
    return [tuple(row) for row in await database.run(select(*placed.c, func.count()).group_by(*placed.c), tenant)]
