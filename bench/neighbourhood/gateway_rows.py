"""Neighbours that keep the gateway busy with requests other than events."""

import asyncio
from collections.abc import AsyncIterator

from local_cluster.errors import ClusterError
from neighbourhood.scene import RENDER, Act, Scene, row, side_by_side

HOLD_S = 4


@row("Reads a list of 1,000 batches, 200 times at once")
async def reads(scene: Scene) -> AsyncIterator[Act]:
    tenant = await scene.neighbour()
    await tenant.save_job("work", RENDER)
    await tenant.publish("work", scene.new_numbers(1_000))
    await scene.until_succeeded(1_000)

    async def act() -> None:
        await side_by_side(lambda _: tenant.send("GET", "/batches?limit=1000"), range(scene.sized(400)), at_once=200)

    yield act


@row("Holds 900 requests with ?wait=")
async def held(scene: Scene) -> AsyncIterator[Act]:
    tenant = await scene.neighbour()
    call = scene.stage.sink.action("call", f"/held?sleep={HOLD_S}")
    await tenant.save_job("slow", call, trigger={"type": "schedule", "frequency": "ignore"})

    async def act() -> None:
        run = (await tenant.call("POST", "/hooks/slow/run", {}))["run"]
        await asyncio.gather(*(tenant.send("GET", f"/runs/{run}?wait=60") for _ in range(scene.sized(900))))
        await scene.until_succeeded(1)

    yield act


@row("Wrong keys, 500 at once")
async def wrong_keys(scene: Scene) -> AsyncIterator[Act]:
    tenant = await scene.neighbour()

    async def ask(number: int) -> None:
        headers = {"Authorization": f"Bearer hk_wrong{number}"}
        async with tenant.session.get(f"{tenant.url}/api/v1/batches", headers=headers) as response:
            await response.read()
            if response.status != 401:
                raise ClusterError(f"a wrong key got {response.status}")

    async def act() -> None:
        await side_by_side(ask, range(scene.sized(10_000)), at_once=500)

    yield act


@row("Saves 300 jobs of 200 actions, and runs one after every 100")
async def many_saves(scene: Scene) -> AsyncIterator[Act]:
    tenant = await scene.neighbour()
    actions = [RENDER | {"name": f"step{number}"} for number in range(200)]

    async def act() -> None:
        for _ in range(3):
            numbers = scene.new_numbers(scene.sized(100))
            await side_by_side(lambda number: tenant.save_job(f"job{number}", *actions), numbers)
            await tenant.publish(f"job{numbers[0]}", [0])
            await scene.until_succeeded(1)

    yield act


ROWS = [reads, held, wrong_keys, many_saves]
