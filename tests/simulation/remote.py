"""The servers that jobs call, which keep a note of each request."""

import asyncio
import contextlib
from dataclasses import dataclass
from math import inf

from hookline.adapters.http.exchange import RequestError, Response, Silence

HANG_S = 5

ALL_WELL_FROM_S = 300  # or bad luck could keep a held call failing until the seed's end


@dataclass
class Call:
    url: str
    key: str
    process: object
    at_s: float
    fails: bool
    is_through_connection: bool
    ended_at_s: float = inf


def may_repeat(first, again):
    """Whether a process was dead or frozen between two requests. That of one that thaws may arrive second."""
    silences = (*first.process.silences, *again.process.silences)
    return any(start <= again.at_s and first.at_s <= end for start, end in silences)


class SimulatedHttp(contextlib.AbstractAsyncContextManager):
    def __init__(self, process):
        self._process = process

    async def __aexit__(self, *_):
        pass

    async def send(self, request, *, timeout_s, accepts):
        process, world = self._process, self._process.world
        await process.travel()
        fails = (world.weather.strikes("failed call") and world.loop.time() < ALL_WELL_FROM_S) or world.system.is_down
        call = Call(
            request.url, request.headers["Idempotency-Key"], process, world.loop.time(), fails, bool(request.within)
        )
        world.calls.append(call)
        world.note(f"{process.name} calls {request.url}{', which fails' if fails else ''}")
        process.may_crash("crash in a call")
        longest_s = world.random.choices([0.05, 1, 15], weights=[20, 10, 1])[0]  # the last outlasts a heartbeat
        await asyncio.sleep(HANG_S if request.url.endswith("/hang") else world.random.uniform(0, longest_s))
        call.ended_at_s = world.loop.time()
        await process.travel()
        if fails and world.random.random() < 0.3:
            raise RequestError("the connection broke", retryable=True, silence=Silence.UNANSWERED)
        return Response(503 if fails else 200, {}, b"", request.url)
