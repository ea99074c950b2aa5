"""A connection's rate through kills, a long outage, what a connection costs, and large files in and out."""

import argparse
import asyncio
import random
import statistics
import sys
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import AsyncIterator

import uvloop
from aiohttp import web

from local_cluster.ports import HOST, free_port
from meters import database_of
from rig import Api, Cluster, cluster, cpu_s, operator_of, peak_mb, serving, until

KINDS = ("gateway", "dispatcher", *["executor"] * 3, *["loop-worker"] * 2)
NUMBER = "{{ event.getData() }}"
MOST_MB = 300


class Receiver:
    def __init__(self) -> None:
        self.url = f"http://{HOST}:{(port := free_port())}"
        self.is_down = False
        self.taken: list[tuple[float, str]] = []  # when, and the path's last part
        self.refused: list[float] = []
        self.size = 0
        self.port = port

    async def wait_for(self, count: int) -> None:
        assert await until(lambda: len(self.taken) >= count, 120 + count / 50), f"{len(self.taken):,} of {count:,} came"

    async def answer(self, request: web.BaseRequest) -> web.Response:
        if self.is_down:
            self.refused.append(time.monotonic())
            return web.Response(status=503)
        self.taken.append((time.monotonic(), request.path.rpartition("/")[2]))
        async for chunk in request.content.iter_any():
            self.size += len(chunk)
        return web.json_response({"ok": True})


def post(url: str, **settings: object) -> dict[str, object]:
    return {"name": "call", "type": "http_request", "method": "POST", "url": url, **settings}


def each(*actions: object, **settings: object) -> dict[str, object]:
    return {"name": "each", "type": "loop", "actions": actions, **settings}


async def settle(api: Api) -> None:
    async def have_ended() -> bool:
        return not await api.has_batches("queued", "running")

    assert await until(have_ended, 300, every_s=0.5)
    assert not await api.has_batches("error")


async def rate(rig: Cluster, api: Api, receiver: Receiver, options: argparse.Namespace) -> bool:
    """Half of the calls are batches of their own, and half are a loop's elements."""
    half = 50 * options.rate_seconds
    await api.call("PUT", "/connections/crm", {"url": receiver.url, "rate": {"limit": 100, "per_seconds": 1}})
    await api.save_job("single", post(f"/{NUMBER}", connection="crm"))
    source = {"template": f"{{% for n in range({half}) %}}{{{{ loopHelper.add(n) }}}}{{% endfor %}}"}
    await api.save_job("many", each(post("/e{{ loopElement }}", connection="crm"), source=source, max_parallel=200))
    await api.publish("many", [0])
    await api.publish("single", range(half))
    workers = [process for process in rig.services.processes if process.name.startswith(("executor", "loop-worker"))]
    kills = 0
    while not await until(lambda: len(receiver.taken) > 2 * half - 1_000, options.kill_every_seconds):
        victim, kills = workers[kills * 2 % len(workers)], kills + 1
        victim.kill()
        await asyncio.to_thread(victim.start)
    await settle(api)
    times = [at for at, _ in receiver.taken]
    most = max(bisect_left(times, at + 1) - place for place, at in enumerate(times))
    mean, repeats = len(times) / (times[-1] - times[0]), len(times) - len({name for _, name in receiver.taken})
    print(
        f"rate 100: {len(times):,} calls, {kills} kills, {repeats} repeats; "
        f"at most {most} in any second, mean {mean:.1f}"
    )
    return most <= 110 and mean >= 90 and len(times) - repeats == 2 * half


async def outage(rig: Cluster, api: Api, receiver: Receiver, options: argparse.Namespace) -> bool:
    calls, keys = options.calls, options.keys
    await api.call("PUT", "/connections/crm", {"url": receiver.url})
    in_order = {"limit": 1, "key": f"{{{{ event.getData() % {keys} }}}}", "on_error": "hold"}
    for job in ("undisturbed", "disturbed"):
        await api.save_job(job, post(f"/{NUMBER}", connection="crm"), concurrency=in_order)
    await api.call("POST", "/hooks/undisturbed/pause")
    await queue_up(rig, api, "undisturbed", calls)
    await api.call("POST", "/hooks/undisturbed/unpause")
    usual = await drain(api, receiver, calls)
    receiver.taken.clear()
    receiver.is_down, began = True, time.monotonic()
    await queue_up(rig, api, "disturbed", calls)
    await asyncio.sleep(max(began + options.outage_seconds / 2 - time.monotonic(), 0))
    processes, idle_from = [*rig.services.processes, rig.postgres], time.monotonic()
    before = sum(map(cpu_s, processes))
    await asyncio.sleep(max(began + options.outage_seconds - time.monotonic(), 10))
    share = (sum(map(cpu_s, processes)) - before) / (time.monotonic() - idle_from)
    state = (await api.call("GET", "/connections/crm"))["state"]
    at_first = sum(at < receiver.refused[0] + 0.9 for at in receiver.refused)
    print(
        f"outage of {time.monotonic() - began:.0f} s: {at_first} calls as it began, "
        f"then {len(receiver.refused) - at_first} probes"
    )
    print(f"  {state['status']}, {state['waiting']:,} calls waiting; the cluster used {share:.1%} of a core")
    receiver.is_down = False
    after = await drain(api, receiver, calls)
    by_key = defaultdict(list)
    for _, name in receiver.taken:
        by_key[int(name) % keys].append(int(name))
    is_in_order = all(numbers == list(range(key, calls, keys)) for key, numbers in by_key.items())
    print(
        f"  afterwards {after:.0f} calls a second, against {usual:.0f} with no outage; "
        f"each once and in order: {is_in_order}"
    )
    return is_in_order and after >= usual / 2


