"""What is parked and what is not, at the real bounds of the lanes."""

import asyncio
import contextlib

import pytest

from hookline.adapters.bus.interface import Outgoing
from hookline.core.worker import parked_rows as parking
from hookline.core.worker.parked_rows import ParkedRow
from hookline.core.worker.parking import LONGEST_IN_LANE_MS
from hookline.features.installed.tables import metadata
from hookline.model.codec import encode
from hookline.model.events import Event
from hookline.model.messages import Wake, topic_of
from hookline.model.tenant import Tenant, TenantLimits
from hookline.model.topics import Topic
from tests.integration.core.parts import TENANT, rows_of

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


class Handler:
    """Holds the tenant's messages until it is opened."""

    def __init__(self):
        self.opened = asyncio.Event()
        self.held = []
        self.others = []

    async def __call__(self, message, _):
        (self.held if message.tenant == TENANT else self.others).append(message)
        if message.tenant == TENANT:
            await self.opened.wait()


@contextlib.asynccontextmanager
async def working(runtime, topic):
    handler = Handler()
    task = asyncio.create_task(runtime.worker(topic, handler).run())
    try:
        yield handler
    finally:
        handler.opened.set()
        task.cancel()
        await asyncio.wait([task])


@pytest.fixture
def parked_rows(monkeypatch):
    """All that was ever parked."""
    seen = []

    async def recording(database, rows, park=parking.park):
        await park(database, rows)
        seen.extend(rows)

    monkeypatch.setattr(parking, "park", recording)
    return seen


def event(tenant, number, data=None):
    return Event(tenant, "event", "test", 0, "0" * 32, str(number), data)


def wake(tenant, number):
    return Wake(tenant, f"b{number}")


async def publish(bus, messages):
    await bus.publish([Outgoing(topic_of(message), encode(message).encode()) for message in messages])


async def until(holds):
    async with asyncio.timeout(30):
        while not holds():
            await asyncio.sleep(0.01)


@pytest.mark.parametrize(("topic", "make", "in_hand"), [(Topic.EVENTS, event, 1_024), (Topic.BATCHES, wake, 256)])
async def test_a_burst_blocks_nobody_and_is_not_parked(runtime, bus, parked_rows, topic, make, in_hand):
    burst = [make(TENANT, number) for number in range(20_000)]
    async with working(runtime, topic) as handler:
        await publish(bus, [*burst, make("other", 0)])
        await until(lambda: handler.others and len(handler.held) >= in_hand)
        assert len(handler.held) == in_hand
        handler.opened.set()
        await until(lambda: len(handler.held) == len(burst))
    assert handler.held == burst
    assert parked_rows == []


async def test_when_memory_is_full_the_largest_lane_is_parked(runtime, bus, parked_rows):
    runtime.settings = runtime.settings.model_copy(update={"max_in_hand": 32})
    large = [event(TENANT, number, "x" * 200_000) for number in range(220)]
    async with working(runtime, Topic.EVENTS) as handler:
        await publish(bus, [*large, *(event("other", number) for number in range(100))])
        await until(lambda: len(handler.others) == 100 and parked_rows)
        handler.opened.set()
        await until(lambda: len(handler.held) == len(large))
    assert handler.held == large
    assert {row.tenant for row in parked_rows} == {TENANT}


@pytest.mark.parametrize(("waited_ms", "overtaking"), [(LONGEST_IN_LANE_MS + 1, 1), (1_000, 200)])
async def test_what_holds_back_an_offset_is_parked(
    runtime, bus, clock, parked_rows, monkeypatch, waited_ms, overtaking
):
    monkeypatch.setattr("hookline.core.worker.parking.MOST_OVERTAKING", 100)
    await runtime.tenants.update(Tenant(name=TENANT, limits=TenantLimits(max_running=1)))
    async with working(runtime, Topic.BATCHES) as handler:
        await publish(bus, [wake(TENANT, 0), wake(TENANT, 1), *(wake("other", each) for each in range(overtaking))])
        await until(lambda: len(handler.others) == overtaking)
        clock.at_ms += waited_ms
        await until(lambda: parked_rows)
    assert [row.body for row in parked_rows] == [encode(wake(TENANT, 1))]


async def test_a_parked_message_that_can_no_longer_be_read_is_set_aside(runtime):
    bodies = [f"@{TENANT}/events/0123", encode(event(TENANT, 1))]
    rows = [ParkedRow(TENANT, "events", 1, str(number), 0, body) for number, body in enumerate(bodies)]
    await parking.park(runtime.database, rows)
    async with working(runtime, Topic.EVENTS) as handler:
        await until(lambda: handler.held)
    assert [tenant for *_, tenant, _ in await rows_of(runtime, metadata.tables["dead_letters"])] == [TENANT]
    assert await rows_of(runtime, metadata.tables["parked"]) == []
    await runtime.tenants.delete(TENANT, metadata)
    assert await rows_of(runtime, metadata.tables["dead_letters"]) == []


async def test_a_lowered_max_running_takes_hold_in_a_lane_that_never_queues(runtime, bus, clock, monkeypatch):
    looks = []

    async def look(name, read=runtime.catalogs.tenant):
        looks.append(tenant := await read(name))
        return tenant

    monkeypatch.setattr(runtime.catalogs, "tenant", look)
    async with working(runtime, Topic.BATCHES) as handler:
        await publish(bus, [wake(TENANT, 0), wake(TENANT, 1)])
        await until(lambda: len(handler.held) == 2)
        await runtime.tenants.update(Tenant(name=TENANT, limits=TenantLimits(max_running=2)))
        looks.clear()
        clock.at_ms += 2_000
        await until(lambda: looks)
        await publish(bus, [wake(TENANT, 2), wake("other", 0)])
        await until(lambda: handler.others)
        assert len(handler.held) == 2
