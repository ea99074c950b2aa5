"""Publishes the events that Hookline itself raises, through the outbox."""

from hookline.adapters.blobs.payloads import Payloads, events_folder
from hookline.core.journal.outbox import Send, SendInOrder
from hookline.core.streams.store import StreamStore
from hookline.model.events import Event
from hookline.model.topics import Topic
from hookline.model.traces import Trace
from hookline.model.values import Json
from hookline.sharing.heavy import encode_in_turn


async def send_event(payloads: Payloads, event: Event) -> Send:
    text = await encode_in_turn(event)
    body = await payloads.pack(text, events_folder(event.tenant), tag=event.ordering_key)
    key = event.ordering_key
    return SendInOrder(Topic.EVENTS, body, key, event.tenant) if key else Send(Topic.EVENTS, body)


async def announce(
    streams: StreamStore, tenant: str, event_type: str, data: Json, trace: Trace, actor: str | None
) -> Send:
    """Raise one of Hookline's own events. The batches that it starts raise none, which prevents endless chains."""
    now, event_id = streams.clock.now_ms(), streams.clock.new_id()
    event = Event(tenant, "event", event_type, now, trace.id, event_id, data, actor=actor, muted=True)
    return await send_event(streams.payloads, event.in_trace(trace))
