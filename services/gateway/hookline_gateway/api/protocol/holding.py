"""`?wait=`: holds a request until something has come to rest."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Query

from hookline.adapters.clock import Clock

MOST_HOLD_S = 300

HoldSeconds = Annotated[float, Query(ge=0, description="Hold the request up to this many seconds, for it to settle")]


async def hold_while(is_moving: Callable[[], Awaitable[bool]], seconds: float, clock: Clock) -> None:
    """Looks less often the longer it takes, so the answer is late by a small share of the time at most."""
    began, most_ms = clock.now_ms(), int(min(seconds, MOST_HOLD_S) * 1000)
    while clock.now_ms() - began < most_ms and await is_moving():
        waited_ms = clock.now_ms() - began
        await clock.sleep_until(began + min(waited_ms + min(2 + waited_ms // 16, 200), most_ms))
