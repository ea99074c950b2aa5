"""Counts of batches over time, from the kept totals. The work is bounded, however many batches a tenant has."""

from collections import defaultdict
from itertools import accumulate
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, case, func, or_, select, true, union_all

from hookline.adapters.database.database import Database
from hookline.core.streams.tables import batches
from hookline.core.tenants.tables import tenants
from hookline.core.totals.spans import longest_span_in
from hookline.core.totals.tables import tallies, totals, totals_complete
from hookline.engine.counts import Counts
from hookline.model.entries import Status

MOST_COUNTED = 100_000
UNENDED = (Status.QUEUED, Status.RUNNING, Status.WAITING)

_ByStep = defaultdict[int, Counts]


class Steps(NamedTuple):
    since_ms: int
    step_ms: int
    how_many: int

    def number_of(self, at: ColumnElement[int]) -> ColumnElement[Any]:
        """-1 for an earlier time. A later one, from a clock that is ahead, is in the last step."""
        last = self.how_many - 1
        is_in_last = at >= self.since_ms + last * self.step_ms
        return case((at < self.since_ms, -1), (is_in_last, last), else_=(at - self.since_ms) // self.step_ms)


class Activity(NamedTuple):
    steps: list[Counts]
    backlogs: list[int]  # how many had not ended when each step ended
    unended: dict[Status, int]  # now, and each at most MOST_COUNTED
    counted_since_ms: int | None  # set if the steps before it may lack some batches


async def count_activity(database: Database, tenant: str, steps: Steps, now_ms: int) -> Activity:
    by_step, unended = await _read_totals(database, tenant, steps)
    since_ms = await _complete_since(database, tenant, steps, now_ms)
    if since_ms is not None:
        # Neither way of counting is ever too high, so the higher is nearer the truth.
        for step, remaining in (await _count_remaining(database, tenant, steps, since_ms)).items():
            by_step[step] = Counts(*map(max, by_step[step], remaining))
    counts = [by_step[step] for step in range(steps.how_many)]
    growth = list(accumulate(each.backlog_growth for each in counts))
    at_start = max(sum(unended.values()) - growth[-1], -min(growth), 0)
    return Activity(counts, [at_start + grown for grown in growth], unended, since_ms)


async def _read_totals(database: Database, tenant: str, steps: Steps) -> tuple[_ByStep, dict[Status, int]]:
    """In one statement, so that a tally which is folded meanwhile, or a batch which ends, counts exactly once."""
    folded, unfolded = (
        select(steps.number_of(table.c.at).label("step"), *table.c[Counts._fields]).where(table.c.at >= steps.since_ms)
        for table in (totals, tallies)
    )
    rows = union_all(folded.where(totals.c.span_ms == longest_span_in(steps.step_ms).length_ms), unfolded).subquery()
    sums = select(rows.c.step, *map(func.sum, rows.c[Counts._fields])).group_by(rows.c.step).subquery()
    # An aggregate, so that PostgreSQL computes it once and not for each step.
    unended = select(*(func.max(_count_with(status)) for status in UNENDED)).subquery()
    found = await database.run(select(unended, sums).select_from(unended.outerjoin(sums, true())), tenant)
    by_step = _ByStep(Counts)
    for step, *counts in (row[len(UNENDED) :] for row in found):
        if step is not None:
            by_step[step] = Counts(*map(int, counts))
    return by_step, dict(zip(UNENDED, found[0], strict=False))


def _count_with(status: Status) -> ColumnElement[int]:
    found = select(batches.c.id).where(batches.c.status == status.value).limit(MOST_COUNTED).subquery()
    return select(func.count()).select_from(found).scalar_subquery()


async def _complete_since(database: Database, tenant: str, steps: Steps, now_ms: int) -> int | None:
    """None if the totals have all that happened in the steps."""
    query = select(tenants.c.created_at, select(totals_complete.c.since).scalar_subquery())
    for created_at, counted_since in await database.run(query, tenant):
        kept_since = now_ms - longest_span_in(steps.step_ms).keep_ms
        since = max(now_ms if counted_since is None else counted_since, kept_since)
        if since > max(created_at, steps.since_ms):
            return min(int(since), now_ms)
    return None


async def _count_remaining(database: Database, tenant: str, steps: Steps, until_ms: int) -> _ByStep:
    """For the time before the totals: what the newest MOST_COUNTED batches that are still kept say of it."""
    columns = batches.c["created_at", "finished_at", "status"]
    newest = select(*columns).where(batches.c.seq > 0).order_by(batches.c.id.desc()).limit(MOST_COUNTED).subquery()
    created_at, finished_at, status = newest.c
    placed = (
        select(steps.number_of(created_at), case((finished_at <= until_ms, steps.number_of(finished_at))), status)
        .where(created_at <= until_ms, or_(finished_at.is_(None), finished_at >= steps.since_ms))
        .subquery()
    )
    by_step = _ByStep(Counts)
    grouped = select(*placed.c, func.count()).group_by(*placed.c)
    for created_in, ended_in, ended_as, count in await database.run(grouped, tenant):
        by_step[created_in] = by_step[created_in].plus(Counts(created=count))
        if ended_in is not None:
            by_step[ended_in] = by_step[ended_in].plus(Counts(ended=count, errors=count * (ended_as == Status.ERROR)))
    return by_step
