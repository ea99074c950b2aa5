"""`?wait=`: delays the reply until a batch, run or process has ended or is waiting."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Query

from hookline.adapters.clock import Clock

MOST_HOLD_S = 300

HoldSeconds = Annotated[float, Query(ge=0, description="Hold the request up to this many seconds, for it to settle")]


async def hold_while(is_moving: Callable[[], Awaitable[bool]], seconds: float, clock: Clock) -> None:
    """Polls until `is_moving` is false or time is up. The interval grows with the wait, up to 200 ms."""
    began, most_ms = clock.now_ms(), int(min(seconds, MOST_HOLD_S) * 1000)
    while clock.now_ms() - began < most_ms and await is_moving():
        waited_ms = clock.now_ms() - began
        await clock.sleep_until(began + min(waited_ms + min(2 + waited_ms // 16, 200), most_ms))
