"""`?wait=`: delays the reply until a batch, run or process has ended or is waiting."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Query

from hookline.adapters.clock import Clock
from hookline.sharing.pacing import pace
from hookline_gateway.api.callers.visits import Visit

MOST_HOLD_S = 300
HELD_AT_FULL_PACE = 64  # each further one adds a millisecond to the interval of all of its tenant's
POLL_US = 50

HoldSeconds = Annotated[float, Query(ge=0, description="Hold the request up to this many seconds, for it to settle")]


async def hold_while(is_moving: Callable[[], Awaitable[bool]], seconds: float, visit: Visit, clock: Clock) -> None:
    """Polls until `is_moving` is false or time is up. The interval grows with the wait, up to 200 ms.

    It is longer for a tenant that holds many, so that together they poll about 1,000 times a second.
    """
    began, most_ms = clock.now_ms(), int(min(seconds, MOST_HOLD_S) * 1000)
    if not most_ms:
        return
    async with visit.held():
        while clock.now_ms() - began < most_ms and await is_moving():
            waited_ms = clock.now_ms() - began
            interval_ms = max(min(2 + waited_ms // 16, 200), visit.held_of_tenant - HELD_AT_FULL_PACE)
            await clock.sleep_until(began + min(waited_ms + interval_ms, most_ms))
            await pace(POLL_US)
