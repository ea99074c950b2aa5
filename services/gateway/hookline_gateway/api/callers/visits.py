"""Gives each request its tenant's turn. A request waits, and is refused only if its tenant has too many open."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from enum import Enum, auto

from hookline.model.errors import HooklineError
from hookline.sharing.pacing import pace
from hookline.sharing.serving import served_tenant
from hookline.sharing.turns import Turns

QUERIES_AT_ONCE = 256
QUERIES_OF_A_TENANT = 16
STRANGERS = "(strangers)"  # all whose key or tenant is not known take turns as one tenant


class Purpose(Enum):
    EVENTS = auto()
    WEB = auto()
    QUERY = auto()  # waits for nothing but the database
    CHANGE = auto()  # may wait for a slow sender, or for a job that calls this API. So it holds no place


# About what the gateway spends on a small request, in microseconds.
_COST_US = {Purpose.EVENTS: 100, Purpose.WEB: 100, Purpose.QUERY: 500, Purpose.CHANGE: 500}


class TooManyOpenError(HooklineError):
    def __init__(self, most: int) -> None:
        super().__init__(f"the tenant is past its limit of {most:,} open requests (HOOKLINE_MAX_OPEN_REQUESTS)")


class Visit:
    """One open request."""

    def __init__(self, tenant: str, queries: Turns, held: Counter[str]) -> None:
        self._tenant = tenant
        self._queries = queries
        self._held = held
        self._has_place = False

    async def take_place(self) -> None:
        await self._queries.take(self._tenant)
        self._has_place = True

    def leave_place(self) -> None:
        if self._has_place:
            self._has_place = False
            self._queries.give_back(self._tenant)

    @contextlib.asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """While a query waits for something to happen, another has its place."""
        self.leave_place()
        with _counted(self._held, self._tenant):
            yield
        await self.take_place()

    @property
    def held_of_tenant(self) -> int:
        return self._held[self._tenant]


class Visits:
    def __init__(self, most_open: int) -> None:
        self._most_open = most_open
        self._queries = Turns(QUERIES_AT_ONCE, QUERIES_OF_A_TENANT)
        self._held = Counter[str]()
        # Anyone may send a web request, so those cannot use up what the tenant's keys need.
        self._open_on_web = Counter[str]()
        self._open_on_api = Counter[str]()

    @contextlib.asynccontextmanager
    async def visit(self, tenant: str, purpose: Purpose) -> AsyncIterator[Visit]:
        served_tenant.set(tenant)
        is_open = self._open_on_web if purpose is Purpose.WEB else self._open_on_api
        if is_open[tenant] >= self._most_open:
            await pace(_COST_US[purpose])
            raise TooManyOpenError(self._most_open)
        visit = Visit(tenant, self._queries, self._held)
        with _counted(is_open, tenant):
            try:
                if purpose is Purpose.QUERY:
                    await visit.take_place()
                await pace(_COST_US[purpose])
                yield visit
            finally:
                visit.leave_place()


async def wait_as_stranger() -> None:
    """Call it before refusing a request that is no tenant's. A flood of those then gets one tenant's share."""
    token = served_tenant.set(STRANGERS)
    try:
        await pace(_COST_US[Purpose.QUERY])
    finally:
        served_tenant.reset(token)


@contextlib.contextmanager
def _counted(counts: Counter[str], tenant: str) -> Iterator[None]:
    counts[tenant] += 1
    try:
        yield
    finally:
        counts[tenant] -= 1
        if not counts[tenant]:
            del counts[tenant]
