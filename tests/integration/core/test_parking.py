import asyncio
import contextlib

import pytest

from hookline.adapters.bus.interface import Outgoing
from hookline.core.worker.tables import parked
from hookline.model.codec import encode
from hookline.model.messages import Wake
from hookline.model.tenant import Tenant, TenantLimits
from hookline.model.topics import Topic
from tests.integration.core.parts import TENANT, rows_of


@pytest.fixture(autouse=True)
async def small_lanes(runtime, monkeypatch):
    monkeypatch.setattr("hookline.core.worker.parking.MOST_IN_LANE", 4)
    monkeypatch.setattr("hookline.core.worker.parking.MOST_DRAWN", 8)
    await runtime.tenants.update(Tenant(name=TENANT, limits=TenantLimits(max_running=1)))


class Handler:
    """Holds the tenant's messages until it is opened."""

    def __init__(self):
        self.opened = asyncio.Event()
        self.seen = []

    async def __call__(self, message, _):
        self.seen.append(message.stream)
        if message.tenant == TENANT:
            await self.opened.wait()


@contextlib.asynccontextmanager
async def working(runtime, handler):
    task = asyncio.create_task(runtime.worker(Topic.BATCHES, handler).run())
    try:
        yield
    finally:
        task.cancel()
        asyncio.get_running_loop().call_later(0.05, handler.opened.set)
        await asyncio.wait([task])


async def publish(bus, *wakes):
    await bus.publish([Outgoing(Topic.BATCHES, encode(wake).encode()) for wake in wakes])


async def until(runtime, handler, seen=0, rows=None):
    async with asyncio.timeout(30):
        while len(handler.seen) < seen or (rows is not None and len(await rows_of(runtime, parked)) != rows):
            await asyncio.sleep(0.01)


async def test_a_backlog_is_parked_blocks_nobody_and_comes_back_by_priority_and_age(runtime, bus):
    low, high = ([f"{name}{number}" for number in range(30)] for name in ("low", "high"))
    async with working(runtime, handler := Handler()):
        await publish(bus, *(Wake(TENANT, name, 2) for name in low), *(Wake(TENANT, name, 0) for name in high))
        await publish(bus, Wake("other", "prompt"))
        await until(runtime, handler, seen=2)
        assert handler.seen == ["low0", "prompt"]
        handler.opened.set()
        await until(runtime, handler, seen=61, rows=0)
    assert handler.seen[2:] == high + low[1:]


async def test_the_next_owner_finds_what_was_parked(runtime, rival, bus):
    names = [f"b{number}" for number in range(30)]
    async with working(runtime, first := Handler()):
        await publish(bus, *(Wake(TENANT, name) for name in names))
        await until(runtime, first, seen=1, rows=25)
    async with working(rival, second := Handler()):
        second.opened.set()
        await until(runtime, second, seen=29, rows=0)
    assert {*first.seen, *second.seen} == set(names)
