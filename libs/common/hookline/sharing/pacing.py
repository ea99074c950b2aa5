"""Slices the many small things that a tenant does on the event loop, which would otherwise add up to a long stall.

Costs are estimates, in microseconds, and not measured: so they are cheap, and the same work pauses at the same places.
"""

import asyncio
from collections import defaultdict, deque
from contextvars import Context

from hookline.sharing.per_loop import PerLoop
from hookline.sharing.serving import served_tenant
from hookline.sharing.slices import SLICE_S, next_slice

SLICE_US = SLICE_S * 1e6
LEAST_WAKE_US = 20


class _Allowance:
    """What is left of one tenant's slice, and its tasks that wait for the next."""

    __slots__ = ("_renewing", "_waiting", "left_us")

    def __init__(self) -> None:
        self.left_us = SLICE_US
        self._waiting = deque[tuple[asyncio.Future[None], float]]()
        self._renewing: asyncio.Task[None] | None = None

    async def wait(self, cost_us: float) -> None:
        join = self._waiting.append
        while self.left_us <= 0:
            join((woken := asyncio.get_running_loop().create_future(), cost_us))
            if self._renewing is None or self._renewing.done():
                self._renewing = asyncio.create_task(self._renew(), context=Context())
            await woken
            join = self._waiting.appendleft  # it keeps its place, if those before it use up the slice

    async def _renew(self) -> None:
        while self._waiting:
            async with next_slice() as seconds:
                room_us = self.left_us = seconds * 1e6
                while self._waiting and room_us > 0:
                    woken, cost_us = self._waiting.popleft()
                    if not woken.done():
                        woken.set_result(None)
                        room_us -= max(cost_us, LEAST_WAKE_US)


_allowances = PerLoop(lambda: defaultdict[str | None, _Allowance](_Allowance))


async def pace(cost_us: float) -> None:
    """Call it before a small piece of work. It waits only if the served tenant has used up its slice."""
    allowance = _allowances.get()[served_tenant.get()]
    if allowance.left_us <= 0:
        await allowance.wait(cost_us)
    allowance.left_us -= cost_us


def charge(cost_us: float) -> None:
    """For work whose cost is known only afterwards. The next `pace` waits for it."""
    _allowances.get()[served_tenant.get()].left_us -= cost_us
