"""Makes one attempt at a prepared request, with an OAuth token if it needs one, and decides whether to retry."""

from hookline.adapters.http.client import Request, RequestError, Response
from hookline.adapters.http.responses import read_response
from hookline.adapters.http.urls import parse_url
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, TryAgain
from hookline.features.calls.long_retries import RetryWindow
from hookline.features.calls.oauth import Credentials, Token, TokenCache, read_token
from hookline.features.calls.request_settings import PreparedCall
from hookline.features.calls.retrying import next_attempt, next_in_window
from hookline.features.calls.statuses import parse_accept_status
from hookline.model.error_codes import OUT_OF_TIME, Diagnosis, ErrorCode, status_not_accepted
from hookline.model.masking import spellings
from hookline.sharing.holding import TimeoutBesidesMemory
from hookline.sharing.resting import at_rest

TIMER_SLACK_MS = 20
NO_TOKEN = Diagnosis(ErrorCode.NO_TOKEN, "auth.token_url gave no token")


class StatusError(RequestError):
    """A status that is not accepted."""

    def __init__(self, message: str, response: Response, diagnosis: Diagnosis) -> None:
        super().__init__(message, retryable=True, diagnosis=diagnosis)
        self.status = response.status
        self.retry_after = response.headers.get("retry-after")


async def attempt(context: ActionContext, call: PreparedCall) -> Response:
    """An accepted response, or a `RequestError`."""
    timeout_s: float = call.timeout_s
    if context.deadline:
        timeout_s = min(timeout_s, max(context.deadline - context.now_ms(), 1) / 1000)
    accepts = parse_accept_status(call.accept_status)
    if call.credentials:
        response = await at_rest(_send_with_token(context, call, call.credentials, timeout_s))
    else:
        response = await at_rest(context.http.send(call.request, timeout_s=timeout_s, accepts=accepts))
    if not accepts(response.status):
        message = f"HTTP status {response.status} is not among the accepted ones ({call.accept_status})"
        message += "" if context.is_sensitive else _quote(context, response)
        raise StatusError(message, response, status_not_accepted(response.status))
    return response


def try_again(context: ActionContext, error: RequestError, failures: int, retries: int | RetryWindow) -> TryAgain:
    """`failures` counts this one. Fails the action if no other attempt is due."""
    if context.deadline and context.now_ms() >= context.deadline - TIMER_SLACK_MS:
        limit = context.limits.exceeded("max_synchronous_seconds", "the synchronous job's time")
        raise ActionError(f"{error}; {limit}", diagnosis=error.diagnosis)
    retry_after = error.retry_after if isinstance(error, StatusError) else None
    if not error.retryable or (isinstance(retries, int) and failures > retries):
        raise error
    if isinstance(retries, int):
        return next_attempt(context, error, failures, retry_after)
    if isinstance(error, StatusError) and not parse_accept_status(retries.statuses)(error.status):
        raise error
    return next_in_window(context, error, failures, retry_after, retries)


async def _send_with_token(
    context: ActionContext, call: PreparedCall, credentials: Credentials, timeout_s: float
) -> Response:
    accepts, tokens = parse_accept_status(call.accept_status), context.use(TokenCache)
    try:
        async with TimeoutBesidesMemory(timeout_s):
            for _ in ("with the token at hand", "with a new one"):
                waiting_for = "a token from auth.token_url"
                token = await tokens.get(credentials, context.now_ms(), lambda: _fetch(context, credentials, call))
                context.secrets += spellings(token)
                waiting_for = "the response"
                request = call.request._replace(headers=call.request.headers | {"Authorization": f"Bearer {token}"})
                response = await context.http.send(request, timeout_s=timeout_s, accepts=accepts)
                if not _refuses_token(request, response):
                    break
                tokens.forget(credentials, token)
    except TimeoutError:
        raise RequestError(
            f"timeout after {timeout_s:.3g} s, waiting for {waiting_for}", retryable=True, diagnosis=OUT_OF_TIME
        ) from None
    return response


def _refuses_token(request: Request, response: Response) -> bool:
    """A 401 from another origin, after a redirect, does not count: that origin never saw the token."""
    return response.status == 401 and parse_url(response.url).origin == parse_url(request.url).origin


async def _fetch(context: ActionContext, credentials: Credentials, call: PreparedCall) -> Token:
    asked_at, accepts = context.now_ms(), parse_accept_status("2**")
    try:
        response = await context.http.send(credentials.token_request(), timeout_s=call.timeout_s, accepts=accepts)
        if accepts(response.status):
            return read_token(read_response(response, True, context.limits)["responseData"], asked_at)
    except RequestError as error:
        diagnosis = error.diagnosis if error.diagnosis.summary else NO_TOKEN
        raise RequestError(
            f"auth.token_url gave no token: {error}", retryable=error.retryable, diagnosis=diagnosis
        ) from None
    message = f"auth.token_url gave no token: HTTP status {response.status}{_quote(context, response)}"
    raise StatusError(
        message, response, Diagnosis(ErrorCode.NO_TOKEN, f"auth.token_url answered with status {response.status}")
    )


def _quote(context: ActionContext, response: Response) -> str:
    if not (body := read_response(response, False, context.limits)["responseBody"]):
        return ""
    return f": {context.excerpt(body)}"
