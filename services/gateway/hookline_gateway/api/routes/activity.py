from typing import Annotated

from fastapi import Query
from typing_extensions import TypedDict

from hookline.core.streams.listings import BatchFilter, find_batches
from hookline.engine.counts import Counts
from hookline.model.entries import Status
from hookline.model.kinds import JOB
from hookline.model.times import format_time
from hookline_gateway.api.batches.views import BatchSummary, batch_summary
from hookline_gateway.api.callers.access import Admin
from hookline_gateway.api.protocol.exchange import (
    DEFAULT_LIMIT,
    Cursor,
    ListReply,
    Page,
    Reply,
    Router,
    reply,
)
from hookline_gateway.queries.activity import MOST_COUNTED, Steps, count_activity

router = Router(prefix="/activity", tags=["batches"])

RECENT_BATCHES = 20


class StepView(TypedDict):
    since: str
    until: str
    created: int
    ended: int
    errors: int
    backlog: int


class ActivityView(TypedDict):
    steps: list[StepView]
    unended: dict[Status, int]
    most_counted: int
    counted_since: str | None


class JobActivity(TypedDict):
    job: str
    batches: list[BatchSummary]


@router.get("")
async def get_activity(
    caller: Admin,
    step_seconds: Annotated[int, Query(ge=1, le=86_400)] = 60,
    steps: Annotated[int, Query(ge=1, le=200)] = 60,
) -> Reply[ActivityView]:
    """Counts of batches, step by step up to now. Steps before `counted_since`, if set, may lack some."""
    step_ms, now_ms = step_seconds * 1000, caller.runtime.clock.now_ms()
    since_ms = (now_ms // step_ms + 1 - steps) * step_ms
    activity = await count_activity(caller.runtime.database, caller.tenant, Steps(since_ms, step_ms, steps), now_ms)
    view = ActivityView(
        steps=[
            _step_view(counts, backlog, since_ms + n * step_ms, step_ms)
            for n, (counts, backlog) in enumerate(zip(activity.steps, activity.backlogs, strict=True))
        ],
        unended=activity.unended,
        most_counted=MOST_COUNTED,
        counted_since=format_time(activity.counted_since_ms),
    )
    return reply(view)


def _step_view(counts: Counts, backlog: int, since_ms: int, step_ms: int) -> StepView:
    return StepView(
        since=format_time(since_ms),
        until=format_time(since_ms + step_ms - 1),
        created=counts.created,
        ended=counts.ended,
        errors=counts.errors,
        backlog=backlog,
    )


@router.get("/jobs")
async def list_job_activity(
    caller: Admin, limit: Annotated[int, Query(ge=1, le=100)] = DEFAULT_LIMIT, cursor: Cursor = ""
) -> Reply[Page[JobActivity]]:
    """Each job's newest 20 batches. Its pages are those of /hooks."""
    names = [row.name for row in (await caller.catalog()).rows_after(JOB, cursor, limit + 1)]
    items = []
    for name in names[:limit]:
        found = await find_batches(caller.runtime.database, caller.tenant, BatchFilter(name), None, RECENT_BATCHES)
        items.append(JobActivity(job=name, batches=[batch_summary(row) for row in found]))
    return ListReply(items, names[limit - 1] if len(names) > limit else None)
