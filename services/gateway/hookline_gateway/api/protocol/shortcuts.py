"""Events and web requests go straight to their handlers: the framework's routing would cost more than their work."""

from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from hookline_gateway.api.callers.access import publisher_key
from hookline_gateway.api.callers.visits import Purpose
from hookline_gateway.api.protocol.problems import EXPECTED_ERRORS, answer_error
from hookline_gateway.api.routes import events, web

Handler = Callable[[Request], Awaitable[Response]]


def shortcut_for(scope: Scope) -> Handler | None:
    if scope["type"] != "http":
        return None
    if scope["path"] == "/api/v1/events" and scope["method"] == "POST":
        return _publish_events
    return web.receive if scope["path"].startswith("/web/") else None


async def take_shortcut(handle: Handler, scope: Scope, receive: Receive, send: Send) -> None:
    request = Request(scope, receive)
    try:
        response = await handle(request)
    except EXPECTED_ERRORS as error:
        response = await answer_error(request, error)
    except Exception as error:
        await (await answer_error(request, error))(scope, receive, send)
        raise  # for the server to log
    await response(scope, receive, send)


async def _publish_events(request: Request) -> Response:
    async with publisher_key.admitted(request, Purpose.EVENTS) as caller:
        return await events.publish_events(caller, request)
