"""What batches that wait for events cost: waking one among many, memory, and one event that wakes a crowd."""

import argparse
import asyncio
import random
import statistics
import sys
import time
from collections.abc import Awaitable
from typing import NamedTuple

import psutil
import uvloop

from display import Steps, positive, print_table, showing_steps, verdict
from hookline.model.watching import Watch
from meters import database_of
from rig import MB, Api, Cluster, Sink, cluster, operator_of, until
from waiting_copies import WaitingCopies, tidy

MOST_RATIO = 1.5
MOST_GROWTH = 1.05
MOST_TIMES = 30  # the other tenant's p99 beside the crowd, against its median alone, as in neighbours.py
WARM_UP = 2_000
PAUSE_S = 0.02


class Orders:
    """A tenant whose batches each wait for the payment with their number, and then call the sink."""

    def __init__(self, api: Api, sink: Sink, copies: WaitingCopies) -> None:
        self._api = api
        self._sink = sink
        self._copies = copies
        self._random = random.Random(1)
        self._paid: set[int] = set()

    @classmethod
    async def define(cls, rig: Cluster, operator: Api, sink: Sink) -> "Orders":
        api, tell = await operator.new_tenant("orders"), sink.action("tell", "/{{ event.getData() }}")
        await api.save_job("order", wait_for("paid", "{{ event.getData() }}"), tell)
        return cls(api, sink, await WaitingCopies.of(rig, api, "orders", "order", Watch("paid", ("id",))))

    @property
    def waiting(self) -> int:
        return self._copies.made - len(self._paid)

    async def fill_to(self, count: int) -> None:
        await self._copies.add(max(count - self.waiting, 0))

    async def wake_ms(self) -> float:
        """From sending the payment for any one of them until its batch has made its call."""
        while (number := self._random.randrange(self._copies.made)) in self._paid:
            pass
        self._paid.add(number)
        await asyncio.sleep(PAUSE_S)
        began = time.perf_counter()
        await send(self._api, "paid", number)
        assert await until(lambda: f"/{number}" in self._sink.keys, 120, every_s=0.001)
        return (time.perf_counter() - began) * 1000

    async def have_ended_well(self) -> bool:
        """Whether just the batches that were paid have ended, each with success and one call."""
        ended = {batch["id"] for batch in await self._api.items("/batches", status="success")}
        calls = [len(keys) for keys in self._sink.keys.values()]
        return ended == set(map(self._copies.id_of, self._paid)) and calls == [1] * len(self._paid)


class Stage(NamedTuple):
    waiting: int
    times_ms: list[float]
    memory_mb: dict[str, float]


class Crowd(NamedTuple):
    beside_ms: list[float]
    took_s: float
    succeeded: int


def wait_for(event_type: str, value: object) -> dict[str, object]:
    return {"name": "wait", "type": "wait_for_event", "event_type": event_type, "match": {"id": value}}


def send(api: Api, event_type: str, value: object) -> Awaitable[object]:
    event = {"specversion": "1.0", "id": f"{event_type}-{value}", "source": "bench", "type": event_type}
    return api.call("POST", "/events", event | {"data": {"id": value}})


async def gather_crowd(rig: Cluster, operator: Api, tenant: str, count: int) -> Api:
    """A tenant whose batches all wait for the event `go`."""
    api = await operator.new_tenant(tenant)
    await api.save_job("join", wait_for("go", "all"))
    await (await WaitingCopies.of(rig, api, tenant, "join")).add(count - 1)
    return api


async def wake_crowd(api: Api) -> None:
    async def have_ended() -> bool:
        return not await api.has_batches("waiting", "running")

    await send(api, "go", "all")
    assert await until(have_ended, 1_800, every_s=1)


async def among(rig: Cluster, orders: Orders, wakes: int, not_before_s: float = 0) -> Stage:
    await tidy(rig)
    times_ms = [await orders.wake_ms() for _ in range(wakes)]
    await asyncio.sleep(not_before_s - time.monotonic())
    memory = {each.name: psutil.Process(each.pid).memory_info().rss / MB for each in rig.services.processes}
    return Stage(orders.waiting, times_ms, memory)


