from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import Done, shown
from hookline.model.action import Notice, Place
from hookline.model.entries import Status, Stop
from hookline.model.fields import Template


class StopAction(ActionType):
    """Ends the batch, or the element, when the current top-level action has finished."""

    type: Literal["stop"]
    status: Literal["success", "error", "skipped"] = Field(default="success", description="How it ends")
    message: Template | None = Field(default=None, description="Why it ends")
    clean_up: bool = Field(default=False, description="Delete the batch when it has ended")

    def notices(self, place: Place) -> Iterator[Notice]:
        if self.clean_up and place.in_loop:
            message = "inside a loop a stop ends its element only, so this deletes nothing; move it after the loop"
            yield Notice("clean_up_in_loop", f"{place.path}.clean_up", message)
        if not place.is_last:
            fate = "still run" if place.in_branch else "never run"
            yield Notice("stop_not_last", place.path, f"the actions after this stop {fate}; move it to the end")

    async def run(self, context: ActionContext) -> Done:
        message = shown(await context.render.text("message", self.message)) if self.message is not None else None
        return Done(
            {"status": self.status, "message": message}, stop=Stop(Status(self.status), message, clean_up=self.clean_up)
        )
