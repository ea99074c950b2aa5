from collections.abc import Sequence

from hookline.adapters.blobs.payloads import events_folder
from hookline.adapters.bus.interface import Outgoing
from hookline.model.codec import encode
from hookline.model.events import Event
from hookline.model.topics import Topic
from hookline.runtime import Runtime


async def publish(runtime: Runtime, events: Sequence[Event]) -> None:
    """Straight to the bus, the one way out that is not the outbox. Once this returns, they survive a crash."""
    messages = []
    for event in events:
        body = await runtime.payloads.pack(encode(event), events_folder(event.tenant))
        messages.append(Outgoing(Topic.EVENTS, body.encode(), event.ordering_key))
    await runtime.bus.publish(messages)
