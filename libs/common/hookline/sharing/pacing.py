"""Slices the many small things that a tenant does on the event loop, which would otherwise add up to a long stall.

Costs are estimates, in microseconds, and not measured: so they are cheap, and the same work pauses at the same places.
"""

import asyncio
from collections import deque
from weakref import WeakKeyDictionary

from hookline.sharing.serving import served_tenant
from hookline.sharing.slices import SLICE_S, next_slice

SLICE_US = SLICE_S * 1e6
LEAST_WAKE_US = 20


class _Line:
    """The tasks of one tenant that wait for its next slice."""

    def __init__(self, tenant: str | None) -> None:
        self.waiting = deque[tuple[asyncio.Future[None], float]]()
        self.serving = asyncio.create_task(self._serve(tenant))

    async def _serve(self, tenant: str | None) -> None:
        while self.waiting:
            async with next_slice() as seconds:
                room_us = _left_us[tenant] = seconds * 1e6
                while self.waiting and room_us > 0:
                    woken, cost_us = self.waiting.popleft()
                    if not woken.done():
                        woken.set_result(None)
                        room_us -= max(cost_us, LEAST_WAKE_US)
        del _lines[asyncio.get_running_loop()][tenant]


_left_us: dict[str | None, float] = {}
_lines = WeakKeyDictionary[asyncio.AbstractEventLoop, dict[str | None, _Line]]()


async def pace(cost_us: float) -> None:
    """Call it before a small piece of work. It waits only if the served tenant has used up its slice."""
    tenant, has_waited = served_tenant.get(), False
    while (left_us := _left_us.get(tenant, SLICE_US)) <= 0:
        loop = asyncio.get_running_loop()
        lines, woken = _lines.setdefault(loop, {}), loop.create_future()
        if tenant not in lines or lines[tenant].serving.done():
            lines[tenant] = _Line(tenant)
        waiting = lines[tenant].waiting
        (waiting.appendleft if has_waited else waiting.append)((woken, cost_us))
        await woken
        has_waited = True
    _left_us[tenant] = left_us - cost_us


def charge(cost_us: float) -> None:
    """For work whose cost is known only afterwards. The next `pace` waits for it."""
    tenant = served_tenant.get()
    _left_us[tenant] = _left_us.get(tenant, SLICE_US) - cost_us
