"""Who may hold how many of a process's connections. Some are reserved for what all tenants depend on."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from enum import Enum, auto

from hookline.adapters.database.scoping import Scope
from hookline.sharing.serving import served_tenant
from hookline.sharing.turns import Turns


class Reserve(Enum):
    """What connections are reserved for."""

    JOURNAL = auto()  # the commit that all tenants share
    COMMITS_APART = auto()  # those that would hold it up
    HEARTBEAT = auto()  # and the readiness check
    GROUPED = auto()  # short statements for many tenants at once: look-ups by key, and the outbox


RESERVED = {Reserve.JOURNAL: 1, Reserve.COMMITS_APART: 1, Reserve.HEARTBEAT: 1, Reserve.GROUPED: 2}
TENANTS_SHARE = 0.6  # of the others, which are taken in turn

_reserve: ContextVar[Reserve | None] = ContextVar("reserve", default=None)


@contextlib.contextmanager
def reserved(reserve: Reserve) -> Iterator[None]:
    """The block's statements use these connections, unless they run while a tenant is being served."""
    token = _reserve.set(reserve)
    try:
        yield
    finally:
        _reserve.reset(token)


class Places:
    """A place is the right to hold one connection. Hookline's own chores take turns as if they were one tenant."""

    def __init__(self, size: int, has_one_writer: bool) -> None:
        self._reserved = {reserve: Turns(count, count) for reserve, count in RESERVED.items()}
        in_turn = size - sum(RESERVED.values())
        self._in_turn = Turns(in_turn, round(in_turn * TENANTS_SHARE))
        # Waiting here for SQLite's one writer is cheaper than its busy handler's polling, and fairer.
        self._writer = Turns(1, 1) if has_one_writer else None
        self._holders: set[asyncio.Task[object] | None] = set()

    @contextlib.asynccontextmanager
    async def place(self, scope: Scope, *, writes: bool) -> AsyncIterator[Reserve | None]:
        """A task that holds a place needs no second one: it could wait for ever for its own."""
        if (task := asyncio.current_task()) in self._holders:
            yield None
            return
        tenant = served_tenant.get()
        reserve = None if tenant else _reserve.get()
        turns = self._reserved[reserve] if reserve else self._in_turn
        if writes and self._writer:
            turns = self._writer
        await turns.take(claimant := reserve or tenant or scope)
        self._holders.add(task)
        try:
            yield reserve
        finally:
            self._holders.remove(task)
            turns.give_back(claimant)
