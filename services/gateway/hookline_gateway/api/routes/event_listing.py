from typing import Annotated

from fastapi import Query
from typing_extensions import TypedDict

from hookline.model.codec import decode_dispatched
from hookline.model.events import Dispatched
from hookline.model.times import format_time
from hookline.sharing.heavy import run_sized
from hookline_gateway.api.callers.access import Admin
from hookline_gateway.api.protocol.exchange import (
    DEFAULT_LIMIT,
    Limit,
    ListReply,
    Page,
    Reply,
    Router,
)
from hookline_gateway.queries.events import each_event_before

router = Router(tags=["events"])

MOST_SEARCHED = 1_000
MOST_READ_BYTES = 32 << 20


class MatchView(TypedDict):
    job: str
    matched: bool
    reason: str | None


class EventSummary(TypedDict):
    id: str | None
    type: str
    source: str | None
    accepted_at: str
    batches: list[str]
    jobs: list[MatchView]


@router.get("/events")
async def list_events(
    caller: Admin,
    event_type: Annotated[str, Query(alias="type", description="Text that the type holds")] = "",
    hide_unused_failures: Annotated[
        bool, Query(description="Leave out the `hookline.batch.failed` events that started nothing")
    ] = False,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Annotated[str, Query(pattern=r"^([0-9]{1,15}-[0-9a-f]{1,32})?$")] = "",
) -> Reply[Page[EventSummary]]:
    """Newest first, without their data. A page searches 1,000 events or 32 MiB, so it may be short."""
    runtime, (at, _, event_id) = caller.runtime, cursor.partition("-")
    most = MOST_SEARCHED if event_type else limit
    before = (int(at), event_id) if at else None
    rows = each_event_before(runtime.database, caller.tenant, before, hide_unused_failures=hide_unused_failures)
    items: list[EventSummary] = []
    searched = read_bytes = 0
    async for row in rows:
        if len(items) == limit or searched == most or read_bytes > MOST_READ_BYTES:
            return ListReply(items, cursor)
        text = await runtime.payloads.unpack(row.body)
        searched, read_bytes, cursor = searched + 1, read_bytes + len(text), f"{row.at}-{row.id}"
        if event_type in (dispatched := await run_sized(len(text), decode_dispatched, text)).event.type:
            items.append(_summary(dispatched))
    return ListReply(items, None)


def _summary(dispatched: Dispatched) -> EventSummary:
    event, matches = dispatched.event, dispatched.matches
    return EventSummary(
        id=event.id,
        type=event.type,
        source=event.source,
        accepted_at=format_time(event.at),
        batches=[match.batch for match in matches if match.batch],
        jobs=match_views(dispatched),
    )


def match_views(dispatched: Dispatched) -> list[MatchView]:
    return [MatchView(job=match.job, matched=bool(match.batch), reason=match.reason) for match in dispatched.matches]
