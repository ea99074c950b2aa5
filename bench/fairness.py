"""Whether one tenant's backlog delays another, and what many tenants cost in throughput."""

import argparse
import asyncio
import statistics
import time
from datetime import datetime

import uvloop

from rig import Api, Cluster, Sink, cluster, operator_of, peak_mb, until

PROBES = 200
PROBE_EVERY_S = 0.05
EVENTS_IN_A_REQUEST = 10
REQUESTS_AT_ONCE = 16


async def behind_a_backlog(rig: Cluster, operator: Api, sink: Sink, backlog: int) -> None:
    noisy, quiet = await operator.new_tenant("noisy"), await operator.new_tenant("quiet")
    await noisy.save_job("slow", sink.action("call", "/slow?sleep=5"))
    await quiet.save_job("probe", sink.action("call", "/probe"))
    ids = await noisy.publish("slow", range(backlog))

    # Partitions are read in order, and this sample of the last events covers them all.
    async def is_dispatched() -> bool:
        return all([(await noisy.call("GET", "/batches", event_id=each))["items"] for each in ids[-2_000::32]])

    assert await until(is_dispatched, 600, every_s=1)
    probes = []
    for number in range(PROBES):
        probes += await quiet.publish("probe", [number])
        await asyncio.sleep(PROBE_EVERY_S)
    assert await until(lambda: "/probe" in sink.keys and len(sink.keys["/probe"]) == PROBES, 60)
    delays_ms = sorted([await start_delay_ms(quiet, event_id) for event_id in probes])
    print(f"While another tenant has {backlog - len(sink.keys['/slow']):,} batches queued, from acceptance to start:")
    print(f"  median {statistics.median(delays_ms):.0f} ms, p99 {delays_ms[PROBES * 99 // 100 - 1]:.0f} ms")
    print("  most memory:", ", ".join(f"{each.name} {peak_mb(each)} MB" for each in rig.services.processes), flush=True)


async def start_delay_ms(api: Api, event_id: str) -> float:
    event = await api.call("GET", f"/events/{event_id}")
    batch = await api.call("GET", f"/batches/{event['batches'][0]}")
    return (
        datetime.fromisoformat(batch["started_at"]) - datetime.fromisoformat(event["accepted_at"])
    ).total_seconds() * 1e3


async def batches_per_s(sink: Sink, tenants: list[Api], first: int, count: int) -> float:
    """Measures throughput. The requests have the same size however many tenants send them."""
    starts, done = enumerate(range(first, first + count, EVENTS_IN_A_REQUEST)), len(sink.keys["/work"])

    async def send() -> None:
        for turn, start in starts:
            await tenants[turn % len(tenants)].publish("work", range(start, start + EVENTS_IN_A_REQUEST))

    began = time.perf_counter()
    await asyncio.gather(*(send() for _ in range(REQUESTS_AT_ONCE)))
    assert await until(lambda: len(sink.keys["/work"]) >= done + count, 600)
    return count / (time.perf_counter() - began)


async def with_many_tenants(operator: Api, sink: Sink, tenant_count: int, count: int) -> None:
    tenants = []
    for number in range(tenant_count):
        tenants.append(await operator.new_tenant(f"t{number}"))
        await tenants[-1].save_job("work", sink.action("call", "/work", json={"n": "{{ event.getData() }}"}))
    warm_up = tenant_count * EVENTS_IN_A_REQUEST
    await batches_per_s(sink, tenants, 0, warm_up)
    one = await batches_per_s(sink, tenants[:1], warm_up, count)
    many = await batches_per_s(sink, tenants, warm_up + count, count)
    print(
        f"One tenant: {one:.0f} batches/s. {tenant_count:,} tenants: {many:.0f}, which is {many / one:.0%}", flush=True
    )


async def measure(rig: Cluster, options: argparse.Namespace) -> None:
    async with operator_of(rig.services) as operator, Sink().serving() as sink:
        if options.tenants:
            await with_many_tenants(operator, sink, options.tenants, options.batches)
        if options.backlog:
            await behind_a_backlog(rig, operator, sink, options.backlog)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backlog", type=int, default=104_000, help="some have run by the time all are dispatched")
    parser.add_argument("--tenants", type=int, default=1_000)
    parser.add_argument("--batches", type=int, default=20_000, help="for each figure of throughput")
    with cluster() as rig:
        uvloop.run(measure(rig, parser.parse_args()))


if __name__ == "__main__":
    main()
