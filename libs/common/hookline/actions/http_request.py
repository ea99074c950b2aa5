from typing import Literal

from hookline.actions.base import ActionType
from hookline.actions.context import ActionContext
from hookline.actions.http_call import RequestSettings, read_response
from hookline.actions.kept_bytes import keep_bytes
from hookline.actions.outcomes import ActionError, Done, TryAgain
from hookline.engine.retry import backoff_ms
from hookline.http.client import RequestError, Response
from hookline.http.statuses import parse_accept_status, retry_after_s

MOST_RETRY_AFTER_S = 3_600
QUOTED_CHARACTERS = 300


class HttpRequest(ActionType, RequestSettings):
    """Leaves `responseCode`, `responseHeaders`, `responseData` and `responseBody`."""

    type: Literal["http_request"]
    parse: bool = True
    on_crash: Literal["repeat", "fail"] = "repeat"

    async def run(self, context: ActionContext) -> Done | TryAgain:
        if context.crashed and self.on_crash == "fail":
            raise ActionError("outcome unknown: the process died while the request was in flight")
        request, shown = await self.prepare(context)
        timeout_s: float = await context.number("timeout", self.timeout)
        retries = await context.number("retries", self.retries)
        accepts = parse_accept_status(self.accept_status)
        await context.start_call(shown)
        if context.deadline:
            timeout_s = min(timeout_s, max(context.deadline - context.now_ms(), 1) / 1000)
        try:
            response = await context.runtime.http.send(request, timeout_s=timeout_s, accepts=accepts)
        except RequestError as error:
            return _try_again(context, str(error), retries if error.retryable else 0)
        if not accepts(response.status):
            wait_s = retry_after_s(response.headers.get("retry-after"), context.now_ms() / 1000)
            return _try_again(context, self._refusal(context, response), retries, wait_s)
        result = read_response(response, self.parse, context.runtime.settings)
        masked = context.catalog.masked(result, context.secrets)
        return Done(result, None if masked is result else masked, content=await keep_bytes(context, response, result))

    def _refusal(self, context: ActionContext, response: Response) -> str:
        message = f"HTTP status {response.status} is not among the accepted ones ({self.accept_status})"
        body = read_response(response, False, context.runtime.settings)["responseBody"]
        if self.sensitive or not body:
            return message
        # Masked before it is cut, or half a secret could stay.
        return f"{message}: {' '.join(context.catalog.masked(body, context.secrets)[:QUOTED_CHARACTERS].split())}"


def _try_again(context: ActionContext, error: str, retries: int, wait_s: float | None = None) -> TryAgain:
    failures = (context.previous.failures if context.previous else 0) + 1
    if failures > retries:
        raise ActionError(error)
    if wait_s is None:
        at = context.now_ms() + backoff_ms(failures, context.runtime.clock.random.random())
    else:
        at = context.now_ms() + int(min(wait_s, MOST_RETRY_AFTER_S) * 1000)
    if context.deadline and at >= context.deadline:
        raise ActionError(f"{error}; a retry would come after the synchronous job's time limit")
    return TryAgain(error, at)
