"""Neighbours with large payloads."""

import asyncio
from collections.abc import AsyncIterator

from neighbourhood.scene import RENDER, Act, Scene, orders, row, side_by_side
from neighbourhood.stage import Setup
from rig import MB

STORE_DOWN_S = 20


@row("One JSON event of 15.9 MiB that fits 10 jobs")
async def huge_event(scene: Scene) -> AsyncIterator[Act]:
    tenant, data = await scene.neighbour(), orders(int(15.9 * 2**20))
    for number in range(10):
        await tenant.save_job(f"job-{number}", RENDER, trigger={"type": "event", "event_type": "huge"})

    async def act() -> None:
        await scene.publish_large(tenant, "huge", data)
        await scene.until_succeeded(10)

    yield act


@row("200 events of 5 MB, each with a 20 s call")
async def large_events(scene: Scene) -> AsyncIterator[Act]:
    tenant, data, count = await scene.neighbour(), orders(5 * MB), scene.sized(200)
    await tenant.save_job("large", scene.stage.sink.action("call", "/large?sleep=20"))

    async def act() -> None:
        await side_by_side(lambda _: scene.publish_large(tenant, "large", data), range(count), at_once=8)
        await scene.until_succeeded(count)

    yield act


@row("200 batches that fetch 5 MB")
async def large_responses(scene: Scene) -> AsyncIterator[Act]:
    tenant, sink, count = await scene.neighbour(), scene.stage.sink, scene.sized(200)
    sink.answers["/fetch"] = orders(5 * MB)
    await tenant.save_job("fetch", sink.action("fetch", "/fetch"), RENDER)

    async def act() -> None:
        await tenant.publish("fetch", scene.new_numbers(count))
        await scene.until_succeeded(count)

    yield act
    keys = sink.keys["/fetch"]
    scene.notes.append(f"{len(keys) - len(set(keys))} fetches repeated")


@row("800 events of 300 kB, on a file store that takes 30 ms", Setup.CLUSTER_WITH_S3)
async def slow_store(scene: Scene) -> AsyncIterator[Act]:
    tenant, store, data, count = await scene.neighbour(), scene.stage.store, orders(300_000), scene.sized(800)
    await tenant.save_job("stored", RENDER)

    async def act() -> None:
        await side_by_side(lambda _: scene.publish_large(tenant, "stored", data), range(count), at_once=32)
        await scene.until_succeeded(count)

    assert store
    store.delay_s = 0.03
    yield act
    store.delay_s = 0


@row("One large event, while the store's reads fail", Setup.CLUSTER_WITH_S3)
async def failing_store(scene: Scene) -> AsyncIterator[Act]:
    tenant, store = await scene.neighbour(), scene.stage.store
    await tenant.save_job("stored", RENDER)

    async def act() -> None:
        assert store
        store.fails_reads = True
        await scene.publish_large(tenant, "stored", orders(MB))
        await asyncio.sleep(STORE_DOWN_S)
        store.fails_reads = False
        await scene.until_succeeded(1)

    yield act


ROWS = [huge_event, large_events, large_responses, slow_store, failing_store]
