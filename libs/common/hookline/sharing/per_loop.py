"""State that lasts as long as an event loop, for what is too widely used to be passed in."""

import asyncio
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class PerLoop(threading.local, Generic[T]):
    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._loop: asyncio.AbstractEventLoop | None = None

    def get(self) -> T:
        if (loop := asyncio.get_running_loop()) is not self._loop:
            self._loop, self._value = loop, self._make()
        return self._value
