from typing import Literal

from hookline.actions.base import ActionType
from hookline.actions.context import ActionContext
from hookline.actions.file_parts import PartSettings, long_work, read_parts
from hookline.actions.file_target import TargetSettings
from hookline.actions.outcomes import Done


class MergeFiles(ActionType, TargetSettings, PartSettings):
    """Leaves `file`: the parts, end to end."""

    type: Literal["merge_files"]

    async def run(self, context: ActionContext) -> Done:
        target = await self.target(context)
        async with long_work(context):
            return await target.save(read_parts(context, await self.parts(context)))
