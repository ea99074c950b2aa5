"""Renders a request's settings, and those of its connection, into the request to send and the one to log."""

from typing import NamedTuple

from hookline.adapters.http.bodies import media_type
from hookline.adapters.http.exchange import Request, Streamed
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, shown
from hookline.features.calls.auth import NO_LOGIN, AuthRendering, Login
from hookline.features.calls.destination import Destination
from hookline.features.calls.form_fields import render_fields, with_query
from hookline.features.calls.long_retries import LongRetries, RetryWindow
from hookline.features.calls.message import RenderedHeaders, encode_body, set_default
from hookline.features.calls.request_settings import RequestSettings
from hookline.features.calls.uploads import file_upload, multipart_upload
from hookline.language.templates import Rendered
from hookline.model.auth import sets_authorization
from hookline.model.connection import Connection
from hookline.model.error_codes import ErrorCode
from hookline.model.masking import spellings
from hookline.model.values import MASK, JsonObject

SHORTEST_TOKEN = 12
SLOWEST_UPLOAD = 1 << 20  # bytes a second. A streamed body gets that much time beside `timeout`


class PreparedCall(NamedTuple):
    request: Request
    shown: JsonObject  # the request for the log, with secrets masked
    login: Login
    timeout_s: int
    retries: int | RetryWindow
    accept_status: str
    text: str | None = None  # of its body


async def prepare(context: ActionContext, settings: RequestSettings, connection: Connection | None) -> PreparedCall:
    method = await _render_method(context, settings.method)
    url, headers = await _render_url(context, settings), await settings.render_headers(context)
    auth, auth_rendering, home = settings.auth, AuthRendering(context, context.render, "auth"), None
    if connection:
        destination = await Destination.of(context, connection)
        is_overridden = sets_authorization(connection.auth) and "authorization" in map(str.lower, headers)
        auth, auth_rendering, home = None if is_overridden else connection.auth, destination.auth, destination.home
        has_own_type = any(each is not None for each in (settings.form, settings.file, settings.multipart))
        url, headers = destination.url_for(url), destination.headers_under(headers, has_own_type)
    has_own_headers = bool(headers)
    body, secret = await _render_body(context, settings, headers)
    set_default(headers, "Idempotency-Key", context.idempotency_key)
    set_default(headers, "traceparent", context.traceparent)
    text = body if isinstance(body, str) else None
    _note_secrets(context, headers, url, Rendered(text or "", secret))
    shown_headers = {name: shown(value) for name, value in headers.items()}
    if has_own_headers and not (context.previous and context.previous.attempts):  # not for each attempt
        for _, warning in settings.content_type_mismatches(shown_headers):
            context.warn(warning)
    login = await auth_rendering.login(auth) if auth else NO_LOGIN
    real = {name: value.value for name, value in headers.items()}
    if login.authorization:
        real["Authorization"] = login.authorization
    logged: JsonObject = {
        "method": shown(method),
        "url": shown(url),
        "headers": shown_headers | ({"Authorization": MASK} if sets_authorization(auth) else {}),
        "body": MASK if secret else text,
    }
    logged |= {"connection": connection.name} if connection else {}
    logged |= body.described if isinstance(body, Streamed) and not secret else {}
    content = encode_body(body, real) if isinstance(body, str) else body
    upload_s = body.size // SLOWEST_UPLOAD if isinstance(body, Streamed) else 0
    return PreparedCall(
        Request(method.value, url.value, real, content, home, auth_rendering.tls),
        logged,
        login,
        await context.number("timeout", settings.timeout) + upload_s,
        await _render_retries(context, settings),
        settings.accept_status,
        text,
    )


async def _render_method(context: ActionContext, written: str) -> Rendered[str]:
    method = await context.render.line("method", written)
    if not (method.value.isascii() and method.value.isalpha()):
        message = f"method must render to an HTTP method such as GET or POST, not {shown(method)!r:.60}"
        raise ActionError(message, code=ErrorCode.INVALID)
    return Rendered(method.value.upper(), method.secret)


async def _render_url(context: ActionContext, settings: RequestSettings) -> Rendered[str]:
    url = await context.render.url("url", settings.url)
    if settings.query is None:
        return url
    query = await render_fields(context, "query", settings.query, settings.form_style)
    return Rendered(with_query(url.value, query.value), url.secret or query.secret) if query.value else url


async def _render_body(
    context: ActionContext, settings: RequestSettings, headers: RenderedHeaders
) -> tuple[str | Streamed | None, bool]:
    """The body, and whether it read a secret. Adds its Content-Type to `headers`, unless the job has set one."""
    if settings.form is not None:
        set_default(headers, "Content-Type", "application/x-www-form-urlencoded")
        return await render_fields(context, "form", settings.form, settings.form_style)
    if settings.file is not None:
        upload = await file_upload(context, settings.file)
        set_default(headers, "Content-Type", upload.content_type)
        return upload.body, upload.secret
    if settings.multipart is None:
        return await settings.render_body(context, headers) or (None, False)
    upload = await multipart_upload(context, settings.multipart)
    set_default(headers, "Content-Type", upload.content_type)
    for name, (value, secret) in headers.items():  # such as multipart/related, which needs the boundary too
        if name.lower() == "content-type" and (media := media_type(value)).is_multipart:
            headers[name] = Rendered(upload.content_type.replace("multipart/form-data", media.name), secret)
    return upload.body, upload.secret


async def _render_retries(context: ActionContext, settings: RequestSettings) -> int | RetryWindow:
    if isinstance(settings.retries, LongRetries):
        return await settings.retries.window(context)
    return await context.number("retries", settings.retries)


def _note_secrets(context: ActionContext, headers: RenderedHeaders, *others: Rendered[str]) -> None:
    for value in headers.values():
        if value.secret:  # a server may echo the token of "Bearer TOKEN" alone
            tokens = [word for word in value.value.split() if len(word) >= SHORTEST_TOKEN]
            context.secrets += spellings([value.value, *tokens])
    for part in others:
        if part.secret:
            context.secrets += spellings(part.value)
