from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Done, Wait, shown
from hookline.model.action import Place
from hookline.model.error_codes import ErrorCode
from hookline.model.errors import Fault
from hookline.model.fields import Number, Template, is_templated, within
from hookline.model.times import MOST_WAIT_S, format_time, to_ms

_NO_TIME = "must be an ISO 8601 time such as 2030-01-31T09:00:00Z"


class Delay(ActionType):
    """Waits for some seconds or until a time, without holding a worker. Leaves `until`."""

    type: Literal["delay"]
    seconds: Annotated[Number, within(0, MOST_WAIT_S)] | None = Field(default=None, description="How long to wait")
    until: Template | None = Field(default=None, description="ISO 8601; UTC if it has no offset")

    @field_validator("until")
    @classmethod
    def _check_time(cls, written: Template | None) -> Template | None:
        if written is not None and not is_templated(written) and _parse(written) is None:
            raise ValueError(f"{_NO_TIME}, not {written!r:.60}")
        return written

    @model_validator(mode="after")
    def _has_one_end(self) -> Self:
        self.require_one_of("seconds", "until")
        return self

    def faults(self, place: Place) -> Iterator[Fault]:
        if place.job.synchronous:
            yield Fault(f"{place.path}.type", "a synchronous job cannot wait for a delay: its caller is waiting for it")

    async def run(self, context: ActionContext) -> Done | Wait:
        until = (context.previous and context.previous.deadline) or await self._end(context)
        if until > context.now_ms():
            return Wait(until, f"a delay, until {format_time(until)}")
        return Done({"until": format_time(until)})

    async def _end(self, context: ActionContext) -> int:
        if self.seconds is not None:
            return context.now_ms() + 1000 * await context.number("seconds", self.seconds)
        rendered = await context.render.line("until", self.until or "")
        if (until := _parse(rendered.value)) is None:
            raise ActionError(f"until {_NO_TIME}, not {shown(rendered)!r:.60}", code=ErrorCode.INVALID)
        if until > context.now_ms() + 1000 * MOST_WAIT_S:
            raise ActionError("until is past the limit of 10 years from now", code=ErrorCode.LIMIT)
        return max(until, context.now_ms())


def _parse(text: str) -> int | None:
    try:
        return to_ms(datetime.fromisoformat(text.strip()))
    except ValueError:
        return None
