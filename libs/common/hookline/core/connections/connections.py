"""A process's way to the gates of connections."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import TypeVar

from cachetools import LRUCache
from sqlalchemy import false, select, true

from hookline.adapters.clock import Clock
from hookline.adapters.database.bulk import Bulk
from hookline.adapters.database.coalescer import Coalescer
from hookline.adapters.database.database import Database
from hookline.core.connections.breaker import Answered, Report, Unavailable
from hookline.core.connections.changes import READ_CALLS, ChangeConnection, GateKey, decode_state
from hookline.core.connections.gate import Gate
from hookline.core.connections.state import Call, CallKey, GateState
from hookline.core.connections.tables import connection_calls as calls
from hookline.core.connections.tables import connection_states as states
from hookline.core.journal.heartbeats import Heartbeats
from hookline.core.journal.journal import Journal
from hookline.core.journal.outages import through_outages
from hookline.model.messages import ConnectionDue

T = TypeVar("T")

FRESH_FOR_MS = 100
USABLE_FOR_MS = 250
MOST_REMEMBERED = 20_000
LONGEST_CALL_MS = 3_600_000  # a permit that a live process has kept for longer was lost
MOST_FREED = 500

_READ = Bulk(
    list(states.primary_key),
    lambda given: select(states.c.tenant, states.c.name, states.c.body).join(
        given.rows, given.finds(states, "tenant", "name")
    ),
)


@dataclass(slots=True)
class _Seen:
    state: GateState
    at: int
    answered_at: int = 0
    is_being_read: bool = False


class Connections:
    def __init__(self, database: Database, journal: Journal, heartbeats: Heartbeats, clock: Clock) -> None:
        self.process = heartbeats.process
        self._database = database
        self._journal = journal
        self._heartbeats = heartbeats
        self._clock = clock
        self._states = Coalescer(self._fetch)
        self._seen = LRUCache[GateKey, _Seen](MOST_REMEMBERED)

    async def state(self, tenant: str, name: str) -> GateState:
        state = await self._states.get((tenant, name)) or GateState()
        self._note((tenant, name), state)
        return state

    async def is_open(self, tenant: str, name: str) -> bool:
        """Whether a call that needs no permit may start without asking, as of a moment ago.

        Of many calls, one waits for the state to be read again, and the others go by the last.
        """
        now, seen = self._clock.now_ms(), self._seen.get((tenant, name))
        if seen and now < seen.at + (USABLE_FOR_MS if seen.is_being_read else FRESH_FOR_MS):
            return seen.state.is_open(now)
        if seen:
            seen.is_being_read = True
        return (await self.state(tenant, name)).is_open(now)

    async def commit(self, change: ChangeConnection[T]) -> T:
        await self._journal.commit([change])
        self._note(change.gate, change.state)
        return change.answer

    async def finish(self, key: CallKey, report: Report | None, has_permit: bool) -> GateState | None:
        """Ends an attempt. One with no permit writes only what is news. It waits out an outage of the database."""
        seen = self._seen.get((key.tenant, key.connection))
        if seen and isinstance(report, Unavailable):
            report = report._replace(answered_at=seen.answered_at)
        elif seen and isinstance(report, Answered):
            seen.answered_at = self._clock.now_ms()
        is_news = isinstance(report, Unavailable) or (
            isinstance(report, Answered) and (not seen or seen.state.breaker.failures)
        )
        if not (is_news or has_permit):
            return None
        change = ChangeConnection.of_call(key, lambda gate: gate.finish(key, self.process, report))
        await through_outages(self._clock, partial(self.commit, change))
        return change.state

    async def caller_of(self, key: CallKey) -> str | None:
        """The process that is making an attempt of which the log knows nothing."""
        return next((Call(*row).process for row in await self._database.bulk(READ_CALLS, [key])), None)

    async def alive_until(self, process: str) -> int:
        return await self._heartbeats.alive_until(process)

    async def awaited_within(self, tenant: str, batch: str) -> str | None:
        """A connection that an element of the batch waits for."""
        of_elements = calls.c.stream > f"{batch}/", calls.c.stream < f"{batch}0"
        query = select(calls.c.connection).where(*of_elements, calls.c.is_held).order_by(calls.c.stream).limit(1)
        return next((name for (name,) in await self._database.run(query, tenant)), None)

    async def longest_waiting(self, tenant: str, name: str, limit: int) -> list[Call]:
        found: list[Call] = []
        for in_line in (true(), false()):  # apart, so that each is read in the index's order
            own = calls.c.in_line == in_line, calls.c.connection == name, calls.c.place > 0
            query = select(calls).where(*own, calls.c.is_held, calls.c.calling_since.is_(None))
            found += (
                Call(*row) for row in await self._database.run(query.order_by(calls.c.place).limit(limit), tenant)
            )
        return sorted(found, key=attrgetter("place"))[:limit]

    async def look(self, due: ConnectionDue) -> None:
        """Frees the permits that nobody will bring back, and lets the gate invite those whose time has come."""

        def forget_timer(gate: Gate) -> None:
            gate.state.due_at = None

        freed = [ChangeConnection.of_call(call.key, _freeing(call)) for call in await self._abandoned(due)]
        looking = ChangeConnection((due.tenant, due.connection), forget_timer, ends_holds=True)
        await self._journal.commit([*freed, looking])

    async def _abandoned(self, due: ConnectionDue) -> list[Call]:
        now, in_flight = (
            self._clock.now_ms(),
            (calls.c.connection == due.connection, calls.c.calling_since.is_not(None)),
        )
        callers = await self._database.run(select(calls.c.process).where(*in_flight).distinct(), due.tenant)
        if not callers:
            return []
        dead = [process for (process,) in callers if await self.alive_until(process) < now]
        is_lost = calls.c.process.in_(dead) | (calls.c.calling_since < now - LONGEST_CALL_MS)
        query = select(calls).where(*in_flight, is_lost).limit(MOST_FREED)
        return [Call(*row) for row in await self._database.run(query, due.tenant)]

    def _note(self, key: GateKey, state: GateState) -> None:
        before = self._seen.get(key)
        self._seen[key] = _Seen(state, self._clock.now_ms(), before.answered_at if before else 0)

    async def _fetch(self, keys: list[GateKey]) -> dict[GateKey, GateState]:
        return {(tenant, name): decode_state(body) for tenant, name, body in await self._database.bulk(_READ, keys)}


def _freeing(call: Call) -> Callable[[Gate], None]:
    return partial(Gate.finish, key=call.key, process=call.process or "", report=None, has_died=True)
