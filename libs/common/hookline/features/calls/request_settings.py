"""The settings of an HTTP request, and how they are rendered into one."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import quote, urlencode

from pydantic import Field, ValidationInfo, field_validator, model_validator

from hookline.adapters.http.bodies import media_type
from hookline.adapters.http.client import Request
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, shown
from hookline.features.calls.auth import BasicAuth, OAuth2, pick_auth
from hookline.features.calls.long_retries import LongRetries, Retries, RetryWindow
from hookline.features.calls.message import MessageSettings, encode_body, set_default
from hookline.features.calls.oauth import Credentials
from hookline.features.calls.statuses import parse_accept_status
from hookline.language.templates import Rendered
from hookline.model.error_codes import PROCESS_DIED, ErrorCode
from hookline.model.fields import Number, Template, ValueSetting, is_templated, within
from hookline.model.levels import LONG_RETRIES, Feature
from hookline.model.masking import spellings
from hookline.model.numbers import number_text
from hookline.model.values import MASK, Json, JsonObject, dump_json

SHORTEST_TOKEN = 12


class PreparedCall(NamedTuple):
    request: Request
    shown: JsonObject  # the request for the log, with secrets masked
    credentials: Credentials | None  # for a token, which each attempt adds
    timeout_s: int
    retries: int | RetryWindow
    accept_status: str


class RequestSettings(MessageSettings):
    method: Template = Field(default=Template("GET"), description="Such as GET or POST")
    url: Template = Field(description="What to call")
    query: ValueSetting = Field(default=None, description="Added to the URL's own")
    form: ValueSetting = Field(default=None, description="The body, sent as a form")
    timeout: Annotated[Number, within(10, 120)] = Field(default=60, description="Seconds for one attempt")
    retries: Retries = Field(default=0, description="Further attempts after a failure: 0 to 10, or `{for_seconds}`")
    accept_status: Template = Field(default=Template("2**"), description="Separated by commas; `*` is any digit")
    on_crash: Literal["repeat", "fail"] = Field(default="repeat", description="If the process dies mid-request")
    auth: BasicAuth | OAuth2 | None = Field(default=None, description="How to log in")

    @field_validator("auth", mode="before")
    @classmethod
    def _pick_auth(cls, written: object, info: ValidationInfo) -> object:
        if written is not None and "authorization" in map(str.lower, info.data.get("headers", ())):
            raise ValueError("give auth or an Authorization header, not both")
        return None if written is None else pick_auth(written, info)

    @field_validator("accept_status")
    @classmethod
    def _check_statuses(cls, written: Template) -> Template:
        parse_accept_status(written)
        return written

    @field_validator("method")
    @classmethod
    def _check_method(cls, written: Template) -> Template:
        if not is_templated(written) and not (written.isascii() and written.isalpha()):
            raise ValueError(f"must be an HTTP method such as GET or POST, not {written!r:.60}")
        return written

    @field_validator("query", "form")
    @classmethod
    def _check_fields(cls, written: Json) -> Json:
        if not isinstance(written, dict | None) and not (isinstance(written, str) and is_templated(written)):
            raise ValueError("must be a mapping of names to values")
        return written

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        self.require_one_of("body", "json_body", "form", optional=True)
        return self

    def request_needs(self) -> Iterator[Feature]:
        if isinstance(self.retries, LongRetries):
            yield LONG_RETRIES

    def content_type_mismatches(self, headers: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """The Content-Type header's name and a warning, if it names another format than the body is sent in."""
        for name, value in headers.items():
            if name.lower() != "content-type":
                continue
            media = media_type(value)
            if self.form is not None and (media.is_multipart or media.is_json or media.is_xml):
                sent = "form is sent URL-encoded"
            elif self.json_body is not None and (media.is_multipart or media.is_form or media.is_xml):
                sent = "json is sent as JSON"
            elif self.body is not None and media.is_multipart and "boundary=" not in value.lower():
                sent = "body is sent with no boundary named"
            else:
                continue
            yield name, f"{sent}, which a server cannot read as {media.name:.100}; remove or change the Content-Type"

    async def prepare(self, context: ActionContext) -> PreparedCall:
        if context.crashed and self.on_crash == "fail":
            raise ActionError(
                "outcome unknown: the process died while the request was in flight", diagnosis=PROCESS_DIED
            )
        method = await context.render.line("method", self.method)
        if not (method.value.isascii() and method.value.isalpha()):
            raise ActionError(
                f"method must render to an HTTP method such as GET or POST, not {shown(method)!r:.60}",
                code=ErrorCode.INVALID,
            )
        method = Rendered(method.value.upper(), method.secret)
        url = await self._render_url(context)
        headers = await self.render_headers(context)
        body = await self.render_body(context, headers)
        if self.form is not None:
            set_default(headers, "Content-Type", "application/x-www-form-urlencoded")
            body = await _render_fields(context, "form", self.form)
        set_default(headers, "Idempotency-Key", context.idempotency_key)
        set_default(headers, "traceparent", context.traceparent)
        for value in headers.values():
            if value.secret:  # a server may echo the token of "Bearer TOKEN" alone
                tokens = [word for word in value.value.split() if len(word) >= SHORTEST_TOKEN]
                context.secrets += spellings([value.value, *tokens])
        context.secrets += spellings([part.value for part in (url, body) if part and part.secret])
        real = {name: value.value for name, value in headers.items()}
        if context.previous is None:  # once, and not for each attempt
            for _, warning in self.content_type_mismatches({name: shown(value) for name, value in headers.items()}):
                context.warn(warning)
        if isinstance(self.auth, BasicAuth):
            real["Authorization"] = await self.auth.header(context)
        shown_headers = {name: shown(value) for name, value in headers.items()}
        return PreparedCall(
            Request(method.value, url.value, real, encode_body(body.value, real) if body else None),
            {
                "method": shown(method),
                "url": shown(url),
                "headers": shown_headers | ({"Authorization": MASK} if self.auth else {}),
                "body": shown(body) if body else None,
            },
            await self.auth.credentials(context) if isinstance(self.auth, OAuth2) else None,
            await context.number("timeout", self.timeout),
            await self._retries(context),
            self.accept_status,
        )

    async def _retries(self, context: ActionContext) -> int | RetryWindow:
        if isinstance(self.retries, LongRetries):
            return await self.retries.window(context)
        return await context.number("retries", self.retries)

    async def _render_url(self, context: ActionContext) -> Rendered[str]:
        url = await context.render.url("url", self.url)
        if self.query is None or not (query := await _render_fields(context, "query", self.query)).value:
            return url
        base = url.value.partition("#")[0]
        joint = "" if base.endswith(("?", "&")) else "&" if "?" in base else "?"
        return Rendered(base + joint + query.value, url.secret or query.secret)


def _field_text(value: Json) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return number_text(value) if isinstance(value, float) else dump_json(value)


async def _render_fields(context: ActionContext, setting: str, written: Json) -> Rendered[str]:
    """As a query string. A list repeats its name."""
    fields, secret = await context.render.value(setting, written)
    if not isinstance(fields, dict):
        raise ActionError(f"{setting} must render to a mapping of names to values", code=ErrorCode.INVALID)
    pairs = [
        (name, _field_text(item))
        for name, value in fields.items()
        for item in (value if isinstance(value, list) else [value])
    ]
    return Rendered(urlencode(pairs, quote_via=quote, errors="backslashreplace"), secret)
