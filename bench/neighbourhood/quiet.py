"""The quiet tenant. It sends from a process of its own, so that making its neighbour's load does not delay it."""

import asyncio
import math
import multiprocessing
import statistics
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from multiprocessing.connection import Connection
from typing import NamedTuple
from uuid import uuid4

import aiohttp

from rig import Api, until

JOB = "probe"
MOST_WAIT_S = 30


class Probe(NamedTuple):
    """The job that the quiet tenant's events start."""

    actions: Sequence[object]
    every_s: float = 0.2
    waits_s: float = 0  # what the job itself asks to wait, which is no delay


class Delays(list[float]):
    """For each event, the milliseconds from sending it to its batch's end. Infinite if that did not succeed."""

    @property
    def p50(self) -> float:
        return statistics.median(self)

    @property
    def p99(self) -> float:
        return sorted(self)[math.ceil(len(self) * 0.99) - 1]


@asynccontextmanager
async def probing(tenant: Api, probe: Probe) -> AsyncIterator[Delays]:
    """Sends events while the block runs. The delays are filled in when it ends."""
    context = multiprocessing.get_context("spawn")
    near, far = context.Pipe()
    sender = context.Process(target=_send, args=(tenant.url, tenant.key, probe.every_s, far), daemon=True)
    sender.start()
    delays = Delays()
    try:
        await asyncio.to_thread(near.recv)
        yield delays
        near.send("stop")
        sent: list[tuple[float, str | None]] = await asyncio.to_thread(near.recv)
    finally:
        sender.kill()
    ends: dict[str | None, float] = {}

    async def have_ended() -> bool:
        for batch in await tenant.items("/batches", status="success"):
            ends[batch["event_id"]] = datetime.fromisoformat(batch["finished_at"]).timestamp()
        return all(event_id in ends for _, event_id in sent if event_id)

    await until(have_ended, MOST_WAIT_S, every_s=0.5)
    delays += [(ends.get(event_id, math.inf) - sent_at - probe.waits_s) * 1e3 for sent_at, event_id in sent]


def _send(url: str, key: str, every_s: float, parent: Connection) -> None:
    asyncio.run(_send_until_told(url, key, every_s, parent))


async def _send_until_told(url: str, key: str, every_s: float, parent: Connection) -> None:
    """Keeps its pace however slow the answers are, or a stall would hide its own victims."""
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(MOST_WAIT_S)) as session:
        tenant, sending = Api(session, url, key), []
        parent.send("ready")
        while not parent.poll():
            sending.append(asyncio.create_task(_send_one(tenant)))
            await asyncio.sleep(every_s)
        parent.send(await asyncio.gather(*sending))


async def _send_one(tenant: Api) -> tuple[float, str | None]:
    sent_at = time.time()
    with suppress(aiohttp.ClientError, TimeoutError):
        event = {"specversion": "1.0", "id": uuid4().hex, "source": "bench", "type": JOB, "data": 1}
        return sent_at, (await tenant.call("POST", "/events", [event]))["event_ids"][0]
    return sent_at, None
