"""What the benchmarks share: a real cluster on loopback, a client for it, and a server for its jobs to call."""

import asyncio
import io
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
import psutil
from aiohttp import web

from delay import DistantPostgres
from local_cluster.kafka import Kafka
from local_cluster.ports import HOST, free_port
from local_cluster.postgres import Postgres, temporary_data_dir
from local_cluster.process import Process
from local_cluster.services import HOOKLINE, SERVICES, Services

MB = 1_000_000
EVENTS_AT_ONCE = 500
NO_RATE_LIMIT = {"events_per_second": 1_000_000}


class Cluster(NamedTuple):
    kafka: Kafka
    postgres: Postgres
    services: Services
    delay: DistantPostgres | None = None


@contextmanager
def cluster(
    kinds: Sequence[str] = SERVICES,
    settings: Mapping[str, str] | None = None,
    memory_limits: Mapping[str, int] | None = None,
    program: Path = HOOKLINE,
    postgres_settings: Mapping[str, str] | None = None,
    is_distant: bool = False,
) -> Iterator[Cluster]:
    settings = {"HOOKLINE_EGRESS_ALLOW": f"{HOST}/32", **(settings or {})}
    with (
        temporary_data_dir() as folder,
        Postgres(folder, postgres_settings) as postgres,
        DistantPostgres(folder, postgres) if is_distant else nullcontext() as delay,
        Kafka(folder) as kafka,
        Services(
            folder,
            database_url=(delay or postgres).url,
            kafka_servers=kafka.servers,
            kinds=kinds,
            settings=settings,
            memory_limits=memory_limits,
            program=program,
        ) as services,
    ):
        yield Cluster(kafka, postgres, services, delay)


def peak_mb(process: Process) -> int:
    """Linux's own high-water mark of resident memory, since the process started."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return round(int(status.partition("VmHWM:")[2].split()[0]) * 1024 / MB)


def cpu_s(process: Process) -> float:
    """The CPU seconds that the process and its children have used."""
    top = psutil.Process(process.pid)
    while True:
        with suppress(psutil.NoSuchProcess):  # a child that has just ended now counts in its parent's time
            return sum(sum(each.cpu_times()[:4]) for each in (top, *top.children()))
        process.check_alive()


async def until(holds: Callable[[], Awaitable[object] | object], most_s: float, every_s: float = 0.05) -> bool:
    deadline = time.monotonic() + most_s
    while not (await answer if isinstance(answer := holds(), Awaitable) else answer):
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(every_s)
    return True


class Api(NamedTuple):
    session: aiohttp.ClientSession
    url: str
    key: str

    async def call(self, method: str, path: str, body: object = None, **query: str | int) -> Any:
        address, headers = f"{self.url}/api/v1{path}", {"Authorization": f"Bearer {self.key}"}
        async with self.session.request(method, address, json=body, params=query, headers=headers) as response:
            response.raise_for_status()
            return await response.json() if response.status != 204 else None

    async def send(self, method: str, path: str, body: bytes = b"", headers: Mapping[str, str] | None = None) -> None:
        """For a body that is encoded already, or an answer that is not needed."""
        address, headers = f"{self.url}/api/v1{path}", {"Authorization": f"Bearer {self.key}", **(headers or {})}
        async with self.session.request(method, address, data=io.BytesIO(body), headers=headers) as response:
            response.raise_for_status()
            await response.read()

    async def items(self, path: str, **query: str | int) -> list[Any]:
        page = await self.call("GET", path, limit=1000, **query)
        found: list[Any] = page["items"]
        while page["next"]:
            page = await self.call("GET", path, limit=1000, cursor=page["next"], **query)
            found += page["items"]
        return found

    async def has_batches(self, *statuses: str) -> bool:
        return any([(await self.call("GET", "/batches", status=status, limit=1))["items"] for status in statuses])

    async def new_tenant(self, name: str, **limits: int) -> "Api":
        created = await self.call("POST", "/tenants", {"name": name, "limits": NO_RATE_LIMIT | limits})
        return self._replace(key=created["api_key"])

    async def save_job(self, name: str, *actions: object, **settings: object) -> None:
        """Saves a job that, unless it is given a trigger, starts on events whose type is the job's name."""
        trigger = {"type": "event", "event_type": name}
        await self.call("PUT", f"/hooks/{name}", {"trigger": trigger, "actions": actions, **settings})

    async def publish(self, job: str, numbers: Iterable[int]) -> list[str]:
        """Publishes an event for each number. Its id comes from the number, so a repeat is deduplicated."""
        events = [
            {"specversion": "1.0", "id": f"{job}-{n}", "source": "bench", "type": job, "data": n} for n in numbers
        ]
        ids: list[str] = []
        for start in range(0, len(events), EVENTS_AT_ONCE):
            ids += (await self.call("POST", "/events", events[start : start + EVENTS_AT_ONCE]))["event_ids"]
        return ids


@asynccontextmanager
async def operator_of(services: Services) -> AsyncIterator[Api]:
    async with aiohttp.ClientSession() as session:
        yield Api(session, services.url, services.operator_key)


@asynccontextmanager
async def serving(answer: Callable[[web.BaseRequest], Awaitable[web.Response]], port: int) -> AsyncIterator[None]:
    runner = web.ServerRunner(web.Server(answer, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, HOST, port, backlog=2048).start()
    try:
        yield
    finally:
        await runner.cleanup()


class Sink:
    """Notes each call's idempotency key under its path, and answers after the seconds in its `?sleep=`."""

    def __init__(self) -> None:
        self.keys: defaultdict[str, list[str]] = defaultdict(list)
        self.answers: dict[str, bytes] = {}  # JSON, by path
        self._port = free_port()

    def action(self, name: str, path: str, **settings: object) -> dict[str, object]:
        url = f"http://{HOST}:{self._port}{path}"
        return {"name": name, "type": "http_request", "method": "POST", "url": url, **settings}

    @asynccontextmanager
    async def serving(self) -> AsyncIterator["Sink"]:
        async with serving(self._answer, self._port):
            yield self

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        self.keys[request.path].append(request.headers["Idempotency-Key"])
        if seconds := request.query.get("sleep"):
            await asyncio.sleep(float(seconds))
        return web.Response(body=self.answers.get(request.path, b'{"ok": true}'), content_type="application/json")
