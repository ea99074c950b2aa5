"""Slices the many small things that a tenant does on the event loop, which would otherwise add up to a long stall.

Costs are estimates, in microseconds, and not measured: so they are cheap, and the same work pauses at the same places.
"""

import asyncio
from collections import deque
from contextvars import Context
from math import inf

from hookline.sharing.per_loop import PerLoop
from hookline.sharing.serving import served_tenant
from hookline.sharing.slices import SLICE_S, next_slice

SLICE_US = SLICE_S * 1e6
LONE_SLICE_US = 50_000  # with nobody else to keep waiting, fewer pauses are cheaper
SHARED_FOR_S = 60
LEAST_WAKE_US = 20


class _Allowance:
    """What is left of one tenant's slice, and its tasks that wait for the next."""

    __slots__ = ("_pacer", "_renewing", "_waiting", "left_us")

    def __init__(self, pacer: "_Pacer") -> None:
        self.left_us = SLICE_US
        self._pacer = pacer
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
                room_us = self.left_us = LONE_SLICE_US if self._pacer.is_alone(self) else seconds * 1e6
                while self._waiting and room_us > 0:
                    woken, cost_us = self._waiting.popleft()
                    if not woken.done():
                        woken.set_result(None)
                        room_us -= max(cost_us, LEAST_WAKE_US)


class _Pacer:
    """Keeps the allowances, and knows whether more than one tenant has had work here lately."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._allowances: dict[str | None, _Allowance] = {}
        self._last_tenant: str | None = None
        self._last = self._of(None)
        self._shared_until = -inf

    def served(self) -> _Allowance:
        if (tenant := served_tenant.get()) == self._last_tenant:
            return self._last
        if tenant is None:
            return self._of(None)
        if self._last_tenant is not None:
            if self.is_alone(self._last):
                self._last.left_us = min(self._last.left_us, SLICE_US)
            self._shared_until = self._loop.time() + SHARED_FOR_S
        self._last_tenant, self._last = tenant, self._of(tenant)
        return self._last

    def is_alone(self, allowance: _Allowance) -> bool:
        return allowance is self._last and self._last_tenant is not None and self._loop.time() > self._shared_until

    def _of(self, tenant: str | None) -> _Allowance:
        return self._allowances.get(tenant) or self._allowances.setdefault(tenant, _Allowance(self))


_pacer = PerLoop(_Pacer)


async def pace(cost_us: float) -> None:
    """Call it before a small piece of work. It waits only if the served tenant has used up its slice."""
    allowance = _pacer.get().served()
    if allowance.left_us <= 0:
        await allowance.wait(cost_us)
    allowance.left_us -= cost_us


def charge(cost_us: float) -> None:
    """For work whose cost is known only afterwards. The next `pace` waits for it."""
    _pacer.get().served().left_us -= cost_us
