"""Three workers on real Kafka keep to one `max_running` between them."""

import asyncio
import contextlib
from collections import Counter

import pytest

from hookline.adapters.bus.interface import Outgoing
from hookline.core.worker.running_limits import TRUST_LIMIT_MS
from hookline.model.codec import encode
from hookline.model.messages import Wake
from hookline.model.tenant import Tenant, TenantLimits
from hookline.model.topics import Topic
from tests.support.buses import migrated_bus, settings_for, until

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

LIMITS = {"one": 1, "two": 2, "ten": 10}
EACH = 30


@pytest.fixture
async def bus(kafka_servers):
    async with migrated_bus(settings_for(kafka_servers)) as bus:
        yield bus


async def test_a_tenant_gets_all_of_its_places_and_no_more(runtime, bus, clock):
    opened, running, most, handled = asyncio.Event(), Counter(), Counter(), set()

    async def handle(message, _):
        running[message.tenant] += 1
        most[message.tenant] = max(most[message.tenant], running[message.tenant])
        await opened.wait()
        await asyncio.sleep(0.005)
        running[message.tenant] -= 1
        handled.add(message)

    for name, limit in LIMITS.items():
        await runtime.tenants.create(Tenant(name=name, limits=TenantLimits(max_running=limit)), f"the key of {name}")
    workers = [runtime.worker(Topic.BATCHES, handle) for _ in range(3)]
    with contextlib.ExitStack() as stack:
        tasks = [asyncio.create_task(worker.run()) for worker in workers]
        for end in (opened.set, *(task.cancel for task in tasks)):
            stack.callback(end)
        await until(lambda: all(worker.ready and worker._consumer.partitions for worker in workers))
        for name in LIMITS:
            await bus.publish([Outgoing(Topic.BATCHES, encode(Wake(name, f"b{n}")).encode()) for n in range(EACH)])
        await until(lambda: running == LIMITS)
        clock.at_ms += 2 * TRUST_LIMIT_MS
        opened.set()
        await until(lambda: len(handled) == EACH * len(LIMITS))
    await asyncio.wait(tasks)
    assert most == LIMITS