async def beside_the_crowd(rig: Cluster, crowd: Api, orders: Orders) -> Crowd:
    began, times_ms = time.monotonic(), []
    waking = asyncio.create_task(wake_crowd(crowd))
    while not waking.done() and orders.waiting:
        times_ms.append(await orders.wake_ms())
    await waking
    took_s = time.monotonic() - began
    async with database_of(rig) as database:
        succeeded = await database.fetchval(
            "SELECT count(*) FROM batches WHERE tenant = 'crowd' AND status = 'success'"
        )
    return Crowd(times_ms, took_s, succeeded)


async def measure(rig: Cluster, options: argparse.Namespace, steps: Steps) -> tuple[Stage, Stage, Crowd, bool]:
    async with operator_of(rig.services) as operator, Sink().serving() as sink:
        steps.begin("Warming up")
        orders = await Orders.define(rig, operator, sink)
        await orders.fill_to(options.few + 2 * options.wakes)
        await wake_crowd(await gather_crowd(rig, operator, "warm-up", WARM_UP))
        for _ in range(options.wakes):
            await orders.wake_ms()
        steps.begin(f"Waking one of {options.few:,}")
        few = await among(rig, orders, options.wakes)
        steps.begin(f"Filling to {options.many:,}, and a crowd of {options.crowd:,}")
        await orders.fill_to(options.many + options.wakes)
        crowd = await gather_crowd(rig, operator, "crowd", options.crowd)
        steps.begin(f"Waking one of {options.many:,}")
        many = await among(rig, orders, options.wakes, time.monotonic() + options.seconds)
        steps.begin("Waking the crowd")
        beside = await beside_the_crowd(rig, crowd, orders)
        return few, many, beside, await until(orders.have_ended_well, 30, every_s=1)


def p99(times_ms: list[float]) -> float:
    return sorted(times_ms)[len(times_ms) * 99 // 100]


def report(size: int, few: Stage, many: Stage, crowd: Crowd, ended_well: bool) -> bool:
    titles = [f"{stage.waiting:,} waiting" for stage in (few, many)]
    timed = zip([*titles, f"Beside a crowd of {size:,}"], (few.times_ms, many.times_ms, crowd.beside_ms), strict=True)
    print_table(
        ["Waking one", "Wakes", "Median ms", "p99 ms"],
        [[title, f"{len(ms):,}", f"{statistics.median(ms):.1f}", f"{p99(ms):.1f}"] for title, ms in timed],
    )
    print_table(
        ["Resident MB", *titles],
        [[name, f"{mb:.0f}", f"{many.memory_mb[name]:.0f}"] for name, mb in few.memory_mb.items()],
    )
    alone_ms = statistics.median(many.times_ms)
    ratio, times = alone_ms / statistics.median(few.times_ms), p99(crowd.beside_ms) / alone_ms
    growth = max(many.memory_mb[name] / mb for name, mb in few.memory_mb.items())
    delay = f"Beside the crowd, another tenant's p99 is {times:.1f} times its median alone"
    woken = f"{crowd.succeeded:,} of the crowd had succeeded after {crowd.took_s:.0f} s"
    held = [
        verdict(f"Waking one takes {ratio:.2f} times as long", f"at most {MOST_RATIO}", ratio <= MOST_RATIO),
        verdict(f"No service's memory grew over {growth - 1:.1%}", f"{MOST_GROWTH - 1:.0%}", growth <= MOST_GROWTH),
        verdict(delay, f"at most {MOST_TIMES}", times <= MOST_TIMES),
        verdict(woken, "all, and just the orders that were paid", crowd.succeeded == size and ended_well),
    ]
    return all(held)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--few", type=positive, default=1_000)
    parser.add_argument("--many", type=positive, default=1_000_000)
    parser.add_argument("--crowd", type=positive, default=100_000, help="that one event wakes")
    parser.add_argument("--wakes", type=positive, default=100, help="to time, one after another")
    parser.add_argument(
        "--seconds", type=int, default=61, help="from the fill until memory is read; the reconciler looks once a minute"
    )
    options = parser.parse_args()
    with showing_steps(6) as steps:
        steps.begin("Starting the cluster")
        with cluster() as rig:
            figures = uvloop.run(measure(rig, options, steps))
    sys.exit(not report(options.crowd, *figures))


if __name__ == "__main__":
    main()
