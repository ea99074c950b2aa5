"""A POST repeated with the same Idempotency-Key gets the first one's answer."""

import json
from collections.abc import Awaitable, Callable

from fastapi import Request, Response

from hookline.model.ids import derived_id
from hookline.model.values import Json, dump_json
from hookline.store.once import ReplyGiven
from hookline.store.writes import ConflictError, Write
from hookline_gateway.access import Caller
from hookline_gateway.exchange import reply

Prepared = tuple[list[Write], int, Json]


async def commit_once(caller: Caller, request: Request, prepare: Callable[[], Awaitable[Prepared]]) -> Response:
    """`prepare` gives a transition, with the status and body that answer it. The answer commits with it."""
    runtime, header = caller.runtime, request.headers.get("idempotency-key")
    key = derived_id(request.url.path, header) if header else None
    while True:
        now = runtime.clock.now_ms()
        if key and (given := await ReplyGiven.find(runtime.database, caller.tenant, key, now - ReplyGiven.window_ms)):
            first = json.loads(given)
            return reply(first["body"], first["status"])
        transition, status, body = await prepare()
        if key:
            transition.append(ReplyGiven(caller.tenant, key, now, dump_json({"status": status, "body": body})))
        try:
            await runtime.journal.commit(transition)
        except ConflictError:
            continue
        return reply(body, status)
