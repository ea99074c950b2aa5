"""Numbered messages, sent and received on a bus of the test's own."""

import asyncio
import uuid
from contextlib import asynccontextmanager

from hookline.adapters.bus.interface import Outgoing
from hookline.adapters.bus.kafka import KafkaBus
from hookline.adapters.settings import KafkaSettings
from hookline.model.topics import Topic

PATIENCE_S = 60


def settings_for(servers, **settings):
    return KafkaSettings(servers=servers, prefix=f"test-{uuid.uuid4().hex[:12]}", partitions=4, **settings)


@asynccontextmanager
async def migrated_bus(settings):
    async with KafkaBus(settings) as bus:
        await bus.create_topics()
        yield bus


def numbered(numbers, key=None):
    return [Outgoing(Topic.EVENTS, b"%d" % number, key) for number in numbers]


def numbers_of(deliveries):
    return [int(delivery.value) for delivery in deliveries]


async def receive(consumer, count):
    deliveries = []
    async with asyncio.timeout(PATIENCE_S):
        while len(deliveries) < count:
            deliveries += await consumer.receive(count - len(deliveries))
    return deliveries


async def receive_until(consumer, number):
    """Pass over repeats, and return all the numbers that came."""
    numbers = set()
    async with asyncio.timeout(PATIENCE_S):
        while number not in numbers:
            numbers.update(numbers_of(await consumer.receive(100)))
    return numbers


async def until(probe):
    async with asyncio.timeout(PATIENCE_S):
        while not (await result if asyncio.iscoroutine(result := probe()) else result):
            await asyncio.sleep(0.05)
