"""Neighbours that lean on the database, or on the commit that all share."""

import asyncio
import json
import time
from collections.abc import AsyncIterator

from local_cluster.errors import ClusterError
from neighbourhood.scene import RENDER, Act, Scene, row
from neighbourhood.stage import Setup
from rig import Api, until

DUPLICATES_A_SECOND = 1_500
IN_A_REQUEST = 100


async def _import(tenant: Api, numbers: list[int]) -> None:
    lines = "\n".join(json.dumps({"member": f"m{n}", "status": "active", "points": n % 97}) for n in numbers)
    await tenant.send("POST", "/records/person/import", lines.encode(), {"Content-Type": "application/x-ndjson"})


@row("500 queries without an index, on 100,000 records")
async def scans(scene: Scene) -> AsyncIterator[Act]:
    tenant, count = await scene.neighbour(), scene.sized(500)
    await tenant.call("PUT", "/entities/person", {})
    await _import(tenant, list(range(100_000)))
    criteria = {"member": "m{{ event.getData() }}"}
    await tenant.save_job(
        "find", {"name": "find", "type": "retrieve_records", "entity": "person", "criteria": criteria}
    )

    async def act() -> None:
        await tenant.publish("find", scene.new_numbers(count))
        await scene.until_succeeded(count)

    yield act


@row("Imports 50,000 records, each of which starts a job")
async def importing(scene: Scene) -> AsyncIterator[Act]:
    tenant, count = await scene.neighbour(), scene.sized(50_000)
    await tenant.call("PUT", "/entities/person", {"unique": ["member"]})
    await tenant.save_job("welcome", RENDER, trigger={"type": "record", "entity": "person"})

    async def act() -> None:
        await _import(tenant, scene.new_numbers(count))
        await scene.until_succeeded(count)

    yield act


async def _send_again(scene: Scene) -> AsyncIterator[Act]:
    tenant = await scene.neighbour()
    await tenant.save_job("known", RENDER)

    async def send(start: int, at: float) -> None:
        await asyncio.sleep(at - time.monotonic())
        await tenant.publish("known", range(start, start + IN_A_REQUEST))

    async def act() -> None:
        now, starts = time.monotonic(), range(0, DUPLICATES_A_SECOND, IN_A_REQUEST)
        await asyncio.gather(*(send(start, now + start / DUPLICATES_A_SECOND) for start in starts))
        await asyncio.sleep(now + 1 - time.monotonic())

    async def has_one_batch_each(count: int) -> bool:
        return len(await tenant.items("/batches", status="success")) == count

    await act()
    await until(lambda: has_one_batch_each(DUPLICATES_A_SECOND), 60, every_s=1)
    yield act
    await tenant.publish("known", [DUPLICATES_A_SECOND])  # a new one, behind all the others
    if not await until(lambda: has_one_batch_each(DUPLICATES_A_SECOND + 1), 60, every_s=1):
        raise ClusterError("the neighbour does not have one ended batch for each of its events")


_AGAIN = "Sends known events again, 1,500 a second"
duplicates = row(_AGAIN)(_send_again)._replace(name="duplicates")
duplicates_embedded = row(f"{_AGAIN} (embedded)", Setup.EMBEDDED)(_send_again)._replace(name="duplicates-embedded")


@row("250 concurrency keys with a backlog")
async def keys(scene: Scene) -> AsyncIterator[Act]:
    tenant, count = await scene.neighbour(), scene.sized(15_000)
    concurrency = {"limit": 1, "key": "{{ event.getData() % 250 }}"}
    await tenant.save_job("keyed", scene.stage.sink.action("call", "/keyed"), concurrency=concurrency)

    async def act() -> None:
        await tenant.publish("keyed", scene.new_numbers(count))
        await scene.until_succeeded(count)

    yield act


@row("1,000 batches that update one record")
async def hot_record(scene: Scene) -> AsyncIterator[Act]:
    tenant, count = await scene.neighbour(), scene.sized(1_000)
    await tenant.call("PUT", "/entities/counter", {})
    await tenant.call("POST", "/records/counter", {"id": "one", "data": {}})
    source, data = {"entity": "counter", "id": "one"}, {"last": "{{ event.getData() }}"}
    await tenant.save_job("count", {"name": "count", "type": "update_record", "source": source, "data": data})

    async def act() -> None:
        await tenant.publish("count", scene.new_numbers(count))
        await scene.until_succeeded(count)

    yield act


ROWS = [scans, importing, duplicates, duplicates_embedded, keys, hot_record]
