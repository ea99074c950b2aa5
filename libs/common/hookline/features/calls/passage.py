"""A call's way through its connection's gate: it gets a permit, keeps to the rate, and reports how it fared."""

import contextlib

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Hold, Pause
from hookline.core.connections.breaker import Answered, Report, Unavailable
from hookline.core.connections.changes import ChangeConnection
from hookline.core.connections.gate import Gate, InOtherHands, NotYet, Permit
from hookline.core.connections.state import CallKey, GateState
from hookline.engine.retry import backoff_ms
from hookline.model.connection import Connection
from hookline.model.entries import CallHeld
from hookline.model.error_codes import OUT_OF_TIME, Diagnosis, ErrorCode
from hookline.model.errors import UnavailableError
from hookline.sharing.start_window import WaitingElsewhere

MOST_BACKOFF_MS = 60_000
LATENESS = 0.03  # of the rate's period. A request that is later than that for its slot takes another
MOST_SLOTS_MISSED = 2

HELD_TOO_LONG = Diagnosis(ErrorCode.UNAVAILABLE, "the connection did not take the call within hold_seconds")
NOT_IN_TIME = Diagnosis(ErrorCode.UNAVAILABLE, "the connection cannot take the call within the synchronous job's time")
IS_DOWN = Diagnosis(ErrorCode.UNAVAILABLE, "the connection is down")


class HeldError(Exception):
    """The call cannot be made now. Its action returns `outcome`."""

    def __init__(self, outcome: Hold | Pause) -> None:
        self.outcome = outcome


class NoSlotError(Exception):
    """The rate's period has no room for a second request under one permit."""


