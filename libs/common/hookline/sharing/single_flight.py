"""Lets callers that need the same thing share one making of it."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class SingleFlight(Generic[K, V]):
    """The work has a task of its own, so it goes on when a caller gives up, and the next need not start again."""

    def __init__(self) -> None:
        self._tasks: dict[K, asyncio.Task[V]] = {}

    async def run(self, key: K, work: Callable[[], Awaitable[V]]) -> V:
        if key not in self._tasks:
            self._tasks[key] = task = asyncio.create_task(self._run(key, work))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())  # in case nobody awaits its error
        return await asyncio.shield(self._tasks[key])

    async def _run(self, key: K, work: Callable[[], Awaitable[V]]) -> V:
        try:
            return await work()
        finally:
            del self._tasks[key]
