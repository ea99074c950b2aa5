"""The one way to do a tenant's heavy CPU work: in a thread, which runs only during its slices.

A thread that ran freely would take the GIL at each of the event loop's system calls, and keep it for a whole switch
interval. So the work calls `give_way` now and then (`model/slicing.py`), and stops there once its slice is over.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from typing import Generic, TypeVar, TypeVarTuple

from hookline.model.codec import encode, encode_if_quick
from hookline.model.events import Stored
from hookline.model.slicing import PIECE_SIZE, SMALL_SIZE, this_thread, weight
from hookline.sharing.pacing import pace
from hookline.sharing.per_loop import PerLoop
from hookline.sharing.serving import served_tenant
from hookline.sharing.slices import next_slice
from hookline.sharing.turns import Turns

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

THREADS = 16  # a tenant has one at most
OVERRUN_S = 0.05  # how long other work waits for one that does not give way
SWITCH_INTERVAL_S = 0.0005  # how long the event loop waits for it, each time
SIZE_PER_US = 32

# Work that was given up keeps its thread until it next gives way.
_pool = ThreadPoolExecutor(max_workers=2 * THREADS, thread_name_prefix="heavy")
_turns = PerLoop(lambda: Turns(THREADS, most_each=1))


class AbandonedError(BaseException):
    """Ends work that nobody waits for. It is not an Exception, which the work might catch."""


async def run_heavy(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """In the served tenant's turn."""
    return await run_in_turn(served_tenant.get(), partial(work, *arguments))


async def run_sized(size: int, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """For work in proportion to `size` bytes or characters. It stays on the event loop if they are few."""
    if size > PIECE_SIZE:
        return await run_heavy(work, *arguments)
    await pace(size / SIZE_PER_US)
    return work(*arguments)


async def run_on(value: object, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """For work in proportion to the size of a JSON value or a struct."""
    if weight(value, SMALL_SIZE) <= SMALL_SIZE:  # most are, and this spares clearing the room for a whole piece
        return work(*arguments)
    return await run_sized(weight(value), work, *arguments)


async def encode_in_turn(stored: Stored) -> str:
    return encode_if_quick(stored) or await run_sized(weight(stored), encode, stored)


async def run_in_turn(tenant: Hashable, work: Callable[[], T]) -> T:
    async with _turns.get().place(tenant):
        return await _SlicedWork(work).run()


class _SlicedWork(Generic[T]):
    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._stopped = asyncio.Event()  # it waits for a slice, or has ended
        self._slices = threading.Semaphore(0)
        self._slice_s = self._slice_ends_at = 0.0
        self._is_abandoned = False

    async def run(self) -> T:
        outcome: asyncio.Future[T] | None = None
        try:
            while outcome is None or not outcome.done():
                async with next_slice() as self._slice_s:
                    self._stopped.clear()
                    self._slices.release()
                    if outcome is None:
                        outcome = self._loop.run_in_executor(_pool, copy_context().run, self._run_in_thread)
                        outcome.add_done_callback(lambda _: self._stopped.set())
                    with suppress(TimeoutError):
                        async with asyncio.timeout(OVERRUN_S):
                            await self._stopped.wait()
                await self._stopped.wait()
            return outcome.result()
        finally:
            self._is_abandoned = True
            self._slices.release()
            if outcome is not None:
                outcome.cancel()
                outcome = None  # or an error's traceback, through this frame, would keep the work's data in a cycle

    def _run_in_thread(self) -> T:
        self._wait_for_slice()
        this_thread.give_way = self._give_way
        try:
            return self._work()
        finally:
            this_thread.give_way = None

    def _give_way(self) -> None:
        # A loop that runs its executor's work itself could never hand out another slice.
        if time.perf_counter() >= self._slice_ends_at and threading.get_ident() != self._loop_thread:
            if not self._is_abandoned:
                self._loop.call_soon_threadsafe(self._stopped.set)
            self._wait_for_slice()

    def _wait_for_slice(self) -> None:
        while not self._is_abandoned and not self._slices.acquire(timeout=1):
            if self._loop.is_closed():
                raise AbandonedError
        if self._is_abandoned:
            raise AbandonedError
        self._slice_ends_at = time.perf_counter() + self._slice_s
