from typing import Literal

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import Done
from hookline.features.files.formats import PDF, promised_format
from hookline.features.files.parts import PartSettings, committed_and_timed, read_parts
from hookline.features.files.target import TargetSettings


class MergeFiles(ActionType, TargetSettings, PartSettings):
    """Joins files end to end. Leaves `file`."""

    type: Literal["merge_files"]

    async def run(self, context: ActionContext) -> Done:
        target = await self.target(context)
        async with committed_and_timed(context):
            parts = await self.parts(context)
            promised = promised_format(target.name)
            # Only whole files count: pieces of one, such as a.zip.001, do belong end to end.
            if promised and sum(promised_format(part.name) == promised for part in parts) > 1:
                advice = "; use merge_pdfs" if promised is PDF else ""
                context.warn(f"{target.name} is whole files joined end to end, which is not {promised.name}{advice}")
            return await target.save(read_parts(context, parts))
