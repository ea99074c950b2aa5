"""What a row works with: its own tenants on a stage, and the ways to give them work and to see it end."""

import asyncio
import itertools
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cache
from typing import NamedTuple, TypeVar

from local_cluster.errors import ClusterError
from neighbourhood.quiet import Probe
from neighbourhood.stage import Setup, Stage
from rig import Api, until

T = TypeVar("T")
U = TypeVar("U")

MOST_S = 1_800
RENDER = {"name": "note", "type": "render_template", "template": "done"}

Act = Callable[[], Awaitable[None]]  # does the neighbour's thing once, and returns when all of its work has ended


class Scene:
    def __init__(self, stage: Stage, name: str, scale: float) -> None:
        self.stage = stage
        self.notes: list[str] = []
        self._prefix = f"{name}--"
        self._scale = scale
        self._numbers = itertools.count()
        self._expected = 0

    def sized(self, count: int) -> int:
        return max(1, round(count * self._scale))

    def new_numbers(self, count: int) -> list[int]:
        return list(itertools.islice(self._numbers, count))

    async def neighbour(self, **limits: int) -> Api:
        return await self.stage.operator.new_tenant(f"{self._prefix}{next(self._numbers)}", **limits)

    async def neighbours(self, count: int) -> list[Api]:
        return await side_by_side(lambda _: self.neighbour(), range(count))

    async def publish_large(self, tenant: Api, event_type: str, data: bytes) -> None:
        head = {"ce-specversion": "1.0", "ce-id": str(next(self._numbers)), "ce-source": "bench", "ce-type": event_type}
        await tenant.send("POST", "/events", data, {"Content-Type": "application/json", **head})

    async def until_succeeded(self, count: int) -> None:
        """Waits until `count` more of the neighbours' batches have ended, and raises unless they all succeeded."""
        self._expected += count
        if not await until(self._have_ended, MOST_S, every_s=0.5):
            raise ClusterError(f"the neighbours' batches did not end within {MOST_S} s")

    async def _have_ended(self) -> bool:
        database, theirs = self.stage.database, f"tenant >= '{self._prefix}' AND tenant < '{self._prefix}~'"
        assert database
        for status in ("queued", "running", "waiting"):
            query = f"SELECT 1 FROM batches WHERE status = '{status}' AND {theirs} ORDER BY tenant, id LIMIT 1"
            if await database.fetchval(query):
                return False
        if error := await database.fetchval(f"SELECT error FROM batches WHERE status = 'error' AND {theirs} LIMIT 1"):
            raise ClusterError(f"a neighbour's batch failed: {error}")
        ended: int = await database.fetchval(f"SELECT count(*) FROM batches WHERE status = 'success' AND {theirs}")
        return ended >= self._expected


async def one_call(stage: Stage, _: Api) -> Probe:
    call = {"name": "call", "type": "http_request", "method": "POST", "url": stage.quiet_sink.url, "json": {"id": "b"}}
    return Probe([call])


class Row(NamedTuple):
    name: str
    title: str
    play: Callable[[Scene], AbstractAsyncContextManager[Act]]
    setup: Setup
    probe: Callable[[Stage, Api], Awaitable[Probe]]
    repeats: bool


def row(
    title: str,
    setup: Setup = Setup.CLUSTER,
    probe: Callable[[Stage, Api], Awaitable[Probe]] = one_call,
    repeats: bool = True,
) -> Callable[[Callable[[Scene], AsyncIterator[Act]]], Row]:
    """Makes a row of a generator, which prepares the neighbours and yields their act. A short act is repeated."""

    def of(play: Callable[[Scene], AsyncIterator[Act]]) -> Row:
        return Row(play.__name__.replace("_", "-"), title, asynccontextmanager(play), setup, probe, repeats)

    return of


async def side_by_side(work: Callable[[T], Awaitable[U]], items: Iterable[T], at_once: int = 16) -> list[U]:
    left, results = iter(items), []

    async def keep_working() -> None:
        for item in left:
            results.append(await work(item))

    await asyncio.gather(*(keep_working() for _ in range(at_once)))
    return results


@cache
def orders(size_bytes: int) -> bytes:
    """A JSON list of about that size. Its objects are small, so it takes several times as much once parsed."""

    def order(number: int) -> str:
        return json.dumps({"id": 1_000_000 + number, "sku": f"A-{number:07}", "paid": True, "tags": ["new", "web"]})

    return f"[{','.join(map(order, range(size_bytes // (len(order(0)) + 1))))}]".encode()
