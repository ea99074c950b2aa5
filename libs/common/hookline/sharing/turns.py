"""A semaphore that tenants get in turn, with a bound for each."""

import asyncio
from collections import Counter, OrderedDict, deque
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager


class Turns:
    """There are `places`, and one tenant holds `most_each` at most.

    A free place goes first to a tenant that has only just asked, and then to the others in a circle. So a tenant that
    seldom asks waits for a place or two to come free, however many tenants have a backlog.
    """

    def __init__(self, places: int, most_each: int) -> None:
        self._free = places
        self._most_each = most_each
        self._held = Counter[Hashable]()
        self._waiting: dict[Hashable, deque[asyncio.Future[None]]] = {}
        # The waiting tenants that are below their bound, in the order of their turns.
        self._newcomers = OrderedDict[Hashable, None]()
        self._circle = OrderedDict[Hashable, None]()
        self._is_newcomers_turn = True

    @property
    def waiting(self) -> int:
        return sum(map(len, self._waiting.values()))

    @asynccontextmanager
    async def place(self, tenant: Hashable) -> AsyncIterator[None]:
        await self.take(tenant)
        try:
            yield
        finally:
            self.give_back(tenant)

    async def take(self, tenant: Hashable) -> None:
        if self._free and self._held[tenant] < self._most_each:
            self._hold(tenant)
            return
        granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if tenant not in self._waiting:
            self._waiting[tenant] = deque()
            if self._held[tenant] < self._most_each:
                (self._circle if self._held[tenant] else self._newcomers)[tenant] = None
        self._waiting[tenant].append(granted)
        try:
            await granted
        except asyncio.CancelledError:
            if not granted.cancelled():
                self.give_back(tenant)
            raise

    def give_back(self, tenant: Hashable) -> None:
        self._free += 1
        self._held[tenant] -= 1
        if not self._held[tenant]:
            del self._held[tenant]
        if tenant in self._waiting and tenant not in self._newcomers:
            self._circle[tenant] = None
        while self._free and (self._newcomers or self._circle):
            self._serve(self._next_tenant())

    def _next_tenant(self) -> Hashable:
        """Newcomers get every other place at most while the circle waits, so that they cannot starve it."""
        is_newcomer = bool(self._newcomers) and (self._is_newcomers_turn or not self._circle)
        self._is_newcomers_turn = not is_newcomer
        return (self._newcomers if is_newcomer else self._circle).popitem(last=False)[0]

    def _serve(self, tenant: Hashable) -> None:
        line = self._waiting[tenant]
        while line and line[0].cancelled():
            line.popleft()
        if line:
            self._hold(tenant)
            line.popleft().set_result(None)
        if not line:
            del self._waiting[tenant]
        elif self._held[tenant] < self._most_each:
            self._circle[tenant] = None

    def _hold(self, tenant: Hashable) -> None:
        self._free -= 1
        self._held[tenant] += 1
