"""Whether an element of a huge loop costs what one of a small loop does, and how much memory the services reach."""

import argparse
import asyncio
import sys
import time
from typing import NamedTuple

import uvloop

from display import Steps, positive, print_table, showing_steps, verdict
from hookline_load import MAX_PARALLEL, Load, load_on, loop, render
from rig import Cluster, cluster, cpu_s, peak_mb
from workloads import expect

MOST_RATIO = 1.3
MOST_MB = 300
SMALL_ROUNDS = 3
LOOK_EVERY_S = 10


class Cost(NamedTuple):
    """The cost of one element. The CPU is that of the services, PostgreSQL and Kafka."""

    wall_ms: float
    cpu_ms: float


async def run_loop(load: Load, count: int, steps: Steps) -> Cost:
    processes = [*load.rig.services.processes, load.rig.postgres, load.rig.kafka]
    items = list(range(count))
    steps.begin(f"A loop of {count:,}")
    cpu_before, start = sum(map(cpu_s, processes)), time.perf_counter()
    running = asyncio.create_task(load.run_job("big", items))
    while not (await asyncio.wait([running], timeout=LOOK_EVERY_S))[0]:
        done = await load.database.fetchval("SELECT success FROM loops ORDER BY id DESC LIMIT 1")
        steps.retitle(f"A loop of {count:,}: {done or 0:,} done")
    wall_s, spent_s = time.perf_counter() - start, sum(map(cpu_s, processes)) - cpu_before
    expect(running.result()["actions"][0]["result"]["success"], count, "number of successful elements")
    return Cost(wall_s * 1000 / count, spent_s * 1000 / count)


async def measure(rig: Cluster, small: int, big: int, steps: Steps) -> tuple[Cost, Cost]:
    async with load_on(rig) as load:
        await load.api.save_job("big", loop(render("label", "item-{{ loopElement }}"), max_parallel=MAX_PARALLEL))
        _warm_up, *rounds = [await run_loop(load, small, steps) for _ in range(SMALL_ROUNDS + 1)]
        return sorted(rounds)[SMALL_ROUNDS // 2], await run_loop(load, big, steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=positive, default=10_000)
    parser.add_argument("--big", type=positive, default=1_000_000)
    options = parser.parse_args()
    with showing_steps(SMALL_ROUNDS + 3) as steps:
        steps.begin("Starting the cluster")
        with cluster() as rig:
            small, big = uvloop.run(measure(rig, options.small, options.big, steps))
            peaks = {service.name: peak_mb(service) for service in rig.services.processes}
    print_table(
        ["Elements", "Elements/s", "ms each", "CPU ms each"],
        [
            [f"{count:,}", f"{1000 / cost.wall_ms:,.0f}", f"{cost.wall_ms:.3f}", f"{cost.cpu_ms:.3f}"]
            for count, cost in ((options.small, small), (options.big, big))
        ],
    )
    print_table(["Service", "Peak MB"], [[name, str(peak)] for name, peak in peaks.items()])
    in_time, in_cpu, peak = big.wall_ms / small.wall_ms, big.cpu_ms / small.cpu_ms, max(peaks.values())
    cost = f"An element of the big loop takes {in_time:.2f} times the time and {in_cpu:.2f} times the CPU"
    held = [
        verdict(cost, f"at most {MOST_RATIO}", max(in_time, in_cpu) <= MOST_RATIO),
        verdict(f"The largest service reached {peak} MB", f"under {MOST_MB} MB", peak < MOST_MB),
    ]
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
