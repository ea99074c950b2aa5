"""What the file actions share: the settings and the saving of the file that they write."""

from collections.abc import AsyncIterable
from typing import Annotated, NamedTuple

from pydantic import Field, field_validator

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Done
from hookline.features.files.files import Files
from hookline.model.definition import Definition
from hookline.model.error_codes import ErrorCode
from hookline.model.errors import MalformedError
from hookline.model.fields import Number, Template, is_templated, within
from hookline.model.files import MOST_EXPIRES_DAYS, full_name


class Target(NamedTuple):
    context: ActionContext
    name: str
    expires_days: int | None

    def note_secret(self) -> None:
        self.context.has_stored_secret = True
        self.context.warn(f"{self.name} was made from a secret or a sensitive result; a file is not encrypted")

    async def save(self, chunks: AsyncIterable[bytes], declared_type: str | None = None) -> Done:
        blobs = self.context.use(Files).blob_writer(self.context.tenant)
        naming = await blobs.write(self.name, chunks, declared_type, self.expires_days)
        self.context.write(naming)
        return Done({"file": naming.file.as_json()}, commit=True)


class TargetSettings(Definition):
    filename: Template = Field(description="A name without a / is in the batch's own folder")
    expires_days: Annotated[Number, within(1, MOST_EXPIRES_DAYS)] | None = None

    @field_validator("filename")
    @classmethod
    def _check_filename(cls, written: Template) -> Template:
        if not is_templated(written) and not written.strip():
            raise ValueError("may not be empty")
        return written

    async def target(self, context: ActionContext) -> Target:
        rendered = await context.render.line("filename", self.filename)
        if rendered.secret:
            raise ActionError(
                "filename read a secret or a sensitive result, but a file's name is shown to every key",
                code=ErrorCode.FORBIDDEN,
            )
        try:
            name = full_name(rendered.value, context.batch_id)
        except MalformedError as error:
            raise ActionError(f"filename: {error}", code=ErrorCode.INVALID) from None
        days = None if self.expires_days is None else await context.number("expires_days", self.expires_days)
        return Target(context, name, days)
