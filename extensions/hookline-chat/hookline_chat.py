"""Two action types: one that only computes, under one trigger type, and one that calls out."""

import json
from typing import Annotated, Literal

from hookline.extension import (
    ActionContext,
    ActionError,
    ActionType,
    Done,
    Number,
    Request,
    Template,
    show_json,
    shown,
    within,
)


class DescribeChange(ActionType):
    """Leaves `text`: a line for each field of the record that changed."""

    triggers = ("record",)

    type: Literal["describe_change"]
    ignore: list[str] = []

    async def run(self, context: ActionContext) -> Done:
        changed = await context.render.expression("type", "event.getChangedFields()")
        data = context.event.payload
        fields = [field for field in changed.value if field not in self.ignore]
        lines = [f"{field} is now {show_json(data.get(field), ensure_ascii=True)}" for field in fields]
        return Done({"text": "\n".join(lines)})


class PostToChat(ActionType):
    """Posts `text` to a chat's incoming webhook, and leaves it."""

    type: Literal["post_to_chat"]
    url: Template
    text: Template
    timeout: Annotated[Number, within(1, 60)] = 10

    async def run(self, context: ActionContext) -> Done:
        url = await context.render.url("url", self.url)
        text = await context.render.text("text", self.text)
        timeout_s = await context.number("timeout", self.timeout)
        headers = {"Content-Type": "application/json", "Idempotency-Key": context.idempotency_key}
        request = Request("POST", url.value, headers, json.dumps({"text": text.value}).encode())

        await context.start_call({"url": shown(url), "text": shown(text)})
        response = await context.http.send(request, timeout_s=timeout_s, accepts=_is_success)
        if not _is_success(response.status):
            raise ActionError(f"the chat answered with HTTP status {response.status}")
        return Done.of(text=text)


def _is_success(status: int) -> bool:
    return 200 <= status < 300
