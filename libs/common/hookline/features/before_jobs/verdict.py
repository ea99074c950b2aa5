from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import Done, shown
from hookline.model.action import Place
from hookline.model.entries import Status, Stop, Verdict, VerdictStatus
from hookline.model.errors import Fault
from hookline.model.fields import Number, Template, within
from hookline.model.process import MOST_DEFERRED_MS


class VerdictAction(ActionType):
    """Ends a before job at once, with its decision."""

    type: Literal["verdict"]
    status: VerdictStatus
    reason: Template | None = None
    redirect: Template | None = None
    retry_after: Annotated[Number, within(1, MOST_DEFERRED_MS // 1000)] = Field(
        default=60, description="Seconds until a deferred job runs again"
    )

    def faults(self, place: Place) -> Iterator[Fault]:
        if not place.job.is_before:
            yield Fault(f"{place.path}.type", "a verdict belongs in a before job: give the trigger when: before")

    async def run(self, context: ActionContext) -> Done:
        reason = None if self.reason is None else shown(await context.render.text("reason", self.reason))
        redirect = None if self.redirect is None else shown(await context.render.url("redirect", self.redirect))
        retry_after_s = await context.number("retry_after", self.retry_after) if self.status == "deferred" else None
        verdict = Verdict(self.status, reason, redirect or None, retry_after_s)
        result = {"status": self.status, "reason": reason, "redirect": verdict.redirect}
        return Done(result, stop=Stop(Status.SUCCESS, reason, at_once=True, verdict=verdict))
