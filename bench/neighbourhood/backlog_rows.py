"""Neighbours with much work at once."""

import asyncio
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime

from local_cluster.errors import ClusterError
from neighbourhood.quiet import Probe
from neighbourhood.scene import MOST_S, RENDER, Act, Scene, row, side_by_side
from neighbourhood.stage import Setup, Stage
from rig import Api, until

CALL_S = 4
HANG_S = 20


def _in(seconds: float) -> datetime:
    return datetime.fromtimestamp(time.time() + seconds, UTC)


@row("100,000 events at once")
async def flood(scene: Scene) -> AsyncIterator[Act]:
    tenant, requests = await scene.neighbour(), scene.sized(200)
    await tenant.save_job("flood", RENDER)

    async def act() -> None:
        await side_by_side(lambda _: tenant.publish("flood", scene.new_numbers(500)), range(requests), at_once=4)
        await scene.until_succeeded(requests * 500)

    yield act


async def slow_calls(stage: Stage, _: Api) -> Probe:
    return Probe([stage.sink.action("call", f"/quiet?sleep={CALL_S}")], waits_s=CALL_S)


@row("Ten tenants whose endpoints hang; B needs 20 calls at once", probe=slow_calls)
async def hanging(scene: Scene) -> AsyncIterator[Act]:
    tenants = await scene.neighbours(10)
    for tenant in tenants:
        await tenant.save_job("hang", scene.stage.sink.action("call", f"/hang?sleep={HANG_S}"))

    async def act() -> None:
        await asyncio.gather(*(tenant.publish("hang", scene.new_numbers(200)) for tenant in tenants))
        await scene.until_succeeded(200 * len(tenants))

    yield act


async def own_delay(_: Stage, __: Api) -> Probe:
    return Probe([{"name": "wait", "type": "delay", "seconds": 1}], waits_s=1)


@row("30,000 delays that end at one moment; B has delays too", probe=own_delay, repeats=False)
async def timers(scene: Scene) -> AsyncIterator[Act]:
    tenant, count = await scene.neighbour(), scene.sized(30_000)
    await tenant.save_job("wait", {"name": "wait", "type": "delay", "until": _in(5 + count / 1_500).isoformat()})

    async def act() -> None:
        await tenant.publish("wait", scene.new_numbers(count))
        await scene.until_succeeded(count)

    yield act


async def own_loop(_: Stage, __: Api) -> Probe:
    return Probe([{"name": "each", "type": "loop", "source": {"body": ""}, "actions": [RENDER]}])


@row("A loop of 100,000 elements, 256 at once; B has loops too", probe=own_loop)
async def big_loop(scene: Scene) -> AsyncIterator[Act]:
    tenant, items = await scene.neighbour(), str(list(range(scene.sized(100_000)))).encode()
    loop = {"name": "each", "type": "loop", "source": {"body": ""}, "max_parallel": 256, "actions": [RENDER]}
    await tenant.save_job("loop", loop)

    async def act() -> None:
        await scene.publish_large(tenant, "loop", items)
        await scene.until_succeeded(1)

    yield act


@row("Synchronous web requests, 500 at once")
async def synchronous(scene: Scene) -> AsyncIterator[Act]:
    tenant, count = await scene.neighbour(), scene.sized(5_000)
    await tenant.save_job("quote", RENDER, trigger={"type": "web", "path": "quote", "auth": "none"}, synchronous=True)
    address = f"{tenant.url}/web/{(await tenant.call('GET', '/me'))['tenant']}/quote"

    async def ask(_: int) -> None:
        async with tenant.session.post(address, json={}, raise_for_status=True) as response:
            await response.read()

    async def act() -> None:
        await side_by_side(ask, range(count), at_once=500)
        await scene.until_succeeded(count)

    yield act


@row("10,000 tenants with a schedule at the same moment", Setup.CLUSTER_OF_ITS_OWN, repeats=False)
async def schedules(scene: Scene) -> AsyncIterator[Act]:
    tenants = await scene.neighbours(scene.sized(10_000))

    async def save_all(some: list[Api], first: datetime) -> None:
        trigger = {"type": "schedule", "frequency": "daily", "starts_at": first.isoformat()}
        await side_by_side(lambda tenant: tenant.save_job("nightly", RENDER, trigger=trigger), some)

    began = time.time()
    await save_all(tenants[::20], _in(86_400))  # to learn how long saving takes
    due = _in((time.time() - began) * 20 * 1.3 + 5)
    await save_all(tenants, due)
    if _in(1) > due:
        raise ClusterError("the schedules were due before all were saved")
    await asyncio.sleep(due.timestamp() - time.time() - 1)

    async def act() -> None:
        await scene.until_succeeded(len(tenants))
        scene.notes.append(f"the last ended {time.time() - due.timestamp():.0f} s after its time")

    yield act


@row("10,000 tenants with a backlog of 1,000,000 batches", Setup.CLUSTER_OF_ITS_OWN, repeats=False)
async def crowd(scene: Scene) -> AsyncIterator[Act]:
    """The backlog builds up while the executor is stopped. B is timed once that has read its topic to the end."""
    tenants, database = await scene.neighbours(scene.sized(10_000)), scene.stage.database
    [executor] = [service for service in scene.stage.services if service.kind == "executor"]
    last, count = await scene.stage.operator.new_tenant("last-in-line"), len(tenants) * 100
    await side_by_side(lambda tenant: tenant.save_job("work", RENDER), [*tenants, last])
    assert database

    async def queued() -> int:
        return int(await database.fetchval("SELECT count(*) FROM batches WHERE status = 'queued'"))

    async def is_dispatched() -> bool:
        return await queued() >= count

    async def has_reached_the_last() -> bool:
        return len(await last.items("/batches", status="success")) == 50

    executor.stop()
    await side_by_side(lambda tenant: tenant.publish("work", range(100)), tenants, at_once=4)
    await until(is_dispatched, MOST_S, every_s=5)
    for number in range(50):  # one by one, so that they are in every partition
        await last.publish("work", [number])
    executor.start()
    began = time.time()

    async def act() -> None:
        await scene.until_succeeded(count)

    await until(has_reached_the_last, MOST_S, every_s=1)
    scene.notes.append(f"the executor caught up in {time.time() - began:.0f} s, with {await queued():,} queued")
    yield act


ROWS = [flood, hanging, timers, big_loop, synchronous, schedules, crowd]
