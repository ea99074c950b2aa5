from typing import Annotated

from fastapi import Query
from typing_extensions import TypedDict

from hookline.core.journal.once import EventSeen
from hookline.features.senders.cloudevents import LONGEST_ATTRIBUTE
from hookline.model.codec import decode_dispatched
from hookline.model.ids import is_id
from hookline.sharing.heavy import run_sized
from hookline_gateway.api.batches.views import BatchSummary, batch_summary
from hookline_gateway.api.callers.access import Admin, Caller
from hookline_gateway.api.protocol.exchange import DEFAULT_LIMIT, Limit, Reply, Router, reply
from hookline_gateway.api.routes.event_listing import MOST_READ_BYTES, EventSummary, event_summary
from hookline_gateway.queries.search import batches_with_ids, batches_with_term, events_with_term

router = Router(tags=["search"])


class Found(TypedDict):
    events: list[EventSummary]
    batches: list[BatchSummary]
    has_more: bool


@router.get("/search")
async def find_events_and_batches(
    caller: Admin,
    q: Annotated[str, Query(min_length=1, max_length=LONGEST_ATTRIBUTE, description="Such as an order's number")],
    limit: Limit = DEFAULT_LIMIT,
) -> Reply[Found]:
    """Newest first: where a label's value, a CloudEvent's subject or a record's id is exactly `q`, or that id."""
    database, tenant, by_id = caller.runtime.database, caller.tenant, [q] if is_id(q) else []
    event_ids = await events_with_term(database, tenant, q, limit + 1)
    events, started, is_cut = await _read_events(caller, list(dict.fromkeys(by_id + event_ids)), q, limit)
    batch_ids = sorted({*started, *await batches_with_term(database, tenant, q, limit + 1)}, reverse=True)
    batches = await batches_with_ids(database, tenant, by_id + batch_ids[: limit + 1])
    has_more = is_cut or max(len(batch_ids), len(batches)) > limit
    return reply(Found(events=events, batches=[batch_summary(row) for row in batches[:limit]], has_more=has_more))


async def _read_events(caller: Caller, ids: list[str], q: str, limit: int) -> tuple[list[EventSummary], set[str], bool]:
    """The events, the batches of those whose subject or record is `q`, and whether any event was left unread."""
    runtime, events, started, read_bytes = caller.runtime, list[EventSummary](), set[str](), 0
    for event_id in ids:
        if len(events) == limit or read_bytes > MOST_READ_BYTES:
            return events, started, True
        if body := await EventSeen.find(runtime.database, caller.tenant, event_id):
            read_bytes += len(text := await runtime.payloads.unpack(body))
            dispatched = await run_sized(len(text), decode_dispatched, text)
            events.append(event_summary(dispatched))
            started.update(events[-1]["batches"] if q in dispatched.event.names else ())
    return events, started, False
