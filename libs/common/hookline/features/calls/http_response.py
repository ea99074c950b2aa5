from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import Done, shown
from hookline.features.calls.message import MessageSettings, encode_body
from hookline.language.templates import Rendered
from hookline.model.action import Notice, Place
from hookline.model.entries import Status, Stop
from hookline.model.fields import Number, within


class HttpResponse(ActionType, MessageSettings):
    """Sets the reply of a synchronous web job; the last one to run is sent. Leaves `status`, `headers` and `body`."""

    type: Literal["http_response"]
    status: Annotated[Number, within(100, 599)] = 200
    stop: bool = Field(default=False, description="End the batch at once, with success")

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        self.require_one_of("body", "json_body", optional=True)
        return self

    def notices(self, place: Place) -> Iterator[Notice]:
        if not (place.job.synchronous and place.job.trigger.type == "web"):
            yield Notice("reply_unused", place.path, "nobody gets this reply; use a web trigger and synchronous: true")
        elif place.in_loop:
            yield Notice(
                "reply_unused", place.path, "an element's reply is not sent; move it after the loop or parallel"
            )

    async def run(self, context: ActionContext) -> Done:
        status = await context.number("status", self.status)
        headers = await self.render_headers(context)
        body = await self.render_body(context, headers) or Rendered("", False)
        real_headers = {name: value.value for name, value in headers.items()}
        encode_body(body.value, real_headers)  # so that it is the action that fails, not the reply
        result = {"status": status, "headers": real_headers, "body": body.value}
        masked = {
            "status": status,
            "headers": {name: shown(value) for name, value in headers.items()},
            "body": shown(body),
        }
        return Done(
            result, None if masked == result else masked, Stop(Status.SUCCESS, at_once=True) if self.stop else None
        )
