from typing import Annotated, Literal, NotRequired, cast

from fastapi import Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from hookline.adapters.clock import Clock
from hookline.adapters.telemetry.traceparent import parse_traceparent
from hookline.core.journal.once import EventSeen
from hookline.core.subscriptions.effects import affected_by
from hookline.features.replays.rows import replayed_batches
from hookline.features.senders.cloudevents import Sender, to_event
from hookline.model.codec import decode_dispatched
from hookline.model.errors import Fault, InvalidError, NotFoundError
from hookline.model.events import Event
from hookline.model.ids import is_id
from hookline.model.limits import Limits
from hookline.model.slicing import giving_way
from hookline.model.times import format_time
from hookline.model.values import Json, JsonObject
from hookline.sharing.heavy import run_on, run_sized
from hookline_gateway.api.callers.access import Publisher
from hookline_gateway.api.intake.http_binding import consent_headers, from_binary_mode, is_binary_mode
from hookline_gateway.api.protocol.exchange import (
    Reply,
    Router,
    read_body,
    read_json,
    reply,
    schema_of,
    takes_content,
)
from hookline_gateway.api.protocol.holding import HoldSeconds, hold_while
from hookline_gateway.api.protocol.observing import under_request_spans
from hookline_gateway.api.routes.event_listing import EventSummary, labels_of, match_views

router = Router(prefix="/events", tags=["events"])

Attribute = Annotated[str, Field(min_length=1)]


class CloudEvent(TypedDict):
    """CloudEvents 1.0. Any further field is an extension attribute."""

    specversion: Literal["1.0"]
    id: Attribute
    source: Attribute
    type: Attribute
    subject: NotRequired[str]
    time: NotRequired[str]
    datacontenttype: NotRequired[str]
    dataschema: NotRequired[str]
    data: NotRequired[Json]
    data_base64: NotRequired[str]


class EventsAccepted(TypedDict):
    event_ids: list[str]


class EventRequest(TypedDict):
    method: str
    path: str
    params: dict[str, str]
    query: JsonObject


class EventRecord(TypedDict):
    entity: str
    id: str


class EventView(EventSummary):
    trace_id: str
    request: EventRequest | None
    record: EventRecord | None
    attributes: JsonObject
    woken: list[str]
    woken_count: int
    cancelled: list[str]
    cancelled_count: int
    data: Json


# One media type for both, since generators make a broken client of two when one is a list.
_BODIES = {"application/json": {"oneOf": [schema_of(CloudEvent), {"type": "array", "items": schema_of(CloudEvent)}]}}


@router.post("", status_code=202, openapi_extra=takes_content(_BODIES))
async def publish_events(caller: Publisher, request: Request) -> Reply[EventsAccepted]:
    """CloudEvents 1.0: structured, binary or a batch. All of them are accepted, or none.

    The Content-Type may also be `application/cloudevents+json` or `application/cloudevents-batch+json`.
    """
    runtime = caller.runtime
    sender = Sender(caller.tenant, caller.key_name, parse_traceparent(request.headers.get("traceparent")))
    written = await _read_cloud_events(request, runtime.settings)
    events = await run_on(written, _to_events, written, sender, runtime.clock, runtime.settings)
    await caller.gateway.rates.spend(caller.tenant, len(events))
    await caller.gateway.publisher.publish(under_request_spans(request, events))
    return reply({"event_ids": cast("list[str]", [event.id for event in events])}, 202)


async def _read_cloud_events(request: Request, limits: Limits) -> Json:
    if is_binary_mode(request.headers):
        body = await read_body(request)
        return await run_sized(len(body), from_binary_mode, request.headers, body, limits)
    return await read_json(request)


def _to_events(written: Json, sender: Sender, clock: Clock, limits: Limits) -> list[Event]:
    if not isinstance(written, list):
        return [to_event(written, sender, clock, limits)]
    if len(written) > limits.max_events_per_request:
        raise limits.exceeded("max_events_per_request", "the number of events in the request")
    events, faults = [], []
    for index, cloud_event in enumerate(giving_way(written)):
        try:
            events.append(to_event(cloud_event, sender, clock, limits))
        except InvalidError as error:
            faults += [Fault(f"{index}.{path}".rstrip("."), message) for path, message in error.faults]
    if faults:
        raise InvalidError(faults)
    return events


@router.options("", include_in_schema=False)
async def consent_to_deliveries(request: Request) -> Response:
    """The CloudEvents webhook handshake. It needs no key, and grants none."""
    return Response(headers={"Allow": "GET, OPTIONS, POST", **consent_headers(request.headers)})


@router.get("/{event_id}")
async def get_event(caller: Publisher, event_id: str, wait: HoldSeconds = 0) -> Reply[EventView]:
    """With why each job whose trigger fits ran, or did not. Not found until the event has been dispatched."""
    runtime = caller.runtime

    async def is_on_its_way() -> bool:
        return await EventSeen.find(runtime.database, caller.tenant, event_id) is None

    if is_id(event_id):
        await hold_while(is_on_its_way, wait, caller.visit, runtime.clock)
    if not is_id(event_id) or not (body := await EventSeen.find(runtime.database, caller.tenant, event_id)):
        raise NotFoundError(f"there is no event {event_id!r:.200}, or it has not been dispatched yet")
    text = await runtime.payloads.unpack(body)
    dispatched = await run_sized(len(text), decode_dispatched, text)
    event, matches = dispatched.event, dispatched.matches
    replayed = await replayed_batches(runtime.database, caller.tenant, event_id)
    woken = await affected_by(runtime.database, caller.tenant, event_id, "woken")
    cancelled = await affected_by(runtime.database, caller.tenant, event_id, "cancelled")
    web, change = event.request, event.change
    return reply(
        {
            "id": event.id,
            "type": event.type,
            "source": event.source,
            "accepted_at": format_time(event.at),
            "labels": labels_of(dispatched),
            "trace_id": event.trace_id,
            "request": EventRequest(method=web.method, path=web.path, params=web.params, query=web.query)
            if web
            else None,
            "record": EventRecord(entity=change.entity, id=change.record["id"]) if change else None,
            "attributes": event.attributes or {},
            "data": event.payload,
            "batches": [*(match.batch for match in matches if match.batch), *replayed],
            "jobs": match_views(dispatched),
            "woken": woken.oldest,
            "woken_count": woken.total,
            "cancelled": cancelled.oldest,
            "cancelled_count": cancelled.total,
        }
    )
