"""When a call that failed is tried again."""

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, TryAgain
from hookline.engine.retry import backoff_ms, least_pause_ms
from hookline.features.calls.long_retries import RetryWindow
from hookline.model.errors import HooklineError
from hookline.model.statuses import retry_after_s

MOST_RETRY_AFTER_S = 3_600
WINDOW_CLOSED = "no further attempt fits in retries.for_seconds"


def next_attempt(context: ActionContext, error: HooklineError, failures: int, retry_after: str | None) -> TryAgain:
    """`failures` counts this one. The server's `Retry-After` overrides the backoff."""
    now = context.now_ms()
    if (wait_s := retry_after_s(retry_after, now / 1000)) is None:
        at = now + backoff_ms(failures, context.clock.random.random())
    else:
        at = now + int(min(wait_s, MOST_RETRY_AFTER_S) * 1000)
    return _attempt_at(context, error, at)


def next_in_window(
    context: ActionContext, error: HooklineError, failures: int, retry_after: str | None, window: RetryWindow
) -> TryAgain:
    """The last attempt is made as the window closes, unless the server has asked for more time than that."""
    now, action = context.now_ms(), context.state.actions[context.action_name]
    opened_at = window.opened_at or (action.polled.retry_at if action.polled else action.started_at)
    closes_at = opened_at + 1000 * window.for_s
    least_ms = least_pause_ms(now - action.started_at)
    if (wait_s := retry_after_s(retry_after, now / 1000)) is None:
        pause_ms = backoff_ms(failures, context.clock.random.random(), 1000 * window.max_pause_s)
        at = min(now + max(pause_ms, least_ms), closes_at)
    else:
        at = now + max(int(min(wait_s, MOST_RETRY_AFTER_S) * 1000), least_ms, 1000)
    if now >= closes_at or at > closes_at:
        raise ActionError(f"{error}; {WINDOW_CLOSED} ({window.for_s:,} s)", diagnosis=error.diagnosis)
    return _attempt_at(context, error, at)


def _attempt_at(context: ActionContext, error: HooklineError, at: int) -> TryAgain:
    if context.deadline and at >= context.deadline:
        raise ActionError(
            f"{error}; a retry would come after the synchronous job's time limit", diagnosis=error.diagnosis
        )
    return TryAgain(str(error), at, error.diagnosis)
