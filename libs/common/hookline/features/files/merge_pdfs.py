import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Done
from hookline.features.files import StoredFile, pdf_joiner
from hookline.features.files.parts import PartSettings, committed_and_timed, read_parts
from hookline.features.files.target import TargetSettings
from hookline.model.error_codes import ErrorCode
from hookline.sharing.children import Children, file_chunks, running, scratch_folder, write_file


class MergePdfs(ActionType, TargetSettings, PartSettings):
    """Joins the pages of PDFs, in order. Leaves `file`."""

    type: Literal["merge_pdfs"]

    async def run(self, context: ActionContext) -> Done:
        target = await self.target(context)
        async with committed_and_timed(context):
            parts = await self.parts(context)
            room = context.use(Children).room(context.tenant, sum(part.size for part in parts))
            async with room, scratch_folder(pdf_joiner.DOING) as folder:
                for index, part in enumerate(parts):
                    await write_file(pdf_joiner.part_path(folder, index), read_parts(context, [part]))
                await _join(folder, parts)
                return await target.save(file_chunks(pdf_joiner.result_path(folder)), "application/pdf")


async def _join(folder: Path, parts: Sequence[StoredFile]) -> None:
    async with running(pdf_joiner.DOING, pdf_joiner.__file__, folder, len(parts)) as (_, output):
        report = await output.read()
    if report:
        index, reason = json.loads(report)
        raise ActionError(reason if index is None else f"{parts[index].name} {reason}", code=ErrorCode.BAD_FILE)
