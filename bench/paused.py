"""What a paused job's queued batches cost while nothing happens, and how fast they go once it is unpaused."""

import argparse
import asyncio
import time

import psutil
import uvloop

from meters import Database, database_of
from rig import MB, Api, Cluster, cluster, cpu_s, operator_of, until

JOB = "paused"
PUBLISHED_AT_ONCE = 20_000


async def at_rest(rig: Cluster, database: Database, title: str, seconds: int) -> float:
    """Returns the share of a core that the services and PostgreSQL use together."""
    await database.execute("VACUUM ANALYZE")  # or autovacuum would still be working off the load
    await database.execute("CHECKPOINT")
    await asyncio.sleep(3)
    processes = [*rig.services.processes, rig.postgres]
    before = [cpu_s(process) for process in processes]
    await asyncio.sleep(seconds)
    shares = [(cpu_s(process) - spent_s) / seconds for process, spent_s in zip(processes, before, strict=True)]
    print(title)
    for process, share in zip(processes, shares, strict=True):
        memory = "" if process is rig.postgres else f", {psutil.Process(process.pid).memory_info().rss / MB:.0f} MB"
        print(f"  {process.name}: {share:.2%} of a core{memory}", flush=True)
    return sum(shares)


async def queue_up(api: Api, database: Database, count: int) -> None:
    async def have_stopped(least: int) -> bool:
        return bool(await database.fetchval("SELECT count(*) FROM batches WHERE waits_for = 'pause'") >= least)

    for start in range(0, count, PUBLISHED_AT_ONCE):
        await api.publish(JOB, range(start, min(start + PUBLISHED_AT_ONCE, count)))
    assert await until(lambda: have_stopped(count), 60 + count / 200, every_s=1 + count / 100_000)


async def let_go(api: Api, count: int) -> None:
    async def have_ended() -> bool:
        return not await api.has_batches("queued", "running")

    began_s = time.monotonic()
    await api.call("POST", f"/hooks/{JOB}/unpause")
    assert await until(have_ended, 60 + count / 200, every_s=0.5)
    print(f"Unpaused: {count / (time.monotonic() - began_s):,.0f} batches a second")


async def measure(rig: Cluster, count: int, seconds: int, unpauses: bool) -> None:
    async with operator_of(rig.services) as operator, database_of(rig) as database:
        api = await operator.new_tenant("bench")
        for job in (JOB, "other"):
            await api.save_job(job, {"name": "a", "type": "render_template", "template": "{{ event.getData() }}"})
        await api.call("POST", f"/hooks/{JOB}/pause")
        empty = await at_rest(rig, database, "With none queued", seconds)
        await queue_up(api, database, count)
        full = await at_rest(rig, database, f"With {count:,} queued", seconds)
        print(f"The queued batches cost {full - empty:.2%} of a core", flush=True)
        if unpauses:
            await let_go(api, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=int, default=60, help="to watch for; the reconciler looks once a minute")
    parser.add_argument("--unpause", action="store_true", help="then let them go, and time that")
    options = parser.parse_args()
    with cluster() as rig:
        uvloop.run(measure(rig, options.batches, options.seconds, options.unpause))


if __name__ == "__main__":
    main()
