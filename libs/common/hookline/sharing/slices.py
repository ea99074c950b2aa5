"""Shares the interpreter: one slice of a tenant's CPU work at a time, and before each the event loop catches up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from hookline.sharing.per_loop import PerLoop

SLICE_S = 0.002
LONGEST_SLICE_S = 0.01
# One event takes many passes of the loop, each of which would otherwise wait for a slice. An idle pass takes 10 µs.
PASSES_BETWEEN = 8

_lock = PerLoop(asyncio.Lock)


@asynccontextmanager
async def next_slice() -> AsyncIterator[float]:
    """Gives the slice's seconds. They grow if the loop is busy, so that heavy work still gets its share of time."""
    loop = asyncio.get_running_loop()
    async with _lock.get():
        start = loop.time()
        for _ in range(PASSES_BETWEEN):
            await asyncio.sleep(0)
            if loop.time() - start > 2 * SLICE_S:
                break
        yield min(max(loop.time() - start, SLICE_S), LONGEST_SLICE_S)
