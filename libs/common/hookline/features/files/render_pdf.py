import json
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from hookline.adapters.blobs.store import one_chunk
from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Done
from hookline.features.files import pdf_renderer
from hookline.features.files.files import Files
from hookline.features.files.named import read_file
from hookline.features.files.parts import committed_and_timed
from hookline.features.files.target import TargetSettings
from hookline.language.templates import Escape
from hookline.model.action import Notice, Place
from hookline.model.error_codes import NOT_INSTALLED, ErrorCode
from hookline.model.errors import LimitError, MalformedError
from hookline.model.fields import Template, TemplateFileName
from hookline.model.files import full_name
from hookline.model.levels import PDF_RENDERING, Feature
from hookline.model.limits import MIB
from hookline.model.values import Json
from hookline.sharing.children import Children, file_chunks, running, scratch_folder, write_file

RENDERER_BYTES = 64 * MIB
MOST_FILES = 1_000
LACKS_EXTRA = "lacks the pdf extra: install hookline[pdf], and the Pango library, wherever jobs run"


class RenderPdf(ActionType, TargetSettings):
    """Lays out HTML as a PDF. Leaves `file`."""

    type: Literal["render_pdf"]
    template: Template | None = Field(default=None, description="HTML")
    template_file: TemplateFileName | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self.require_one_of("template", "template_file")
        return self

    def needs(self) -> Iterator[Feature]:
        yield PDF_RENDERING

    def notices(self, place: Place) -> Iterator[Notice]:
        if find_spec("weasyprint") is None:
            yield Notice("not_installed", f"{place.path}.type", f"this installation {LACKS_EXTRA}")

    async def run(self, context: ActionContext) -> Done:
        target = await self.target(context)
        if self.template_file is not None:
            page, secret = await context.render_file(self.template_file, Escape.HTML)
        else:
            page, secret = await context.render.text("template", self.template or "", Escape.HTML)
        if secret:
            target.note_secret()
        room = context.use(Children).room(context.tenant, RENDERER_BYTES)
        async with committed_and_timed(context), room, scratch_folder(pdf_renderer.DOING) as folder:
            await write_file(pdf_renderer.page_path(folder), one_chunk(page.encode(errors="replace")))
            await _Rendering(context, folder, secret).run()
            return await target.save(file_chunks(pdf_renderer.result_path(folder)), "application/pdf")


class _Rendering:
    """Hands the child the files that its page names."""

    def __init__(self, context: ActionContext, folder: Path, secret: bool) -> None:
        self._context = context
        self._folder = folder
        self._secret = secret
        self._answers: dict[str, Json] = {}
        self._size = 0

    async def run(self) -> None:
        async with running(pdf_renderer.DOING, pdf_renderer.__file__, self._folder) as (answers, output):
            async for line in output:
                match json.loads(line):
                    case ["want", name]:
                        if name not in self._answers:
                            self._answers[name] = await self._copy(name)
                        answers.write(json.dumps(self._answers[name]).encode() + b"\n")
                    case ["warning", text]:
                        self._context.warn("a part of the page is left out of the PDF" if self._secret else text)
                    case ["missing", cause]:
                        raise ActionError(f"this process {LACKS_EXTRA} ({cause:.200})", diagnosis=NOT_INSTALLED)
                    case ["error", text]:
                        raise ActionError(text, code=ErrorCode.BAD_FILE)

    async def _copy(self, name: str) -> Json:
        """A bare name is looked for in the batch's folder, and then at the top."""
        context = self._context
        if len(self._answers) >= MOST_FILES:
            raise LimitError(f"the page names more than the limit of {MOST_FILES:,} files")
        try:
            names = [full_name(name, context.batch_id), full_name(name, None)]
        except MalformedError as error:
            return str(error)
        found = await context.use(Files).find(context.tenant, names)
        if (file := found.get(names[0]) or found.get(names[1])) is None:
            return "there is no such file"
        self._size += file.size
        if self._size > context.limits.max_upload_bytes:
            raise context.limits.exceeded("max_upload_bytes", "the size of the files that the page names")
        await write_file(path := self._folder / str(len(self._answers)), read_file(context, file))
        return [str(path), file.content_type]
