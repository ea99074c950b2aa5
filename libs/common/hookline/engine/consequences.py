"""What must change elsewhere, in the same transaction, when a stream goes from one state to another."""

from msgspec import Struct

from hookline.engine.runs import counts_of
from hookline.engine.state import State
from hookline.model.entries import BatchCreated, ElementCreated, Failure, Status
from hookline.model.gates import Gate
from hookline.model.waiting import Subscription


class DropTimer(Struct, frozen=True):
    """The stream has ended, so nothing should wake it."""


class Resubscribe(Struct, frozen=True):
    """The stream asks for other events than before."""

    added: list[Subscription]
    dropped: list[Subscription]


class NoteWarnings(Struct, frozen=True):
    """The element got its first warning. Its loop lists it, to pass the warning on to the batch."""

    index: int


class CountInLoop(Struct, frozen=True):
    """Update the element's loop.

    Sent for every commit of an unfinished element, so that a halted loop can refuse it.
    """

    starts: bool = False
    ends_as: Status | None = None
    has_verdict: bool = False
    ends_loop: bool = False


class LeaveGate(Struct, frozen=True):
    """The batch frees its concurrency slot, or leaves the line that it waits in."""

    gate: Gate


class LeaveConnection(Struct, frozen=True):
    """The action no longer waits for this connection."""

    action: str
    connection: str


class CountInRun(Struct, frozen=True):
    """The batch's status changed in a way that its run counts."""

    run: str
    is_wrap_up: bool
    old: Status | None
    new: Status


class WakeCaller(Struct, frozen=True):
    """The batch has ended, and the action that started it waits for that."""

    stream: str
    priority: int


class AnnounceFailure(Struct, frozen=True):
    """Raise `hookline.batch.failed`."""

    error: Failure


Consequence = (
    DropTimer
    | Resubscribe
    | NoteWarnings
    | CountInLoop
    | LeaveGate
    | LeaveConnection
    | CountInRun
    | WakeCaller
    | AnnounceFailure
)


def is_ending(before: State | None, after: State) -> bool:
    """One commit can retry an ended stream and end it again. It is then in a later round."""
    return after.has_ended and not (before and before.has_ended and before.round == after.round)


def consequences(before: State | None, after: State) -> list[Consequence]:
    """`before` is None for a stream that this commit creates."""
    ends = is_ending(before, after)
    found: list[Consequence] = [DropTimer()] if ends else []
    if (old := before.subscriptions if before else ()) != (new := after.subscriptions):
        found.append(Resubscribe([each for each in new if each not in old], [each for each in old if each not in new]))
    if before and (left := _leaving(before)) and left != _leaving(after):
        found.append(left)
    if isinstance(after.origin, ElementCreated):
        return found + _of_element(after.origin, before, after, ends)
    return found + _of_batch(after.origin, before, after, ends)


def _leaving(state: State) -> LeaveConnection | None:
    return LeaveConnection(state.held.action, state.held.connection) if state.held else None


def _of_element(origin: ElementCreated, before: State | None, after: State, ends: bool) -> list[Consequence]:
    found: list[Consequence] = []
    if after.warnings and not (before and before.warnings):
        found.append(NoteWarnings(origin.index))
    if ends or not after.has_ended:
        starts = after.started_at is not None and (before is None or before.started_at is None)
        found.append(CountInLoop(starts, after.status if ends else None, after.verdict is not None, after.ends_loop))
    return found


def _of_batch(origin: BatchCreated, before: State | None, after: State, ends: bool) -> list[Consequence]:
    found: list[Consequence] = []
    if ends and (after.slot or after.gates or after.permit):
        kept = after.slot if after.is_holding else None
        places = dict.fromkeys((after.slot, after.permit, *after.gates[:1]))
        found += [LeaveGate(gate) for gate in places if gate and gate != kept]
    elif after.slot and before and before.is_holding and after.has_ended and not after.is_holding:
        found.append(LeaveGate(after.slot))
    if ends and (caller := origin.event.caller) and caller.wake_priority is not None:
        found.append(WakeCaller(caller.element or caller.batch, caller.wake_priority))
    if place := origin.event.counted_in:
        old = before.status if before else None
        if counts_of(old) != counts_of(after.status):
            found.append(CountInRun(place.id, place.index is None, old, after.status))
    if ends and after.status is Status.ERROR and not origin.event.muted:
        assert after.error
        found.append(AnnounceFailure(after.error))
    return found
