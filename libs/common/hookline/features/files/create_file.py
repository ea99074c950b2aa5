from collections.abc import Iterator
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from hookline.adapters.blobs import one_chunk
from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Done
from hookline.features.calls.kept_bytes import response_bytes
from hookline.features.files.formats import Format, promised_format
from hookline.features.files.target import TargetSettings
from hookline.language.templates import Escape, Rendered, escape_for_file
from hookline.model.action import Notice, Place
from hookline.model.error_codes import ErrorCode
from hookline.model.fields import ActionName, Template, TemplateFileName


class _Content(NamedTuple):
    data: bytes
    secret: bool
    declared_type: str | None = None

    @classmethod
    def of(cls, text: Rendered[str]) -> Self:
        return cls(text.value.encode(errors="backslashreplace"), text.secret)


class CreateFile(ActionType, TargetSettings):
    """Saves rendered text or a response's body as a file. Leaves `file`."""

    type: Literal["create_file"]
    content: Template | None = None
    template_file: TemplateFileName | None = None
    source: ActionName | None = Field(default=None, description="An earlier render_template or http_request")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self.require_one_of("content", "template_file", "source")
        return self

    def notices(self, place: Place) -> Iterator[Notice]:
        if not (promised := promised_format(self.filename)) or promised.fits(
            (self.content or "").encode(errors="replace")
        ):
            return
        rendered = {action.name for action, _ in place.job.walk() if action.type == "render_template"}
        if self.source is None or self.source in rendered:
            yield Notice("format_mismatch", f"{place.path}.filename", _not_converted("the file", promised))

    async def run(self, context: ActionContext) -> Done:
        target = await self.target(context)
        content = await self._content(context, escape_for_file(target.name))
        if content.secret:
            target.note_secret()
        if (promised := promised_format(target.name)) and not promised.fits(content.data):
            context.warn(_not_converted(target.name, promised))
        return await target.save(one_chunk(content.data), content.declared_type)

    async def _content(self, context: ActionContext, escape: Escape) -> _Content:
        if self.source is not None:
            return await _content_of(context, self.source)
        if self.template_file is not None:
            return _Content.of(await context.render_file(self.template_file, None if escape is Escape.NONE else escape))
        return _Content.of(await context.render.text("content", self.content or "", escape))


def _not_converted(file: str, promised: Format) -> str:
    return (
        f"{file} is named as {promised.name}, but its content is not one, and create_file converts nothing; "
        "change the name, use render_pdf for a PDF, or save the response of a service that makes one"
    )


async def _content_of(context: ActionContext, source: str) -> _Content:
    result, secret = context.result_of(source)
    action = context.earlier(source)
    assert action
    if action.type == "render_template":
        return _Content.of(Rendered(result["content"], secret))
    if action.type != "http_request":
        raise ActionError(
            f"source {source!r} has no content: it is not a render_template or http_request action",
            code=ErrorCode.INVALID,
        )
    if body := await response_bytes(context, result, action.content):
        return _Content(body, secret, result["responseHeaders"].get("content-type"))
    cause = "was empty" if result["responseData"] is None else "was parsed; parse: false keeps it"
    raise ActionError(
        f"HTTP response body did not contain any content: that of {source!r} {cause}", code=ErrorCode.BAD_RESPONSE
    )
