"""Messages that have been read ahead, and wait for `receive`."""

import asyncio
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress

from hookline.adapters.bus.interface import Delivery

RECEIVE_TIMEOUT_S = 1.0


class Buffer:
    """Its memory is bounded, since the reader adds one bounded read at a time, and only when it is empty."""

    def __init__(self) -> None:
        self._deliveries = deque[Delivery]()
        self._filled = asyncio.Event()
        self._emptied = asyncio.Event()
        self._emptied.set()

    def __len__(self) -> int:
        return len(self._deliveries)

    def add(self, deliveries: Iterable[Delivery]) -> None:
        self._deliveries.extend(deliveries)
        self._signal()

    def put_back(self, deliveries: Sequence[Delivery]) -> None:
        self._deliveries.extendleft(reversed(deliveries))
        self._signal()

    def clear(self) -> None:
        self._deliveries.clear()
        self._signal()

    async def take(self, limit: int) -> list[Delivery]:
        """Nothing is awaited once deliveries are taken, so a cancelled call loses none."""
        if not self._deliveries:
            with suppress(TimeoutError):
                async with asyncio.timeout(RECEIVE_TIMEOUT_S):
                    while not self._deliveries:
                        await self._filled.wait()
        taken = [self._deliveries.popleft() for _ in range(min(limit, len(self._deliveries)))]
        self._signal()
        return taken

    async def wait_until_empty(self) -> None:
        await self._emptied.wait()

    def _signal(self) -> None:
        if self._deliveries:
            self._emptied.clear()
            self._filled.set()
        else:
            self._filled.clear()
            self._emptied.set()
