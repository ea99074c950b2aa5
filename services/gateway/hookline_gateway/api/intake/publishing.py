"""Puts accepted events on the bus."""

from collections.abc import Sequence

from hookline.adapters.blobs.payloads import Payloads, events_folder
from hookline.adapters.bus.interface import Bus, Outgoing
from hookline.model.events import Event
from hookline.model.topics import Topic
from hookline.sharing.heavy import encode_in_turn


class EventPublisher:
    def __init__(self, payloads: Payloads, bus: Bus) -> None:
        self._payloads = payloads
        self._bus = bus

    async def publish(self, events: Sequence[Event]) -> None:
        """Publishes directly, without the outbox. Once this returns, the events survive a crash."""
        messages = []
        for event in events:
            body = await self._payloads.pack(
                await encode_in_turn(event), events_folder(event.tenant), tag=event.ordering_key
            )
            messages.append(Outgoing(Topic.EVENTS, body.encode(), event.ordering_key))
        await self._bus.publish(messages)
