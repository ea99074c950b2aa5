from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import Done
from hookline.core.streams.conditions import why_false
from hookline.model.action import Action, Actions, Place
from hookline.model.conditions import Test
from hookline.model.entries import Status
from hookline.model.errors import Fault
from hookline.model.values import Json


class Branch(Test):
    actions: Actions


class Condition(ActionType):
    """Leaves `branch`: the index of the first that holds, or "else". That branch's actions run next."""

    type: Literal["condition"]
    branches: list[Branch] = Field(min_length=1, description="The first that holds is taken")
    otherwise: Actions | None = Field(default=None, alias="else", description="Run if no branch holds")

    def nested(self) -> Iterator[tuple[str, Sequence[Action]]]:
        for index, branch in enumerate(self.branches):
            yield f"branches.{index}.actions", branch.actions
        yield "else", self.otherwise or ()

    def followed_by(self, result: Json) -> Sequence[Action] | None:
        if (taken := result["branch"]) == "else":
            return self.otherwise
        return self.branches[taken].actions if taken < len(self.branches) else None

    def faults(self, place: Place) -> Iterator[Fault]:
        if self.sensitive:
            yield Fault(f"{place.path}.sensitive", "cannot hide a condition's result: the log shows which branch ran")

    async def run(self, context: ActionContext) -> Done:
        for index, branch in enumerate(self.branches):
            if not await why_false(branch, f"branches.{index}", context.render, context.event, context.catalog):
                return Done({"branch": index})
        return Done(status=Status.SKIPPED) if self.otherwise is None else Done({"branch": "else"})
