"""Decides which of a connection's calls go, and when. It does no I/O.

A call claims a permit right before it starts. If it gets none, it joins the line and its stream sleeps. The gate
invites the first in line to claim again as soon as they could get one. An invitation reserves nothing for long, so a
wake that is late or lost neither stalls the line nor lets a burst through.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from hookline.core.connections.breaker import Answered, Breaker, Inconclusive, Report
from hookline.core.connections.slots import Slots
from hookline.core.connections.state import PLACE_BITS, Call, CallKey, GateState
from hookline.model.connection import Connection

LOOK_AHEAD_MS = 500  # a call waits this long for its slot without leaving its worker
LEAD_MS = 100  # for a busy process to log a call before its slot, which would otherwise go to waste
EXPECTED_FOR_MS = 250
MOST_EXPECTED = 500
ASKS_EVERY_MS = 100  # a synchronous job, for a permit
IN_FLIGHT_LOOK_MS = 5_000  # for the permits of dead processes
MOST_SLEEP_MS = 60_000


class Permit(NamedTuple):
    start_at: int
    failures: int


class NotYet(NamedTuple):
    ask_at: int
    rests_until: int | None = None


class InOtherHands(NamedTuple):
    """Another process is making this call, unless it has died."""

    process: str


class Gate:
    def __init__(self, state: GateState, calls: dict[CallKey, Call], now_ms: int) -> None:
        """`calls` has the stored rows of those that are about to change, and gets the new ones."""
        self.state = state
        self.calls = calls
        self._now = now_ms
        state.invited = {at: count for at, count in state.invited.items() if count and at + EXPECTED_FOR_MS > now_ms}

    def define(self, connection: Connection | None) -> None:
        """With None, the waiting calls are let go, to fail for want of their connection."""
        state, rate = self.state, connection.rate if connection else None
        if connection is None or state.hold_ms is None:
            state.breaker = Breaker(since=self._now)
        state.breaker.test_soon(self._now)
        state.hold_ms = 1000 * connection.hold_seconds if connection else None
        state.max_in_flight = connection.max_in_flight if connection else None
        if rate and state.slots and state.slots.period_ms == 1000 * rate.per_seconds:
            state.slots.limit = rate.limit
        else:
            state.slots = Slots(rate.limit, 1000 * rate.per_seconds) if rate else None

    def claim(
        self, key: CallKey, process: str, takes_over: str | None = None, deadline: int | None = None
    ) -> Permit | NotYet | InOtherHands:
        """`takes_over` is a process that is known to be dead. A call with a `deadline` goes before the line."""
        state, now = self.state, self._now
        with self._changing(key) as call:
            if call.process and call.process not in (process, takes_over):
                return InOtherHands(call.process)
            if call.rests_until and call.rests_until > now:
                return NotYet(call.rests_until, call.rests_until)
            is_due = call.invited_at or ((call.rests_until or deadline) and not state.breaker.is_down)
            self._release(call)
            self._stop_expecting(call)
            call.process = None
            start_at = self._next_start()
            is_first = is_due or not (state.in_line or sum(state.invited.values()))
            if not (is_first and self._free_permits() > 0 and start_at <= now + LOOK_AHEAD_MS):
                ask_at = max(start_at - LOOK_AHEAD_MS, now + ASKS_EVERY_MS)
                if deadline and ask_at < deadline and not state.breaker.is_down:
                    state.kept_until = max(state.kept_until, ask_at + ASKS_EVERY_MS)
                return NotYet(ask_at)
            if state.breaker.is_down:
                state.probe = key.stream, key.action
            call.in_line, call.rests_until, call.calling_since, call.process = False, None, now, process
            state.in_flight += 1
            if state.slots:
                lead_ms = LEAD_MS if state.in_line and not state.max_in_flight else 0
                start_at = state.slots.take(max(start_at, now + lead_ms))
            return Permit(start_at, call.failures)

    def take_slot(self) -> int | None:
        """For a call that has a permit, and has missed its slot or used it. None if the period has no more."""
        if (slots := self.state.slots) is None:
            return self._now
        start_at = slots.next_at(self._now + LEAD_MS)
        return slots.take(start_at) if start_at <= max(self._now + LOOK_AHEAD_MS, slots.next_at_us // 1000) else None

    def finish(self, key: CallKey, process: str, report: Report | None, has_died: bool = False) -> None:
        """Takes back the call's permit, if it has one. With no `report`, it made no attempt."""
        with self._changing(key) as call:
            is_own = call.process == process
            if report:
                is_probe = is_own and self.state.probe == (key.stream, key.action)
                self.state.breaker.take(report, is_probe, self._now)
            if is_own:
                self._release(call)
                if not (has_died or isinstance(report, Answered | Inconclusive)):
                    call.process = None

    def join(
        self, key: CallKey, process: str, since: int, priority: int, failures: int | None, rests_until: int | None
    ) -> None:
        """`failures` is None if the call has made no attempt since it last joined."""
        state = self.state
        with self._changing(key) as call:
            if call.since != since:
                state.joined = (state.joined + 1) % (1 << PLACE_BITS)
                call.place, call.failures = since << PLACE_BITS | state.joined, 0
            call.is_held, call.priority = True, priority
            if call.process in (None, process):  # otherwise that process has the call in hand
                self._release(call)
                self._stop_expecting(call)
                call.in_line, call.rests_until, call.process = rests_until is None, rests_until, None
            if failures is not None:
                call.failures = failures
                if state.breaker.is_down:
                    state.probed_place = call.place

    def leave(self, key: CallKey) -> None:
        """A call in flight keeps its permit."""
        with self._changing(key) as call:
            self._stop_expecting(call)
            call.is_held = call.in_line = False

    def to_invite(self) -> tuple[int, int]:
        """The place to invite after, and how many. While the connection is down, each test is by the next in line."""
        state, now = self.state, self._now
        if not state.in_line or max(state.breaker.opens_at, state.kept_until) > now:
            return 0, 0
        slots = state.slots.count_by(now + LOOK_AHEAD_MS, now) if state.slots else MOST_EXPECTED
        room = min(self._free_permits(), slots) - sum(state.invited.values())
        return state.probed_place if state.breaker.is_down else 0, max(min(room, state.in_line), 0)

    def call_out(self, called: list[Call], are_invited: bool) -> None:
        """Takes calls out of the line, to be woken: for a permit, or else because their time is over."""
        state, now = self.state, self._now
        state.in_line -= len(called)
        for call in called:
            call.in_line, call.invited_at = False, now if are_invited else None
        if are_invited:
            state.invited[now] = state.invited.get(now, 0) + len(called)
            state.probed_place = called[-1].place if called and state.breaker.is_down else 0

    def next_look(self) -> int | None:
        """When something may be due without any call having come or gone."""
        state, now = self.state, self._now
        if not (state.in_line or state.in_flight):
            return None
        looks = [now + (IN_FLIGHT_LOOK_MS if state.in_flight else MOST_SLEEP_MS)]
        if state.in_line and self._free_permits() > 0:
            slot_at = state.slots.next_at(now) - LOOK_AHEAD_MS if state.slots else now
            lapse_at = min((at + EXPECTED_FOR_MS for at, count in state.invited.items() if count), default=now)
            looks.append(max(state.breaker.opens_at, state.kept_until, slot_at, lapse_at, now + 1))
        return min(looks)

    def _next_start(self) -> int:
        at = max(self._now, self.state.breaker.opens_at)
        return self.state.slots.next_at(at) if self.state.slots else at

    def _free_permits(self) -> int:
        state = self.state
        free = min(state.max_in_flight - state.in_flight, MOST_EXPECTED) if state.max_in_flight else MOST_EXPECTED
        return min(free, int(state.probe is None)) if state.breaker.is_down else free

    def _release(self, call: Call) -> None:
        if call.is_in_flight:
            self.state.in_flight -= 1
            call.calling_since = None
            if self.state.probe == (call.stream, call.action):
                self.state.probe = None

    def _stop_expecting(self, call: Call) -> None:
        if call.invited_at and self.state.invited.get(call.invited_at):
            self.state.invited[call.invited_at] -= 1
        call.invited_at = None

    @contextmanager
    def _changing(self, key: CallKey) -> Iterator[Call]:
        """Keeps the counts of waiting calls true."""
        call = self.calls.setdefault(key, Call(*key))
        was_waiting, was_in_line = call.is_held and not call.is_in_flight, call.in_line
        yield call
        self.state.waiting += (call.is_held and not call.is_in_flight) - was_waiting
        self.state.in_line += call.in_line - was_in_line
        if not (call.is_held or call.is_in_flight):
            del self.calls[key]
