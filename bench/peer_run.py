"""Runs a workload on a peer (DBOS or Temporal) inside a fresh process, which prints one result."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

import aiohttp
import msgspec

from sink_server import SinkClient
from workloads import IN_FLIGHT, Result, Row, expect, in_lanes, timed

WARM_UP = 100


class PeerTask(NamedTuple):
    """The arguments of a peer's process."""

    server: str
    sink_url: str
    row: Row
    size: int

    @classmethod
    def from_arguments(cls) -> "PeerTask":
        server, sink_url, row, size = sys.argv[1:]
        return cls(server, sink_url, Row(row), int(size))


@asynccontextmanager
async def sink_of(task: PeerTask) -> AsyncIterator[SinkClient]:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=IN_FLIGHT)) as session:
        yield SinkClient(session, task.sink_url)


async def run_task(task: PeerTask, sink: SinkClient, run_workflow: Callable[[int], Awaitable[object]]) -> None:
    row = task.row

    async def run_checked(number: int) -> None:
        wanted = "done-True" if row.is_pipeline else f"order-{number}" if row.is_latency else number
        expect(await run_workflow(number), wanted, "result of a workflow")

    async def run_all(count: int) -> Result:
        numbers = [count] if row is Row.FAN_OUT else range(count)
        result = await timed(row, count, in_lanes(IN_FLIGHT if row.is_pipeline else 1, numbers, run_checked))
        await sink.check_and_forget(row.labels(count))
        return result

    await run_all(min(task.size, WARM_UP))
    print(msgspec.json.encode(await run_all(task.size)).decode())
