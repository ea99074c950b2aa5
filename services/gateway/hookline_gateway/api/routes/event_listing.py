from datetime import datetime
from typing import Annotated, NotRequired

from fastapi import Query
from typing_extensions import TypedDict

from hookline.model.codec import decode_dispatched
from hookline.model.events import Dispatched
from hookline.model.times import format_time, to_ms
from hookline.sharing.heavy import run_sized
from hookline.sharing.pacing import pace
from hookline_gateway.api.callers.access import Admin
from hookline_gateway.api.protocol.exchange import (
    DEFAULT_LIMIT,
    Limit,
    ListReply,
    Page,
    Reply,
    Router,
)
from hookline_gateway.queries.event_text import SoughtText, TextFound
from hookline_gateway.queries.events import each_event_before

router = Router(tags=["events"])

MOST_SEARCHED = 1_000
MOST_READ_BYTES = 32 << 20
ROW_US = 15


class MatchView(TypedDict):
    job: str
    matched: bool
    reason: str | None


class EventSummary(TypedDict):
    id: str | None
    type: str
    source: str | None
    accepted_at: str
    labels: dict[str, str]
    found: NotRequired[TextFound]  # in a list that was asked for a `text`
    batches: list[str]
    jobs: list[MatchView]


@router.get("/events")
async def list_events(
    caller: Admin,
    event_type: Annotated[str, Query(alias="type", description="Text that the type holds")] = "",
    text: Annotated[str, Query(max_length=2_000, description="Text in the data, attributes or request path")] = "",
    whole: Annotated[bool, Query(description="Find `text` only as a whole word")] = False,
    since: datetime | None = None,
    until: datetime | None = None,
    hide_unused_failures: Annotated[
        bool, Query(description="Leave out the `hookline.batch.failed` events that started nothing")
    ] = False,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Annotated[str, Query(pattern=r"^([0-9]{1,15}-[0-9a-f]{1,32})?$")] = "",
) -> Reply[Page[EventSummary]]:
    """Newest first, without their data. A page searches 1,000 events or 32 MiB, so it may be short."""
    runtime, (at, _, event_id) = caller.runtime, cursor.partition("-")
    sought, most = SoughtText(text, whole) if text else None, MOST_SEARCHED if event_type or text else limit
    before = (int(at), event_id) if at else (to_ms(until) + 1, "") if until else None
    since_ms = to_ms(since) if since else None
    rows = each_event_before(
        runtime.database, caller.tenant, before, since_ms, hide_unused_failures=hide_unused_failures
    )
    items: list[EventSummary] = []
    searched, read_bytes, searched_to = 0, 0, None
    async for row in rows:
        if len(items) == limit or searched == most or read_bytes > MOST_READ_BYTES:
            return ListReply(items, cursor, searched_to=searched_to)
        stored = await runtime.payloads.unpack(row.body)
        searched, read_bytes = searched + 1, read_bytes + len(stored)
        cursor, searched_to = f"{row.at}-{row.id}", format_time(row.at)
        await pace(ROW_US)
        if summary := await run_sized(len(stored), _summary_if_wanted, stored, event_type, sought):
            items.append(summary)
    return ListReply(items, None, searched_to=searched_to)


def _summary_if_wanted(stored: str, event_type: str, sought: SoughtText | None) -> EventSummary | None:
    if sought and not sought.may_be_in(stored):
        return None
    if event_type not in (dispatched := decode_dispatched(stored)).event.type:
        return None
    summary = event_summary(dispatched)
    if sought is None:
        return summary
    if found := sought.find_in(dispatched.event):
        summary["found"] = found
        return summary
    return None


def event_summary(dispatched: Dispatched) -> EventSummary:
    event, matches = dispatched.event, dispatched.matches
    return EventSummary(
        id=event.id,
        type=event.type,
        source=event.source,
        accepted_at=format_time(event.at),
        labels=labels_of(dispatched),
        batches=[match.batch for match in matches if match.batch],
        jobs=match_views(dispatched),
    )


def labels_of(dispatched: Dispatched) -> dict[str, str]:
    """Where jobs give one name different values, the first job's is shown."""
    labels: dict[str, str] = {}
    for name, value in dispatched.labels:
        labels.setdefault(name, value)
    return labels


def match_views(dispatched: Dispatched) -> list[MatchView]:
    return [MatchView(job=match.job, matched=bool(match.batch), reason=match.reason) for match in dispatched.matches]