class Passage:
    """For one `run` of an action. A synchronous job waits where it is; any other's call is held."""

    def __init__(self, context: ActionContext, connection: Connection) -> None:
        self.took_over = False  # from a process that died with a permit for this call
        self._context = context
        self._connection = connection
        self._key = CallKey(context.tenant, context.stream_id, context.action_name, connection.name)
        self._since = held.since if (held := self._held) else None
        self._failures = 0
        self._has_permit = False
        self._start_at: int | None = None

    @property
    def is_unlogged(self) -> bool:
        """Whether the log has an attempt that found the system unavailable, and so gets no more of those."""
        return bool((held := self._held) and held.error)

    async def enter(self) -> None:
        """Returns once an attempt may be made. `leave` must follow."""
        context, connection = self._context, self._connection
        self._since = self._since or context.now_ms()
        if self._held and context.now_ms() >= min(context.loop_deadline, self._ends_at):
            await self._pause_if_being_made()
        if self._held and context.now_ms() >= context.loop_deadline:
            message = f"timeout: the call was still waiting for connection {connection.name!r} at its loop's time limit"
            raise ActionError(message, diagnosis=OUT_OF_TIME)
        if context.now_ms() >= self._ends_at:
            raise await self._held_too_long()
        if not (self._held or connection.has_limits) and await context.connections.is_open(
            context.tenant, connection.name
        ):
            return
        dead = None
        while True:
            match await self._claim(dead):
                case (Permit(start_at, failures), _):
                    self._has_permit, self._start_at = True, start_at
                    self._failures = max(self._failures, failures)
                    context.unlogged_attempts = max(failures - 1, 0) if self.is_unlogged else 0
                    return
                case (InOtherHands(process), _):
                    await self._pause_while_alive(process)
                    dead, self.took_over = process, True
                case (NotYet(ask_at, rests_until), state):
                    if not context.deadline:
                        raise self._hold(None, rests_until)
                    await self._wait_in_place(ask_at, state)

    async def pace(self) -> None:
        """Waits for the permit's slot. A further request under the same permit takes a slot of its own."""
        context, rate = self._context, self._connection.rate
        start_at, self._start_at = self._start_at, None
        with contextlib.suppress(UnavailableError):  # the log says that the call has begun
            for _ in range(1 + MOST_SLOTS_MISSED):
                if start_at is None and rate:
                    start_at = await context.connections.commit(ChangeConnection.of_call(self._key, Gate.take_slot))
                    if start_at is None:
                        raise NoSlotError
                if start_at and start_at > context.now_ms():
                    await self._sleep_until(start_at)
                if not (rate and start_at) or context.now_ms() <= start_at + LATENESS * 1000 * rate.per_seconds:
                    return
                start_at = None

    async def leave(self, report: Report | None) -> GateState | None:
        has_permit, self._has_permit = self._has_permit, False
        if isinstance(report, Answered):
            self._since, self._failures = None, 0
        return await self._context.connections.finish(self._key, report, has_permit)

    async def leave_to_try_again(self, report: Unavailable, diagnosis: Diagnosis) -> None:
        """Returns only in a synchronous job, once the next attempt is due."""
        context, state = self._context, await self.leave(report)
        assert state
        self._failures += 1
        again_at = context.now_ms() + backoff_ms(self._failures, context.clock.random.random(), MOST_BACKOFF_MS)
        if context.deadline:
            await self._wait_in_place(again_at, state)
        else:
            raise self._hold((report.error, diagnosis), None if state.breaker.is_down else again_at)

    @property
    def _held(self) -> CallHeld | None:
        held = self._context.state.held
        return held if held and held.connection == self._connection.name else None

    @property
    def _ends_at(self) -> int:
        assert self._since
        return self._since + 1000 * self._connection.hold_seconds

    async def _pause_if_being_made(self) -> None:
        """Time may run out during another process's attempt, of which the log knows nothing. Its answer counts."""
        connections = self._context.connections
        if (caller := await connections.caller_of(self._key)) and caller != connections.process:
            await self._pause_while_alive(caller)

    async def _pause_while_alive(self, process: str) -> None:
        if (alive_until := await self._context.connections.alive_until(process)) >= self._context.now_ms():
            raise HeldError(Pause(alive_until + 1))

    async def _claim(self, dead: str | None) -> tuple[Permit | NotYet | InOtherHands, GateState]:
        context, key = self._context, self._key
        process, deadline = context.connections.process, context.deadline
        claim = ChangeConnection.of_call(key, lambda gate: gate.claim(key, process, dead, deadline))
        if self._held:  # with its stream, so that a call that was cancelled or made meanwhile gets no permit
            context.write(claim)
            await context.commit()
        else:
            await context.connections.commit(claim)
        return claim.answer, claim.state

    def _hold(self, failure: tuple[str, Diagnosis] | None, rests_until: int | None) -> HeldError:
        context, key, since = self._context, self._key, self._since or 0
        process, priority, failures = context.connections.process, context.priority, self._failures if failure else None
        joining = ChangeConnection.of_call(
            key, lambda gate: gate.join(key, process, since, priority, failures, rests_until)
        )
        entry = CallHeld(context.now_ms(), key.action, context.action_type, key.connection, since, *failure or ())
        until = min(rests_until or self._ends_at, self._ends_at, context.loop_deadline)
        return HeldError(Hold(until, joining, None if self._held else entry))

    async def _wait_in_place(self, until: int, state: GateState) -> None:
        name, last = repr(self._connection.name), _last_error(state)
        if state.breaker.is_down:
            raise ActionError(
                f"connection {name} is down, and a synchronous job does not wait{last}", diagnosis=IS_DOWN
            )
        if until >= (self._context.deadline or 0):
            message = f"connection {name} cannot take the call within the synchronous job's time limit{last}"
            raise ActionError(message, diagnosis=NOT_IN_TIME)
        if until >= self._ends_at:
            raise await self._held_too_long()
        await self._sleep_until(until)

    async def _held_too_long(self) -> ActionError:
        connection = self._connection
        state = await self._context.connections.state(self._context.tenant, connection.name)
        limit = f"hold_seconds ({connection.hold_seconds:,} s)"
        message = f"connection {connection.name!r} did not take the call within its {limit}"
        held = self._held
        own = f"; the call's first error: {held.error}" if held and held.error else ""
        return ActionError(message + (_last_error(state) or own), diagnosis=HELD_TOO_LONG)

    async def _sleep_until(self, at_ms: int) -> None:
        with WaitingElsewhere():
            await self._context.clock.sleep_until(at_ms)


def _last_error(state: GateState) -> str:
    return f"; its last error: {state.breaker.last_error}" if state.breaker.failures else ""
