"""How each entry changes the state."""

from collections.abc import Sequence
from functools import reduce

from msgspec.structs import replace

from hookline.engine.state import ActionState, State
from hookline.model.entries import (
    ENDED,
    ActionEnded,
    ActionStarted,
    ActionWaiting,
    AttemptFailed,
    BatchCreated,
    CallHeld,
    Cancelling,
    CancelOnSet,
    Deferred,
    ElementCreated,
    ElementsRecounted,
    ElementsRetried,
    Ended,
    Entry,
    Gathered,
    Held,
    OnCancelBegan,
    Paused,
    Polled,
    Released,
    Resumed,
    Retried,
    Started,
    Status,
    Unpaused,
    Warned,
)
from hookline.model.gates import PAUSED_REASON


def fold(entries: Sequence[Entry]) -> State:
    return reduce(evolve, entries[1:], initial(entries[0]))


def initial(origin: Entry) -> State:
    match origin:
        case BatchCreated():
            return State(origin, origin.job_version, queued_at=origin.at, bundle=origin.bundle)
        case ElementCreated():
            return State(origin, origin.job_version, round=origin.round)
    raise ValueError(f"a stream cannot begin with {type(origin).__name__}")


def evolve(state: State, entry: Entry) -> State:
    seq = state.seq + 1
    match entry:
        case ActionEnded():
            actions = {**state.actions, entry.action: _action_ended(_action_of(state, entry), entry)}
            return replace(state, seq=seq, actions=actions, retry_at=None, followers=entry.followers, held=None)
        case ActionStarted():
            actions = {**state.actions, entry.action: _action_started(_action_of(state, entry), entry)}
            return replace(state, seq=seq, actions=actions, retry_at=None, followers=(), held=None)
        case Started():
            return replace(
                state,
                seq=seq,
                status=Status.RUNNING,
                started_at=state.started_at or entry.at,
                deadline=entry.deadline,
                attended=entry.attended,
                actions={name: action for name, action in state.actions.items() if name not in state.redo},
                attempts=state.attempts + (state.status is Status.QUEUED and not _was_resumed(state)),
                retry_at=None,
                reason=None,
                verdict=None,
                redo=(),
                gates=(),
                permit=None,
                queued_at=None,
                is_paused=False,
            )
        case Ended():
            return replace(
                state,
                seq=seq,
                status=entry.status,
                actions={name: _ended_with_stream(action, entry) for name, action in state.actions.items()},
                finished_at=entry.at,
                output=entry.output,
                sealed_output=None if entry.output is None else entry.sealed,
                ends_loop=entry.ends_loop,
                error=entry.error,
                cancel_on=(),
                cancelling=None,
                reason=entry.reason,
                verdict=entry.verdict,
                retry_at=None,
                is_paused=False,
                is_holding=entry.holds,
                held=None,
            )
        case AttemptFailed(action=name):
            call = state.actions[name]
            call = replace(call, process=None, failures=call.failures + 1, error=entry.error, diagnosis=entry.diagnosis)
            actions = {**state.actions, name: call}
            return replace(state, seq=seq, actions=actions, retry_at=entry.retry_at, followers=(), held=None)
        case CallHeld(action=name):
            call = replace(_action_of(state, entry), process=None, error=entry.error, diagnosis=entry.diagnosis)
            return replace(state, seq=seq, actions={**state.actions, name: call}, retry_at=None, held=entry)
        case Polled(action=name):
            call = state.actions[name]
            call = replace(
                call, process=None, failures=0, error=None, diagnosis=None, polled=entry, polls=call.polls + 1
            )
            return replace(state, seq=seq, actions={**state.actions, name: call}, retry_at=entry.retry_at)
        case ActionWaiting():
            paused = _action_waiting(_action_of(state, entry), entry, seq)
            return replace(_waiting(state, entry.until, entry.reason), actions={**state.actions, entry.action: paused})
        case Resumed():
            answered = replace(state.actions[entry.action], status=Status.RUNNING, awaited=None, answer=entry)
            actions = {**state.actions, entry.action: answered}
            return replace(state, seq=seq, status=Status.QUEUED, actions=actions, retry_at=None, reason=None)
        case Deferred():
            waiting = _waiting(state, entry.retry_at, entry.verdict.reason)
            return replace(waiting, verdict=entry.verdict, deferrals=state.deferrals + 1, redo=entry.redo)
        case Held() | Gathered() | Paused() | Unpaused() | Released():
            return replace(_at_gates(state, entry), seq=seq)
        case Retried():
            return replace(
                state,
                seq=seq,
                status=Status.QUEUED,
                job_version=entry.job_version,
                bundle=state.bundle if entry.job_version == state.job_version else entry.bundle,
                actions={name: action for name, action in state.actions.items() if name not in entry.redo},
                retried_loops=_other_than(state.retried_loops, entry.redo),
                round=entry.round,
                retries=state.retries + 1 if entry.round == state.round else 0,
                retry_at=entry.retry_at,
                finished_at=None,
                deadline=None,
                attended=False,
                error=None,
                gates=(),
                slot=state.slot if state.is_holding else None,
                is_holding=False,
                permit=None,
                queued_at=entry.at if isinstance(state.origin, BatchCreated) else None,
                verdict=None,
                reason=None,
            )
        case CancelOnSet():
            return replace(state, seq=seq, cancel_on=entry.subscriptions)
        case Cancelling():
            return replace(_awake(state), cancel_on=(), cancelling=entry)
        case OnCancelBegan():
            return replace(_awake(state), runs_on_cancel=True)
        case Warned():
            return replace(state, seq=seq, warnings=(*state.warnings, entry))
        case ElementsRetried():
            others = _other_than(state.retried_loops, [entry.action])
            return replace(state, seq=seq, retried_loops=(*others, entry) if entry.awaited_loop else others)
        case ElementsRecounted(action=name, result=result, sealed=sealed, error=error):
            status = Status.ERROR if error else Status.SUCCESS
            recounted = replace(
                state.actions[name],
                status=status,
                result=result,
                sealed=sealed,
                error=error,
                diagnosis=entry.diagnosis,
                joined=entry.joined,
            )
            others = _other_than(state.retried_loops, [name])
            return replace(state, seq=seq, actions={**state.actions, name: recounted}, retried_loops=others)
    raise ValueError(f"{type(entry).__name__} can only begin a stream")


