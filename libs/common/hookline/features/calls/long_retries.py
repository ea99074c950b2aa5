"""`retries` as a mapping: attempts that go on for a length of time, and not for a number of tries."""

from typing import Annotated, NamedTuple

from pydantic import Field, PlainSerializer, PlainValidator, ValidationInfo

from hookline.core.actions.context import ActionContext
from hookline.model.definition import Definition
from hookline.model.fields import Number, NumberTemplate, whole_or_template, within
from hookline.model.statuses import Statuses

MOST_SECONDS = 30 * 86_400


class RetryWindow(NamedTuple):
    for_s: int
    max_pause_s: int
    statuses: str
    opened_at: int | None = None  # by default, when the action or its present poll began


class LongRetries(Definition):
    for_seconds: Annotated[Number, within(1, MOST_SECONDS)] = Field(description="How long attempts go on")
    max_pause: Annotated[Number, within(1, MOST_SECONDS)] = Field(
        default=3_600, description="Seconds; the pauses double up to this"
    )
    statuses: Statuses = Field(
        default="5**,408,429", description="Which of the statuses that are not accepted are retried"
    )

    async def window(self, context: ActionContext) -> RetryWindow:
        for_s = await context.number("retries.for_seconds", self.for_seconds)
        return RetryWindow(for_s, await context.number("retries.max_pause", self.max_pause), self.statuses)


def _pick_retries(written: object, info: ValidationInfo) -> int | NumberTemplate | LongRetries:
    if isinstance(written, dict):
        return LongRetries.model_validate(written, context=info.context)
    try:
        return whole_or_template(written, range(11))
    except ValueError as error:
        raise ValueError(f"{error}; to go on for longer, write {{for_seconds: 86400}}") from None


Retries = Annotated[
    int | NumberTemplate | LongRetries,
    PlainValidator(_pick_retries, json_schema_input_type=Annotated[Number, within(0, 10)] | LongRetries),
    PlainSerializer(lambda retries: retries),
]
