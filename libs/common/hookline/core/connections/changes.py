"""The write by which a connection's gate changes. It locks the connection's row, and invites those who can go."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Generic, Self, TypeVar

import msgspec
from sqlalchemy import select, true

from hookline.adapters.database.bulk import Bulk, Given, Values, delete_all, upsert_all
from hookline.adapters.database.firsts import firsts_of_each
from hookline.core.connections.gate import MOST_EXPECTED, Gate
from hookline.core.connections.state import PLACE_BITS, Call, CallKey, GateState
from hookline.core.connections.tables import connection_calls as calls
from hookline.core.connections.tables import connection_states as states
from hookline.core.journal.outbox import Send, SetTimer
from hookline.core.journal.writes import Group, Turn, Write
from hookline.model.events import CONNECTION_DOWN, CONNECTION_UP, Event
from hookline.model.ids import derived_id
from hookline.model.messages import ConnectionDue, Wake

T = TypeVar("T")
GateKey = tuple[str, str]  # the tenant, and the connection's name
TIMER_LOST_MS = 2_000
LAST_PLACE = (1 << 63) - 1

decode_state = msgspec.json.Decoder(GateState).decode
_values_of = attrgetter(*calls.c.keys())


def _lock(given: Given) -> Any:
    """Inserts or locks the row in one statement, so that it cannot miss a row that is being deleted."""
    keep = {"waiting": states.c.waiting}
    upsert = given.insert_into(states).on_conflict_do_update(index_elements=list(states.primary_key), set_=keep)
    return upsert.returning(states.c.tenant, states.c.name, states.c.body)


_LOCK = Bulk(list(states.c), _lock)
_PUT = upsert_all(states)
_DELETE = delete_all(states)
READ_CALLS = Bulk(
    list(calls.primary_key), lambda given: select(calls).join(given.rows, given.finds(calls, *CallKey._fields))
)
_PUT_CALLS = upsert_all(calls)
_DELETE_CALLS = delete_all(calls)
_FIRST_IN_LINE = firsts_of_each(calls.c.connection, calls.c.place, in_line=true())


@dataclass(slots=True, eq=False)
class ChangeConnection(Write, Generic[T]):
    """Once it has committed, `answer` is what `change` returned, and `state` what the gate then was."""

    turn = Turn.CONNECTION

    gate: GateKey
    change: Callable[[Gate], T]
    call: CallKey | None = None  # the one that it changes
    ends_holds: bool = False  # whether to look for calls that have waited too long
    answer: T = field(init=False)
    state: GateState = field(init=False)

    @classmethod
    def of_call(cls, key: CallKey, change: Callable[[Gate], T]) -> Self:
        return cls((key.tenant, key.connection), change, key)

    @property
    def timer(self) -> SetTimer:
        """The gate's, once this has committed."""
        return _timer(self.gate, self.state)

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        connection = group.connection
        blank = [_row(key, GateState()) for key in sorted({write.gate for write in writes})]
        locked = await connection.bulk(_LOCK, blank)
        gates = {(tenant, name): Gate(decode_state(body), {}, group.now_ms) for tenant, name, body in locked}
        stored = {}
        for row in await connection.bulk(READ_CALLS, list({write.call for write in writes if write.call})):
            call = Call(*row)
            gates[call.tenant, call.connection].calls[call.key], stored[call.key] = call, _values_of(call)
        for write in writes:
            gate = gates[write.gate]
            was_down = gate.state.breaker.is_down
            write.answer, write.state = write.change(gate), gate.state
            if gate.state.breaker.is_down != was_down and write.call:
                _announce(group, write.gate, gate.state.breaker.is_down)
        kept = {key: _values_of(call) for gate in gates.values() for key, call in gate.calls.items()}
        await connection.bulk(_DELETE_CALLS, [key for key in stored if key not in kept])
        await connection.bulk(_PUT_CALLS, [values for key, values in kept.items() if values != stored.get(key)])
        await _end_holds(group, {write.gate: gates[write.gate] for write in writes if write.ends_holds})
        await _invite(group, gates)
        await _store(group, gates)
        return ()


async def _end_holds(group: Group, gates: dict[GateKey, Gate]) -> None:
    """A call's own timer ends its wait, unless `hold_seconds` has been shortened since."""
    overdue = {
        key: (0, max(group.now_ms - gate.state.hold_ms, 0) << PLACE_BITS, MOST_EXPECTED)
        for key, gate in gates.items()
        if gate.state.in_line and gate.state.hold_ms
    }
    for key in await _call_out(group, gates, overdue, are_invited=False):
        _set_timer(group, key, gates[key].state, group.now_ms + 1)


async def _invite(group: Group, gates: dict[GateKey, Gate]) -> None:
    asked = ((key, *gate.to_invite()) for key, gate in gates.items())
    await _call_out(group, gates, {key: (after, LAST_PLACE, most) for key, after, most in asked if most}, True)


async def _call_out(
    group: Group, gates: dict[GateKey, Gate], spans: dict[GateKey, tuple[int, int, int]], are_invited: bool
) -> list[GateKey]:
    """Wakes the first in each line, between two places and up to a count. Returns the gates that had any."""
    found: dict[GateKey, list[Call]] = {key: [] for key in spans}
    rows = await group.connection.bulk(_FIRST_IN_LINE, [(*key, *span) for key, span in spans.items()])
    called = sorted((Call(*row) for row in rows), key=attrgetter("place"))
    for call in called:
        state = gates[call.tenant, call.connection].state
        found[call.tenant, call.connection].append(call)
        # A slot or a permit is kept for it, which goes to waste while the wake is queued.
        priority = 0 if state.slots or state.max_in_flight or state.breaker.is_down else call.priority
        group.consequences.append(Send.of(Wake(call.tenant, call.stream, priority)))
    for key, own in found.items():
        gates[key].call_out(own, are_invited)
    await group.connection.bulk(_PUT_CALLS, [_values_of(call) for call in called])
    return [key for key, own in found.items() if own]


async def _store(group: Group, gates: dict[GateKey, Gate]) -> None:
    unused = set()
    for key, gate in gates.items():
        state = gate.state
        if (look_at := gate.next_look()) is not None:
            _set_timer(group, key, state, look_at)
        elif state.hold_ms is None and not (state.waiting or state.breaker.failures):
            unused.add(key)
    await group.connection.bulk(_DELETE, list(unused))
    group.write_at_end(_PUT, [_row(key, gate.state) for key, gate in gates.items() if key not in unused])


def _set_timer(group: Group, key: GateKey, state: GateState, at: int) -> None:
    """An earlier timer stays, since a look too many costs less than a write with every change."""
    if state.due_at is None or at < state.due_at or state.due_at + TIMER_LOST_MS < group.now_ms:
        state.due_at = at
        group.consequences.append(_timer(key, state))


def _timer(key: GateKey, state: GateState) -> SetTimer:
    return SetTimer(derived_id("connection", *key), ConnectionDue(*key), state.due_at)


def _announce(group: Group, key: GateKey, is_down: bool) -> None:
    tenant, name = key
    event_type, trace_id, event_id = CONNECTION_DOWN if is_down else CONNECTION_UP, group.new_trace_id(), group.new_id()
    event = Event(tenant, "event", event_type, group.now_ms, trace_id, event_id, {"connection": name}, muted=True)
    group.consequences.append(Send.of(event))


def _row(key: GateKey, state: GateState) -> Values:
    return *key, state.breaker.is_down, state.waiting, state.due_at, msgspec.json.encode(state).decode()
