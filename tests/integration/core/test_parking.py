import asyncio
import contextlib
from unittest.mock import AsyncMock

import pytest

from hookline.adapters.bus.interface import Outgoing
from hookline.core.worker import parked_rows
from hookline.core.worker.parked_rows import Cursor, ParkedRow
from hookline.core.worker.tables import parked
from hookline.model.codec import encode
from hookline.model.errors import UnavailableError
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


def row(tenant, number, partition=0):
    return ParkedRow(tenant, "batches", 1, f"{number:04}", partition, encode(Wake(tenant, f"{tenant}.{number}")))


async def test_one_statement_draws_the_next_rows_of_each_tenant_from_the_partitions_owned(runtime):
    await parked_rows.park(runtime.database, [row(tenant, n, n % 3) for tenant in "abc" for n in range(9)])
    cursors = [Cursor("a", "batches", 1, ""), Cursor("b", "batches", 1, "0006"), Cursor("c", "batches", 0, "")]
    drawn = await parked_rows.draw(runtime.database, cursors, frozenset({0, 2}), 3)
    assert drawn == [row("a", 0), row("a", 2, 2), row("a", 3), row("b", 8, 2)]


async def test_many_tenants_backlogs_come_back_in_turn_and_in_few_statements(runtime, monkeypatch):
    draws, tenants = [], [f"t{number}" for number in range(256)]

    async def counting(*arguments, draw=parked_rows.draw):
        draws.append(arguments)
        return await draw(*arguments)

    monkeypatch.setattr(parked_rows, "draw", counting)
    monkeypatch.setattr("hookline.core.worker.parking.MOST_DRAWN", 512)
    monkeypatch.setattr("hookline.core.worker.parking.MOST_DRAWN_IN_ALL", 1_024)
    await parked_rows.park(runtime.database, [row(tenant, number) for tenant in tenants for number in range(10)])
    async with working(runtime, handler := Handler()):
        await until(runtime, handler, seen=2_560, rows=0)
    assert sorted(handler.seen) == sorted(f"{tenant}.{number}" for tenant in tenants for number in range(10))
    assert len(draws) < 30
    assert max(handler.seen.index(f"{tenant}.0") for tenant in tenants) < handler.seen.index("t0.9")


async def test_a_message_that_has_begun_here_is_not_passed_on_after_an_outage(runtime, bus, monkeypatch):
    monkeypatch.setattr("hookline.core.worker.worker.OUTAGE_PAUSE_MS", 0)
    ends = []

    async def handle(message, _):
        if not (lane := worker._lanes.of(TENANT)).forward_to:
            lane.forward_to = (0,)
            raise UnavailableError("the database is unavailable")
        ends.append("handled")

    worker = runtime.worker(Topic.BATCHES, handle)
    monkeypatch.setattr(worker._limits, "forward", AsyncMock(side_effect=lambda *_: ends.append("passed on")))
    running = asyncio.create_task(worker.run())
    await publish(bus, Wake(TENANT, "one"))
    async with asyncio.timeout(30):
        while not ends:
            await asyncio.sleep(0.01)
    running.cancel()
    await asyncio.wait([running])
    assert ends == ["handled"]
