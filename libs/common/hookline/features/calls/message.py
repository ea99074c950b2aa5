"""Renders what a request and a reply have in common: headers, and a body."""

from collections.abc import Iterable, Mapping

from pydantic import Field, field_validator

from hookline.adapters.http.bodies import media_type
from hookline.adapters.http.headers import check_header
from hookline.core.actions.context import ActionContext
from hookline.language.templates import Rendered, Renderer, escape_for
from hookline.model.definition import Definition
from hookline.model.errors import MalformedError
from hookline.model.fields import Template, ValueSetting
from hookline.model.values import dump_json
from hookline.sharing.heavy import run_on

RenderedHeaders = dict[str, Rendered[str]]


class MessageSettings(Definition):
    headers: dict[str, Template] = {}
    body: Template | None = None
    json_body: ValueSetting = Field(default=None, alias="json")

    @field_validator("headers")
    @classmethod
    def _check_names(cls, headers: dict[str, Template]) -> dict[str, Template]:
        if fault := fault_of_header_names(headers):
            raise ValueError(fault)
        return headers

    async def render_headers(self, context: ActionContext) -> RenderedHeaders:
        return await render_headers(context.render, "headers", self.headers)

    async def render_body(self, context: ActionContext, headers: RenderedHeaders) -> Rendered[str] | None:
        """Adds the body's Content-Type to `headers`, unless the job has set one."""
        if self.json_body is not None:
            set_default(headers, "Content-Type", "application/json")
            value, secret = await context.render.value("json", self.json_body)
            return Rendered(await run_on(value, dump_json, value), secret)
        if self.body is not None:
            content_type = set_default(headers, "Content-Type", "text/plain; charset=utf-8")
            return await context.render.text("body", self.body, escape_for(content_type))
        return None


def fault_of_header_names(names: Iterable[str]) -> str | None:
    try:
        for name in names:
            check_header(name, "")
    except MalformedError as error:
        return str(error)
    return None


async def render_headers(render: Renderer, setting: str, written: Mapping[str, str]) -> RenderedHeaders:
    headers = {name: await render.line(f"{setting}.{name}", value) for name, value in written.items()}
    for name, value in headers.items():
        check_header(name, value.value)
    return headers


def set_default(headers: RenderedHeaders, name: str, value: str) -> str:
    """Like dict.setdefault, in any letter case."""
    lower = name.lower()
    for written, present in headers.items():
        if written.lower() == lower:
            return present.value
    headers[name] = Rendered(value, False)
    return value


def encode_body(body: str, headers: dict[str, str]) -> bytes:
    """In the charset that the Content-Type names. A lone surrogate is spelt as JSON would spell it."""
    content_type = next((value for name, value in headers.items() if name.lower() == "content-type"), None)
    if (charset := media_type(content_type).charset or "utf-8").lower() == "utf-8":
        return body.encode(errors="backslashreplace")
    try:
        return body.encode(charset)
    except (LookupError, UnicodeError):
        raise MalformedError("the body cannot be written in the charset that its Content-Type names") from None