def _at_gates(state: State, entry: Held | Gathered | Paused | Unpaused | Released) -> State:
    match entry:
        case Held(gates=gates) if gates[0].kind == "concurrency":
            return replace(state, gates=gates, slot=gates[0], slot_round=state.round, reason=gates[0].reason)
        case Held(gates=gates):
            return replace(state, gates=gates, reason=gates[0].reason)
        case Gathered():
            return replace(state, group=entry.events)
        case Paused():
            return replace(state, is_paused=True, gates=(), permit=state.throttle, reason=PAUSED_REASON)
        case Unpaused():
            actions = {name: action for name, action in state.actions.items() if name not in entry.redo}
            unpaused = replace(state, is_paused=False, was_paused=True, job_version=entry.job_version, reason=None)
            retried_loops = _other_than(state.retried_loops, entry.redo)
            return replace(unpaused, actions=actions, retried_loops=retried_loops, bundle=entry.bundle)
        case Released():
            return replace(state, is_holding=False)


def _waiting(state: State, until: int, reason: str | None) -> State:
    """The state of a stream that waits. It loses its deadline: a synchronous job gets a new one when it goes on."""
    return replace(
        state, seq=state.seq + 1, status=Status.WAITING, retry_at=until, reason=reason, deadline=None, attended=False
    )


def _awake(state: State) -> State:
    """The state of a cancelled batch: whatever it waited for, it no longer does."""
    status = Status.RUNNING if state.status is Status.WAITING else state.status
    return replace(state, seq=state.seq + 1, status=status, retry_at=None, reason=None, verdict=None, redo=())


def _other_than(retried: tuple[ElementsRetried, ...], actions: Sequence[str]) -> tuple[ElementsRetried, ...]:
    return tuple(each for each in retried if each.action not in actions)


def _was_resumed(state: State) -> bool:
    return any(action.answer and action.status not in ENDED for action in state.actions.values())


def _action_of(state: State, entry: ActionStarted | CallHeld | ActionWaiting | ActionEnded) -> ActionState:
    """Any of these entries may be its action's first."""
    return state.actions.get(entry.action) or ActionState(entry.action, entry.type, Status.RUNNING, entry.at)


def _action_started(action: ActionState, entry: ActionStarted) -> ActionState:
    is_new_attempt = entry.process is not None or action.process is None  # not when it goes on after a call
    return replace(
        action,
        status=Status.RUNNING,
        attempts=action.attempts + is_new_attempt + entry.unlogged,
        process=entry.process,
        request=entry.whole_request(action.request),
        child=entry.child,
        result=entry.result,
        sealed=entry.sealed,
        deadline=entry.deadline,
    )


def _action_waiting(action: ActionState, entry: ActionWaiting, seq: int) -> ActionState:
    return replace(
        action,
        status=Status.WAITING,
        attempts=action.attempts or 1,
        process=None,
        deadline=entry.until,
        result=entry.result,
        awaited=entry.awaited,
        waiting_seq=seq,
        answer=None,
    )


def _action_ended(action: ActionState, entry: ActionEnded) -> ActionState:
    return replace(
        action,
        status=entry.status,
        finished_at=entry.at,
        attempts=action.attempts or int(entry.status is not Status.SKIPPED),
        process=None,
        result=entry.result,
        sealed=entry.sealed,
        error=entry.error,
        diagnosis=entry.diagnosis,
        stop=entry.stop,
        content=entry.content,
        joined=entry.joined,
    )


def _ended_with_stream(action: ActionState, end: Ended) -> ActionState:
    """An action that is still open when its stream ends gets the stream's status and error."""
    if action.status in ENDED:
        return action
    if end.error:
        action = replace(action, error=end.error.message, diagnosis=end.error.diagnosis)
    return replace(action, status=end.status, finished_at=end.at, process=None)
