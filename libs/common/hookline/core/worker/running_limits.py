"""Gives each lane its part of the tenant's `max_running`, so that the parts of all processes add up to it."""

import asyncio
from itertools import count
from zlib import crc32

from hookline.adapters.bus.interface import Bus, Consumer, Delivery, Outgoing
from hookline.adapters.clock import Clock
from hookline.core.catalog.cache import Catalogs
from hookline.core.worker.lane import Lane
from hookline.core.worker.lanes import Lanes
from hookline.model.topics import Topic

TRUST_LIMIT_MS = 1_000
READ_AT_ONCE = 100
# For messages that are only passed on, or dropped because their tenant has been deleted.
MOST_PASSING = 256


def deal_places(tenant: str, max_running: int, partition_count: int) -> list[int]:
    """How many places each partition gets. Dealing starts at a partition that depends on the tenant."""
    each, odd = divmod(max_running, partition_count)
    first = crc32(tenant.encode())
    return [each + ((partition - first) % partition_count < odd) for partition in range(partition_count)]


class RunningLimits:
    """A process has the places of its partitions. If that is none, it passes the tenant's messages to one that has."""

    def __init__(self, topic: Topic, lanes: Lanes, catalogs: Catalogs, bus: Bus, clock: Clock) -> None:
        self._topic = topic
        self._lanes = lanes
        self._catalogs = catalogs
        self._bus = bus
        self._clock = clock
        self._partitions = frozenset({0})
        self._partition_count = 1
        self._forwarded = count()

    def follow(self, consumer: Consumer) -> None:
        if partitions := consumer.partitions:  # during a rebalance, the last ones still hold
            self._partitions, self._partition_count = partitions, consumer.partition_count

    def is_stale(self, lane: Lane) -> bool:
        return lane.limit_read_at < self._clock.now_ms() - TRUST_LIMIT_MS

    async def read(self, lane: Lane) -> None:
        if lane.limit_read_at:  # the messages that start meanwhile need not read it too
            lane.limit_read_at = self._clock.now_ms()
        tenant = await self._catalogs.tenant(lane.tenant)
        most = tenant.limits.max_running if tenant else MOST_PASSING
        places = deal_places(lane.tenant, most, self._partition_count)
        own = sum(places[partition] for partition in self._partitions)
        lane.forward_to = () if own else tuple(partition for partition, some in enumerate(places) if some)
        lane.limit, lane.limit_read_at = own or MOST_PASSING, self._clock.now_ms()
        self._lanes.review(lane)

    async def read_stale(self) -> None:
        """For lanes whose messages take long. The others read their limit as they start one."""
        stale = [lane for lane in self._lanes.in_service if self.is_stale(lane)]
        for start in range(0, len(stale), READ_AT_ONCE):
            await asyncio.gather(*map(self.read, stale[start : start + READ_AT_ONCE]))

    async def forward(self, delivery: Delivery, partitions: tuple[int, ...]) -> None:
        partition = partitions[next(self._forwarded) % len(partitions)]
        await self._bus.publish([Outgoing(self._topic, delivery.value, partition=partition)])
