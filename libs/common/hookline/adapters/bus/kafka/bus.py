"""A cluster's `Bus`, on Kafka."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Self
from weakref import WeakKeyDictionary

from hookline.adapters.bus.bookmarks import Bookmarks
from hookline.adapters.bus.interface import Consumer, Outgoing, OutletMessage, Progress, Upstream
from hookline.adapters.bus.kafka.clients import Clients
from hookline.adapters.bus.kafka.consumer import KafkaConsumer
from hookline.adapters.bus.kafka.groups import Groups
from hookline.adapters.bus.kafka.outlets import OutletProducer
from hookline.adapters.bus.kafka.publisher import Publisher
from hookline.adapters.bus.kafka.topics import create_topics
from hookline.adapters.settings import KafkaSettings
from hookline.adapters.settings.kafka import variable_of
from hookline.model.errors import StateError
from hookline.model.topics import Topic


class KafkaBus:
    """Connects when first used and again after any failure, so it can be entered while Kafka is down."""

    reads_upstream = True

    def __init__(self, settings: KafkaSettings) -> None:
        self._clients = Clients(settings)
        self._others = {cluster: Clients(settings, cluster) for cluster in settings.clusters}
        self._publisher = Publisher(self._clients)
        self._outlets = OutletProducer(self._clients)
        self._groups = Groups(self._clients)
        self._consumers = WeakKeyDictionary[KafkaConsumer, Topic | Upstream]()

    async def create_topics(self) -> None:
        """Create those that are missing, or raise UnavailableError. One that exists is left as it is."""
        await create_topics(self._clients)

    async def publish(self, messages: Sequence[Outgoing]) -> None:
        await self._publisher.publish(messages)

    async def send_to_outlet(self, topic: str, messages: Sequence[OutletMessage]) -> None:
        await self._outlets.send(topic, messages)

    def is_own_topic(self, name: str) -> bool:
        return any(name == self._clients.name_of(topic) for topic in Topic)

    def consume(
        self, topic: Topic | Upstream, bookmarks: Bookmarks | None = None
    ) -> AbstractAsyncContextManager[Consumer]:
        consumer = KafkaConsumer(self._clients_of(topic), topic, bookmarks)
        self._consumers[consumer] = topic
        return consumer

    async def progress(self, topics: Sequence[Topic]) -> dict[tuple[Topic, int], Progress]:
        return await self._groups.progress(topics)

    async def offsets(self, upstream: Upstream, bookmarks: Mapping[int, int]) -> dict[int, int]:
        return await Groups(self._clients_of(upstream)).offsets(upstream, bookmarks)

    async def go_on_from(self, upstream: Upstream, offsets: Mapping[int, int]) -> bool:
        return await Groups(self._clients_of(upstream)).go_on_from(upstream, offsets)

    def lag(self) -> dict[str, int]:
        lags = Counter[str]()
        for consumer, topic in self._consumers.items():
            lags["upstream" if isinstance(topic, Upstream) else topic.value] += consumer.lag
        return lags

    async def is_reachable(self) -> bool:
        return await self._publisher.is_reachable()

    def trouble(self) -> str | None:
        trouble = self._clients.lookout.trouble
        return trouble.cause.value if trouble else None

    def other_clusters(self) -> dict[str, bool]:
        refusing = {self._clients_of(topic) for consumer, topic in self._consumers.items() if consumer.is_refused}
        return {name: bool(clients.lookout.held_up) or clients in refusing for name, clients in self._others.items()}

    @asynccontextmanager
    async def watched(self) -> AsyncIterator[None]:
        """During the block, trouble with Hookline's own cluster is logged even if nothing uses it."""
        watching = asyncio.create_task(self._clients.lookout.watch())
        try:
            yield
        finally:
            watching.cancel()

    def _clients_of(self, topic: Topic | Upstream) -> Clients:
        if not (isinstance(topic, Upstream) and topic.cluster):
            return self._clients
        if topic.cluster not in self._others:
            variable = variable_of(topic.cluster, "servers")
            raise StateError(f"the source {topic.name} is on the cluster {topic.cluster}, but {variable} is not set")
        return self._others[topic.cluster]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._outlets.close()
        await self._publisher.close()
        everyone = [self._clients, *self._others.values()]
        for clients in everyone:
            await clients.lookout.close()
        await asyncio.gather(*(clients.wait_until_closed() for clients in everyone))
