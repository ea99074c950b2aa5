"""When a call that failed is tried again."""

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, TryAgain
from hookline.engine.retry import backoff_ms
from hookline.features.calls.statuses import retry_after_s
from hookline.model.errors import HooklineError

MOST_RETRY_AFTER_S = 3_600


def next_attempt(context: ActionContext, error: HooklineError, failures: int, retry_after: str | None) -> TryAgain:
    """`failures` counts this one. The server's `Retry-After` overrides the backoff."""
    now = context.now_ms()
    if (wait_s := retry_after_s(retry_after, now / 1000)) is None:
        at = now + backoff_ms(failures, context.clock.random.random())
    else:
        at = now + int(min(wait_s, MOST_RETRY_AFTER_S) * 1000)
    if context.deadline and at >= context.deadline:
        raise ActionError(
            f"{error}; a retry would come after the synchronous job's time limit", diagnosis=error.diagnosis
        )
    return TryAgain(str(error), at, error.diagnosis)
