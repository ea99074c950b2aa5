"""Lets those who lost the same guard try again one at a time. All at once, only one would win each round."""

import asyncio
from collections.abc import Callable, Hashable
from weakref import WeakValueDictionary

MOST_TURN_S = 0.25


class RetryLines:
    """A task's turn lasts until its next commit has ended, or the task has. One that is slow to get there loses it."""

    def __init__(self) -> None:
        self._lines = WeakValueDictionary[Hashable, asyncio.Lock]()
        self._turn_endings: dict[asyncio.Task[object] | None, Callable[[], None]] = {}

    async def wait_for_turn(self, guard: Hashable) -> None:
        line, task = self._lines.setdefault(guard, asyncio.Lock()), asyncio.current_task()
        assert task
        await line.acquire()

        def end(_: object = None) -> None:
            if self._turn_endings.get(task) is end:
                del self._turn_endings[task]
                timeout.cancel()
                task.remove_done_callback(end)
                line.release()

        self._turn_endings[task] = end
        timeout = asyncio.get_running_loop().call_later(MOST_TURN_S, end)
        task.add_done_callback(end)

    def end_turn(self) -> None:
        if self._turn_endings and (end := self._turn_endings.get(asyncio.current_task())):
            end()
