"""What batches that wait for events cost: waking one among many, memory at rest, and one event that wakes a crowd."""

import argparse
import asyncio
import itertools
import statistics
import sys
import time
from collections.abc import Awaitable, Iterator

import psutil
import uvloop

from rig import MB, Api, Cluster, Sink, cluster, cpu_s, operator_of, until

MOST_RATIO = 1.5
AT_ONCE = 10_000
NUMBER = "{{ event.getData() }}"


class Saga:
    """A tenant whose batches each wait for the payment with their number, and then call the sink."""

    def __init__(self, api: Api, sink: Sink, name: str) -> None:
        self.api = api
        self.waiting = 0
        self._sink = sink
        self._name = name
        self._ordered: Iterator[int] = itertools.count()
        self._paid: Iterator[int] = itertools.count()

    async def define(self) -> None:
        tell = self._sink.action("tell", f"/{self._name}/{NUMBER}")
        await self.api.save_job("order", wait_for("paid", NUMBER), tell)

    async def fill_to(self, count: int) -> None:
        await start_waiting(self.api, "order", list(itertools.islice(self._ordered, count - self.waiting)))
        self.waiting = count

    async def wake_ms(self) -> float:
        """From sending a payment until its batch has made its call."""
        number, began = next(self._paid), time.perf_counter()
        await send(self.api, "paid", number)
        assert await until(lambda: f"/{self._name}/{number}" in self._sink.keys, 120, every_s=0.001)
        self.waiting -= 1
        return (time.perf_counter() - began) * 1000


def wait_for(event_type: str, value: object) -> dict[str, object]:
    return {"name": "wait", "type": "wait_for_event", "event_type": event_type, "match": {"id": value}}


def send(api: Api, event_type: str, value: object) -> Awaitable[object]:
    event = {"specversion": "1.0", "id": f"{event_type}-{value}", "source": "bench", "type": event_type}
    return api.call("POST", "/events", event | {"data": {"id": value}})


async def start_waiting(api: Api, job: str, numbers: list[int]) -> None:
    """A piece at a time, so that the services' memory shows what waits, and not a backlog."""
    for start in range(0, len(numbers), AT_ONCE):
        last = (await api.publish(job, numbers[start : start + AT_ONCE]))[-1]

        async def has_settled(last: str = last) -> bool:
            newest = (await api.call("GET", "/batches", event_id=last))["items"]
            return bool(newest) and not await api.has_batches("queued", "running")

        assert await until(has_settled, 600, every_s=0.25)


async def until_none_waits(api: Api) -> None:
    async def none_waits() -> bool:
        return not await api.has_batches("waiting")

    assert await until(none_waits, 1_800, every_s=0.25)


def spread(times_ms: list[float]) -> str:
    slowest = sorted(times_ms)[len(times_ms) * 99 // 100]
    return f"median {statistics.median(times_ms):.1f} ms, 99th percentile {slowest:.1f} ms, of {len(times_ms):,}"


async def among(rig: Cluster, saga: Saga, count: int, wakes: int, rest_s: int) -> float:
    await saga.fill_to(count + wakes)
    processes = [*rig.services.processes, rig.postgres]
    before = [cpu_s(process) for process in processes]
    await asyncio.sleep(rest_s)
    print(f"With {count:,} waiting")
    for process, spent_s in zip(processes, before, strict=True):
        memory = "" if process is rig.postgres else f", {psutil.Process(process.pid).memory_info().rss / MB:.0f} MB"
        print(f"  {process.name} at rest: {(cpu_s(process) - spent_s) / rest_s:.1%} of a core{memory}")
    times_ms = [await saga.wake_ms() for _ in range(wakes)]
    print(f"  waking one: {spread(times_ms)}", flush=True)
    return statistics.median(times_ms)


async def beside_a_crowd(operator: Api, sink: Sink, crowd: int, wakes: int) -> None:
    loud, quiet = await operator.new_tenant("loud"), Saga(await operator.new_tenant("quiet"), sink, "quiet")
    await quiet.define()
    await quiet.fill_to(6 * wakes)
    await loud.save_job("join", wait_for("go", "all"))
    await start_waiting(loud, "join", list(range(crowd)))
    print(f"Another tenant wakes one batch\n  alone: {spread([await quiet.wake_ms() for _ in range(wakes)])}")

    began, times_ms = time.monotonic(), []
    await send(loud, "go", "all")
    waking = asyncio.create_task(until_none_waits(loud))
    while not waking.done() and quiet.waiting:
        times_ms.append(await quiet.wake_ms())
        await asyncio.sleep(0.1)
    await waking
    print(f"  while one event wakes {crowd:,}: {spread(times_ms)}")
    print(f"All {crowd:,} had run after {time.monotonic() - began:.1f} s")


async def measure(rig: Cluster, options: argparse.Namespace) -> float:
    async with operator_of(rig.services) as operator, Sink().serving() as sink:
        saga = Saga(await operator.new_tenant("bench"), sink, "bench")
        await saga.define()
        await saga.api.save_job("warm", wait_for("warmed", "all"))
        await start_waiting(saga.api, "warm", list(range(min(AT_ONCE, options.many))))
        await send(saga.api, "warmed", "all")
        await until_none_waits(saga.api)
        few_ms = await among(rig, saga, options.few, options.wakes, options.seconds)
        many_ms = await among(rig, saga, options.many, options.wakes, options.seconds)
        print(f"Waking one takes {many_ms / few_ms:.2f} times as long (at most {MOST_RATIO})", flush=True)
        await beside_a_crowd(operator, sink, options.crowd, options.wakes)
        return many_ms / few_ms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--few", type=int, default=1_000)
    parser.add_argument("--many", type=int, default=1_000_000)
    parser.add_argument("--crowd", type=int, default=100_000, help="that one event wakes")
    parser.add_argument("--wakes", type=int, default=200, help="to time, one after another")
    parser.add_argument("--seconds", type=int, default=60, help="to watch at rest; the reconciler looks once a minute")
    options = parser.parse_args()
    with cluster() as rig:
        sys.exit(uvloop.run(measure(rig, options)) > MOST_RATIO)


if __name__ == "__main__":
    main()
