"""Makes one attempt at a prepared request, with an OAuth token if it needs one, and decides whether to retry."""

from collections.abc import Awaitable, Callable
from functools import partial

from hookline.adapters.http.exchange import FullResponse, Request, RequestError, Response, Silence
from hookline.adapters.http.responses import read_response
from hookline.adapters.http.urls import parse_url
from hookline.adapters.http.webhooks import signed
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, TryAgain
from hookline.features.calls.long_retries import RetryWindow
from hookline.features.calls.oauth import Credentials, Token, TokenCache, read_token
from hookline.features.calls.preparing import PreparedCall
from hookline.features.calls.refresh_tokens import REFRESH_TIMEOUT_S, RefreshTokens
from hookline.features.calls.retrying import next_attempt, next_in_window
from hookline.model.error_codes import OUT_OF_TIME, Diagnosis, ErrorCode, status_not_accepted
from hookline.model.masking import spellings
from hookline.model.statuses import parse_accept_status
from hookline.model.values import Json
from hookline.sharing.holding import TimeoutBesidesMemory
from hookline.sharing.resting import at_rest

TIMER_SLACK_MS = 20
NO_TOKEN = Diagnosis(ErrorCode.NO_TOKEN, "auth.token_url gave no token")


class StatusError(RequestError):
    """A status that is not accepted."""

    def __init__(self, message: str, response: Response, diagnosis: Diagnosis) -> None:
        super().__init__(message, retryable=True, diagnosis=diagnosis)
        self.status = response.status
        self.is_of_later_request = isinstance(response, FullResponse) and response.is_of_later_request
        self.retry_after = response.headers.get("retry-after")


class TokenRefusedError(StatusError):
    """The status is that of `auth.token_url`."""


Pace = Callable[[], Awaitable[None]]


async def attempt(context: ActionContext, call: PreparedCall, pace: Pace | None = None) -> Response:
    """An accepted response, or a `RequestError`. `pace` is awaited right before the request is sent."""
    timeout_s: float = call.timeout_s
    if context.deadline:
        timeout_s = min(timeout_s, max(context.deadline - context.now_ms(), 1) / 1000)
    accepts = parse_accept_status(call.accept_status)

    async def send(request: Request) -> Response:
        if keys := call.login.signing_keys:
            request = await signed(request, keys, context.now_ms() // 1000)
        if pace:
            await pace()
        return await context.http.send(request, timeout_s=timeout_s, accepts=accepts)

    if credentials := call.login.credentials:
        response = await at_rest(_send_with_token(context, call, credentials, timeout_s, send))
    else:
        response = await at_rest(send(call.request))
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
    context: ActionContext,
    call: PreparedCall,
    credentials: Credentials,
    timeout_s: float,
    send: Callable[[Request], Awaitable[Response]],
) -> Response:
    tokens, fetch = context.use(TokenCache), partial(_fetch, context, credentials, call.timeout_s)
    try:
        async with TimeoutBesidesMemory(timeout_s):
            for _ in ("with the token at hand", "with a new one"):
                waiting_for, silence = "a token from auth.token_url", Silence.UNSENT
                token = await tokens.get(credentials, context.now_ms(), fetch)
                context.secrets += spellings(token)
                waiting_for, silence = "the response", Silence.UNANSWERED
                request = call.request._replace(headers=call.request.headers | {"Authorization": f"Bearer {token}"})
                response = await send(request)
                if not _refuses_token(request, response):
                    break
                tokens.forget(credentials, token)
    except TimeoutError:
        raise RequestError(
            f"timeout after {timeout_s:.3g} s, waiting for {waiting_for}",
            retryable=True,
            diagnosis=OUT_OF_TIME,
            silence=silence,
        ) from None
    return response


def _refuses_token(request: Request, response: Response) -> bool:
    """A 401 from another origin, after a redirect, does not count: that origin never saw the token."""
    return response.status == 401 and parse_url(response.url).origin == parse_url(request.url).origin


async def _fetch(context: ActionContext, credentials: Credentials, timeout_s: int, stale: str | None) -> Token:
    asked_at, ask = context.now_ms(), partial(_ask_for_token, context, credentials)
    try:
        if credentials.refresh_token:
            return await context.use(RefreshTokens).access_token(credentials, stale, partial(ask, REFRESH_TIMEOUT_S))
        return read_token(await ask(timeout_s, ""), asked_at)
    except TokenRefusedError:
        raise
    except RequestError as error:
        raise RequestError(
            f"auth.token_url gave no token: {error}",
            retryable=error.retryable,
            diagnosis=error.diagnosis if error.diagnosis.summary else NO_TOKEN,
            silence=error.silence and Silence.UNSENT,  # as far as the job's own request goes
        ) from None


async def _ask_for_token(context: ActionContext, credentials: Credentials, timeout_s: int, refresh_token: str) -> Json:
    context.secrets += spellings(refresh_token)
    request, accepts = credentials.token_request(refresh_token), parse_accept_status("2**")
    response = await context.http.send(request, timeout_s=timeout_s, accepts=accepts)
    if accepts(response.status):
        return read_response(response, True, context.limits)["responseData"]
    message = f"auth.token_url gave no token: HTTP status {response.status}{_quote(context, response)}"
    diagnosis = Diagnosis(ErrorCode.NO_TOKEN, f"auth.token_url answered with status {response.status}")
    raise TokenRefusedError(message, response, diagnosis)


def _quote(context: ActionContext, response: Response) -> str:
    if not (body := read_response(response, False, context.limits)["responseBody"]):
        return ""
    return f": {context.excerpt(body)}"
