"""State that lasts as long as an event loop, for what is too widely used to be passed in."""

import asyncio
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class PerLoop(threading.local, Generic[T]):
    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._kept: tuple[asyncio.AbstractEventLoop, T] | None = None

    def get(self) -> T:
        # A thread runs one loop at a time. Asking which costs a system call, before Python 3.12.
        if (kept := self._kept) is None or not kept[0].is_running():
            kept = self._kept = asyncio.get_running_loop(), self._make()
        return kept[1]
