"""For a write that must not be given up, since only this process knows what it says."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from hookline.adapters.clock import Clock
from hookline.model.errors import UnavailableError

T = TypeVar("T")

OUTAGE_PAUSE_MS = 500


async def through_outages(clock: Clock, write: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await write()
        except UnavailableError:
            await clock.sleep_until(clock.now_ms() + OUTAGE_PAUSE_MS)
