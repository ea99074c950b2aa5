from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Done, RefusedError, Wait, result_of_answer, shown
from hookline.features.approval_links.mailing import mail_links
from hookline.features.mail.lines import Lines
from hookline.model.action import Place
from hookline.model.error_codes import NOBODY_ANSWERED
from hookline.model.errors import Fault
from hookline.model.fields import Number, Template, within
from hookline.model.levels import APPROVAL_SETTINGS, Feature
from hookline.model.times import DAY_MS, MOST_WAIT_S


class Approval(ActionType):
    """Waits until a person resumes the batch. Leaves `approved`, `data`, `by` and `comment`."""

    type: Literal["approval"]
    message: Template | None = Field(default=None, description="The question that the person is shown")
    timeout: Annotated[Number, within(1, MOST_WAIT_S)] = Field(default=7 * DAY_MS // 1000, description="Seconds")
    to: Lines = Field(default=None, description="Addresses, or ids of persons. Each gets a link to answer by")
    on_refusal: Literal["fail", "continue"] = Field(default="fail", description="`continue` leaves `approved: false`")
    on_timeout: Literal["fail", "continue"] = Field(default="fail", description="`continue` leaves `approved: false`")

    def needs(self) -> Iterator[Feature]:
        if self.model_fields_set & {"to", "on_refusal", "on_timeout"}:
            yield APPROVAL_SETTINGS

    def faults(self, place: Place) -> Iterator[Fault]:
        if place.in_loop:
            yield Fault(
                f"{place.path}.type", "an approval cannot be inside a loop or a parallel: an element cannot be resumed"
            )
        elif place.job.synchronous and not place.job.is_before:
            yield Fault(
                f"{place.path}.type", "a synchronous job cannot wait for an approval, unless it is a before job"
            )

    async def run(self, context: ActionContext) -> Done | Wait:
        if context.previous is None:
            message = shown(await context.render.text("message", self.message or ""))
            until = context.now_ms() + 1000 * await context.number("timeout", self.timeout)
            if self.to is not None:
                await mail_links(context, self.name, self.to, message, until)
            return Wait(until, message or "an approval", for_person=True)
        if (answer := context.previous.answer) is None:
            if self.on_timeout == "continue":
                return Done({"approved": False, "data": None, "by": None, "comment": None})
            raise ActionError("timeout: nobody answered the approval in time", diagnosis=NOBODY_ANSWERED)
        if not answer.approved and self.on_refusal == "fail":
            raise RefusedError(f"the approval was refused by {answer.actor}", answer, self.sensitive)
        return Done(result_of_answer(answer))
