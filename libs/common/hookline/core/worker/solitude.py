"""Lets one piece of work run alone in its process, without holding up the rest for long."""

import asyncio
import contextlib
from collections.abc import Callable

WAIT_FOR_OTHERS_S = 0.5
OTHERS_WAIT_S = 2.0
NEXT_WAITS_S = 20.0  # in case the one that runs alone waits for something that the next has

Leave = Callable[[], None]


class Solitude:
    def __init__(self) -> None:
        self._line = asyncio.Lock()  # of those that are to run alone; so all others get a turn between two of them
        self._door = asyncio.Lock()
        self._inside = 0
        self._is_empty = asyncio.Event()
        self._is_empty.set()

    async def enter_with_others(self) -> Leave:
        async with self._door:
            self._inside += 1
            self._is_empty.clear()
        return self._leave

    async def enter_alone(self) -> Leave:
        with contextlib.ExitStack() as held:
            await self._line.acquire()
            held.callback(_release_within(self._line, NEXT_WAITS_S))
            await self._door.acquire()
            held.callback(_release_within(self._door, WAIT_FOR_OTHERS_S + OTHERS_WAIT_S))
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._is_empty.wait(), WAIT_FOR_OTHERS_S)
            return held.pop_all().close

    def _leave(self) -> None:
        self._inside -= 1
        if not self._inside:
            self._is_empty.set()


def _release_within(lock: asyncio.Lock, seconds: float) -> Leave:
    """Releases the lock once: when the result is called, or after that long."""
    once = contextlib.ExitStack()
    once.callback(lock.release)
    once.callback(asyncio.get_running_loop().call_later(seconds, once.close).cancel)
    return once.close