async def queue_up(rig: Cluster, api: Api, job: str, count: int) -> None:
    """A key's events are published one after another, each once the one before has its batch."""
    async with database_of(rig) as database:
        for start in range(0, count, 1_000):
            await api.publish(job, range(start, stop := min(start + 1_000, count)))
            while await database.fetchval("SELECT count(*) FROM batches WHERE job = $1", job) < stop:
                await asyncio.sleep(0.1)


async def drain(api: Api, receiver: Receiver, count: int) -> float:
    """Calls a second, from the first that is taken to the last."""
    await receiver.wait_for(count)
    await settle(api)
    return count / (receiver.taken[-1][0] - receiver.taken[0][0])


async def cost(rig: Cluster, api: Api, receiver: Receiver, options: argparse.Namespace) -> bool:
    """Many short rounds in a shuffled order, since the machine's speed drifts. The first warms up."""
    await api.call("PUT", "/connections/crm", {"url": receiver.url})
    await api.save_job("plain", post(f"{receiver.url}/{NUMBER}"))
    await api.save_job("through", post(f"/{NUMBER}", connection="crm"))
    count, processes, order = 3_000, [*rig.services.processes, rig.postgres], random.Random(0)
    spent: dict[str, list[tuple[float, float]]] = {"plain": [], "through": []}
    for turn in range(options.rounds + 1):
        for job in order.sample(list(spent), 2):
            receiver.taken.clear()
            began, before = time.monotonic(), sum(map(cpu_s, processes))
            await api.publish(job, range(turn * count, (turn + 1) * count))
            await receiver.wait_for(count)
            took_s = receiver.taken[-1][0] - began
            await settle(api)
            spent[job].append((took_s, sum(map(cpu_s, processes)) - before))
    pairs = list(zip(spent["plain"], spent["through"], strict=True))[1:]
    more_time, more_cpu = (statistics.median(through[n] / plain[n] - 1 for plain, through in pairs) for n in (0, 1))
    speed = count / statistics.median(plain[0] for plain, _ in pairs)
    print(
        f"a connection with no limits: {more_time:+.1%} time and {more_cpu:+.1%} CPU, "
        f"against {speed:.0f} plain calls a second"
    )
    return more_time <= 0.05


async def upload(api: Api, name: str, chunks: AsyncIterator[bytes]) -> None:
    headers = {"Authorization": f"Bearer {api.key}"}
    async with api.session.put(f"{api.url}/api/v1/files/{name}", data=chunks, headers=headers) as response:
        response.raise_for_status()


async def run_once(api: Api, *actions: object) -> dict[str, int]:
    await api.save_job("once", *actions, trigger={"type": "job"})
    path = f"/batches/{(await api.call('POST', '/hooks/once/run', {}))['batch']}"
    while not (batch := await api.call("GET", path, wait=30))["finished_at"]:
        pass
    assert batch["status"] == "success", batch["error"]
    return dict(batch["actions"][0]["result"])


def fits_in_memory(rig: Cluster, what: str, began: float) -> bool:
    peaks = Counter({process.name: peak_mb(process) for process in rig.services.processes})
    print(
        f"{what}: {time.monotonic() - began:.0f} s; at most",
        ", ".join(f"{name} {mb} MB" for name, mb in peaks.most_common(3)),
    )
    return max(peaks.values()) < MOST_MB


async def send_file(rig: Cluster, api: Api, receiver: Receiver, options: argparse.Namespace) -> bool:
    async def chunks() -> AsyncIterator[bytes]:
        for _ in range(1024):
            yield bytes(1 << 20)

    await upload(api, "large.bin", chunks())
    began = time.monotonic()
    await run_once(api, post(receiver.url, file="/large.bin"))
    assert receiver.size == 1 << 30
    await run_once(api, post(receiver.url, multipart={"part": {"file": "/large.bin"}}))
    return fits_in_memory(rig, "1 GiB sent as a body, and as a part", began)


async def csv_rows(rig: Cluster, api: Api, receiver: Receiver, options: argparse.Namespace) -> bool:
    async def chunks() -> AsyncIterator[bytes]:
        yield b"id;name;email;city\r\n"
        for start in range(0, options.rows, 1_000):
            yield "".join(f"{n};Name {n};m{n}@example.com;Köln\r\n" for n in range(start, start + 1_000)).encode()

    await upload(api, "rows.csv", chunks())
    began, say = time.monotonic(), {"name": "say", "type": "render_template", "template": "{{ loopElement.email }}"}
    assert (await run_once(api, each(say, source={"file": "/rows.csv"}, max_parallel=256)))["success"] == options.rows
    return fits_in_memory(rig, f"a loop over a CSV of {options.rows:,} rows", began)


PARTS = {"rate": rate, "outage": outage, "cost": cost, "file": send_file, "csv": csv_rows}


async def measure(rig: Cluster, part: str, options: argparse.Namespace) -> bool:
    receiver = Receiver()
    async with operator_of(rig.services) as operator, serving(receiver.answer, receiver.port):
        return await PARTS[part](rig, await operator.new_tenant("bench"), receiver, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rate-seconds", type=int, default=120)
    parser.add_argument("--kill-every-seconds", type=int, default=20)
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--keys", type=int, default=1_000)
    parser.add_argument("--outage-seconds", type=int, default=600)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options, missed = parser.parse_args(), []
    for part in options.parts:
        with cluster(KINDS) as rig:
            if not uvloop.run(measure(rig, part, options)):
                missed.append(part)
    sys.exit(f"Missed: {', '.join(missed)}" if missed else None)


if __name__ == "__main__":
    main()
