"""Time, ids and randomness, in one object that a simulation can replace."""

import asyncio
import random
import time

from hookline.model.ids import ordered_id


class Clock:
    def __init__(self) -> None:
        self.random = random.Random()
        self._last_id_us = 0

    def now_us(self) -> int:
        return time.time_ns() // 1000

    def now_ms(self) -> int:
        return self.now_us() // 1000

    async def sleep_until(self, at_ms: int) -> None:
        await asyncio.sleep(max(at_ms - self.now_ms(), 0) / 1000)

    def new_id(self) -> str:
        """Sorts after every id that this process made before."""
        self._last_id_us = max(self.now_us(), self._last_id_us + 1)
        return ordered_id(self._last_id_us, self.random.getrandbits(60))

    def new_trace_id(self) -> str:
        return f"{self.random.getrandbits(128) or 1:032x}"
