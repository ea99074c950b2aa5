"""What a stream does next."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hookline.engine.state import State
from hookline.model.action import Action
from hookline.model.entries import ENDED, Failure, Status, Verdict
from hookline.model.error_codes import Diagnosis, ErrorCode

STOPPED = Diagnosis(ErrorCode.STOPPED, "the job ended itself with an error")


class Plan(Struct, frozen=True):
    """The actions of one stream: a job's, or a loop's."""

    actions: Sequence[Action]
    on_error: Sequence[Action] = ()
    in_loop: bool = False
    on_cancel: Sequence[Action] = ()


class Start(Struct, frozen=True):
    pass


class Perform(Struct, frozen=True):
    """Begin the action, or go on with it."""

    action: Action
    handling: Failure | None = None  # the failure being handled, if the action is one of `on_error`


class Skip(Struct, frozen=True):
    action: Action


class WindDown(Struct, frozen=True):
    """The batch is cancelled and has no call open. Its elements and its open action end before `on_cancel` runs."""


class End(Struct, frozen=True):
    status: Status
    error: Failure | None = None
    reason: str | None = None
    by_failure: bool = False  # an action failed, as opposed to a `stop` with status `error`
    verdict: Verdict | None = None


Step = Start | Perform | Skip | WindDown | End


def decide(plan: Plan, state: State) -> Step:
    """The next step of a stream that has not ended."""
    if state.is_winding_down and not any(action.process for action in state.actions.values()):
        return WindDown()
    if state.status is not Status.RUNNING:
        return Start()
    if state.cancelling and state.runs_on_cancel:
        undoing = _next_in(plan.on_cancel, state, plan.in_loop)
        return End(Status.CANCELLED, undoing.error, state.cancelling.reason) if isinstance(undoing, End) else undoing
    step = _next_in(plan.actions, state, plan.in_loop)
    if isinstance(step, End) and step.by_failure:
        handler = _next_in(plan.on_error, state, plan.in_loop)
        if not isinstance(handler, End):
            return Perform(handler.action, step.error) if isinstance(handler, Perform) else handler
        return replace(step, verdict=handler.verdict)
    return step


def _next_in(top_level: Sequence[Action], state: State, in_loop: bool) -> Perform | Skip | End:
    """The first action that has not ended or, if there is none or one has stopped the stream, how the stream ends."""
    for top in top_level:
        if not (top.published or in_loop or top.name in state.actions):
            return Skip(top)
        stopping: End | None = None
        for action in reached(top, state) if top.has_nested else (top,):
            done = state.actions.get(action.name)
            if done is None or done.status not in ENDED:
                return Perform(action)
            if done.status is Status.ERROR and not action.continue_on_error:
                return End(Status.ERROR, Failure(action.name, done.error or "", done.diagnosis), by_failure=True)
            if done.stop and done.stop.verdict:
                return End(Status.SUCCESS, reason=done.stop.message, verdict=done.stop.verdict)
            if done.stop:
                stopping = stopping or _stopped(action.name, done.stop.status, done.stop.message)
                if done.stop.at_once:
                    break
        if stopping:
            return stopping
    return End(Status.SUCCESS)


def reached(action: Action, state: State) -> Iterator[Action]:
    """The action, and then the branch that its result chose, at any depth."""
    yield action
    done = state.actions.get(action.name)
    if done and done.status is Status.SUCCESS and done.type == action.type:  # a newer version may have changed it
        for inner in action.followed_by(done.result) or ():
            yield from reached(inner, state)


def _stopped(action: str, status: Status, message: str | None) -> End:
    if status is Status.ERROR:
        return End(status, Failure(action, message or f"stopped by {action}", STOPPED))
    return End(status, reason=message)
