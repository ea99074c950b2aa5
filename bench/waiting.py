"""What waiting batches cost: the services' memory and idle CPU, before and after many have begun to wait."""

import argparse
import asyncio

import psutil
import uvloop

from rig import MB, Api, Cluster, cluster, cpu_s, operator_of, until

WARM_UP = 5_000


async def at_rest(rig: Cluster, title: str, seconds: int) -> None:
    await asyncio.sleep(3)
    processes = [*rig.services.processes, rig.postgres]
    before = [cpu_s(process) for process in processes]
    await asyncio.sleep(seconds)
    print(title)
    for process, spent_s in zip(processes, before, strict=True):
        memory = "" if process is rig.postgres else f", {psutil.Process(process.pid).memory_info().rss / MB:.0f} MB"
        print(f"  {process.name}: {(cpu_s(process) - spent_s) / seconds:.1%} of a core{memory}", flush=True)


async def run_all(api: Api, job: str, count: int) -> None:
    last = (await api.publish(job, range(count)))[-1]

    async def has_settled() -> bool:
        newest = (await api.call("GET", "/batches", event_id=last))["items"]
        return bool(newest) and not await api.has_batches("queued", "running")

    assert await until(has_settled, 1_200, every_s=1)


async def measure(rig: Cluster, count: int, seconds: int) -> None:
    async with operator_of(rig.services) as operator:
        api = await operator.new_tenant("bench")
        await api.save_job("warm", {"name": "a", "type": "render_template", "template": "{{ event.getData() }}"})
        await api.save_job("delay", {"name": "a", "type": "delay", "seconds": 86_400})
        await api.save_job("approval", {"name": "a", "type": "approval"})
        await run_all(api, "warm", WARM_UP)
        await at_rest(rig, f"With none waiting, after {WARM_UP:,} batches have run", seconds)
        for job in ("delay", "approval"):
            await run_all(api, job, count // 2)
        await at_rest(rig, f"With {count:,} waiting", seconds)
        print(f"Listed as waiting: {len(await api.items('/batches', status='waiting')):,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=100_000)
    parser.add_argument("--seconds", type=int, default=60, help="to watch for; the reconciler looks once a minute")
    options = parser.parse_args()
    with cluster() as rig:
        uvloop.run(measure(rig, options.batches, options.seconds))


if __name__ == "__main__":
    main()
