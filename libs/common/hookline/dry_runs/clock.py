"""A dry run's clock: time passes only when a job waits, and random values are the same on every run."""

import asyncio
import random
from collections import Counter

from hookline.adapters.clock import Clock
from hookline.model.ids import ordered_id


class DryClock(Clock):
    """With `ids_in_order`, an id sorts after all earlier ones. Without, it depends only on the time and the seed."""

    def __init__(self, at_ms: int, seed: str, ids_in_order: bool) -> None:
        self.random = random.Random(seed)
        self.ids: set[str] = set()
        self._now_us = at_ms * 1000
        self._seed = seed
        self._ids_in_order = ids_in_order
        self._last_id_us = 0
        self._occasions = Counter[str]()

    def now_us(self) -> int:
        return self._now_us

    def move_to(self, at_ms: int) -> None:
        self._now_us = max(self._now_us, at_ms * 1000)

    async def sleep_until(self, at_ms: int) -> None:
        self.move_to(at_ms)
        await asyncio.sleep(0)

    def reseed_for(self, occasion: str) -> None:
        """Reseeds for one run of an action, so that adding an action to a job changes no other action's `uuid()`."""
        self._occasions[occasion] += 1
        self.random.seed(f"{self._seed} {occasion} {self._occasions[occasion]}")

    def new_id(self) -> str:
        made = super().new_id() if self._ids_in_order else ordered_id(self._now_us, self.random.getrandbits(60))
        self.ids.add(made)
        return made
