"""Which actions a retry runs again, and how long an automatic retry waits."""

from hookline.engine.decide import Plan, reached
from hookline.engine.state import ActionState, State
from hookline.model.action import Action
from hookline.model.entries import Status

MOST_BACKOFF_MS = 300_000
LOSSES_WITHOUT_PAUSE = 2


def actions_to_redo(plan: Plan, state: State) -> tuple[str, ...]:
    """The actions that a retry runs again: all but the finished ones that `plan` still has, by name and type.

    `plan` may be of a newer version of the job.
    """
    kept = {
        action.name
        for top in plan.actions
        for action in reached(top, state)
        if (done := state.actions.get(action.name)) and _is_kept(action, done)
    }
    return tuple(name for name in state.actions if name not in kept)


def _is_kept(action: Action, done: ActionState) -> bool:
    if done.type != action.type:
        return False
    if done.status is Status.ERROR:
        return action.continue_on_error
    if done.stop and done.stop.status is Status.ERROR:
        return False
    return done.status is Status.SKIPPED or action.followed_by(done.result) is not None


def backoff_ms(failures: int, jitter: float, most_ms: int = MOST_BACKOFF_MS) -> int:
    """About 1, 2, 4... seconds after the first, second, third failure. `jitter` is from 0 to 1."""
    return min(int(1000 * 2 ** min(failures - 1, 30) * (0.9 + 0.2 * jitter)), most_ms)


def pause_after_losses_ms(losses: int, jitter: float) -> int:
    """Before a stream writes a record again, after others came first so often: up to 64 ms, doubling to about 4 s.

    Only one wins each round, so without it a thousand writers of one record would make half a million attempts.
    """
    return int(jitter * 2 ** min(losses + 3, 12)) if losses > LOSSES_WITHOUT_PAUSE else 0


def least_pause_ms(elapsed_ms: int) -> int:
    """Before another poll or attempt, after trying for so long.

    Each adds to a log that is read whole for the next. This keeps a month of them to some thousands.
    """
    return elapsed_ms // 1000
