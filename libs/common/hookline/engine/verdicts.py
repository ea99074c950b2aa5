"""What a before job's batch decides."""

from hookline.engine.state import State
from hookline.model.action import Action
from hookline.model.entries import Status, Verdict
from hookline.model.process import MOST_DEFERRED_MS, MOST_ROUNDS


def verdict_of(state: State | None) -> Verdict | None:
    """The verdict of a before job's batch; None while it runs. One that failed, was cancelled or is gone rejects."""
    if state is None:
        return Verdict("rejected", "the before job's batch has been deleted")
    if state.status is Status.WAITING:
        return state.verdict or Verdict("deferred", state.reason)
    if not state.has_ended:
        return None
    if state.verdict:
        return state.verdict
    if state.status in (Status.SUCCESS, Status.SKIPPED):
        return Verdict("accepted", _last_comment(state))
    cause = f"failed: {state.error.message}" if state.error else "was cancelled"
    return Verdict("rejected", f"before job {state.batch.job!r} {cause}")


def _last_comment(state: State) -> str | None:
    """The latest comment in a person's answer. It is read from the masked results, so a sensitive one stays hidden."""
    answered = [action.result for action in state.actions.values() if action.answer and isinstance(action.result, dict)]
    return next((str(result["comment"]) for result in reversed(answered) if result.get("comment")), None)


def within_limits(verdict: Verdict, state: State, now_ms: int) -> Verdict:
    """A deferral that has gone on for too long is a rejection."""
    if verdict.status != "deferred":
        return verdict
    if state.deferrals + 1 >= MOST_ROUNDS:
        return Verdict("rejected", f"still deferred at the limit of {MOST_ROUNDS:,} rounds")
    if now_ms >= last_round_at(state):
        return Verdict("rejected", "still deferred at the limit of 7 days")
    return verdict


def last_round_at(state: State) -> int:
    return state.origin.at + MOST_DEFERRED_MS


def forgotten_next_round(actions: dict[str, Action], state: State) -> tuple[str, ...]:
    """The actions that run again after a deferral: all but those that succeeded and are marked `once`."""
    return tuple(
        name
        for name, done in state.actions.items()
        if not (actions[name].once and done.status is Status.SUCCESS and done.stop is None)
    )
