"""What a web job answers."""

from fastapi import Request, Response

from hookline.adapters.http.bodies import media_type
from hookline.core.catalog.catalog import Catalog
from hookline.engine.state import State
from hookline.features.calls.message import encode_body
from hookline.model.entries import Status
from hookline.model.events import Event
from hookline.model.triggers import WebTrigger
from hookline_gateway.api.protocol.exchange import UNTRUSTED_CONTENT, reply
from hookline_gateway.api.protocol.problems import problem

_SERVERS_OWN = frozenset({"connection", "content-length", "transfer-encoding", "upgrade"})
# A job's page may send its form. It must never get allow-same-origin: the origin is the console's too.
_JOBS_CONTENT = UNTRUSTED_CONTENT | {"Content-Security-Policy": "sandbox allow-forms"}


def receipt(trigger: WebTrigger, event: Event, request: Request) -> Response:
    """An asynchronous job's answer. Slack's commands and dialogs come as forms, and would show a 200's body."""
    headers = {**UNTRUSTED_CONTENT, "Hookline-Event": str(event.id)}
    is_slack_form = trigger.auth.type == "slack" and media_type(request.headers.get("content-type")).is_form
    if trigger.status == 204 or (trigger.status == 200 and is_slack_form):
        return Response(status_code=trigger.status, headers=headers)
    return reply({"event_id": event.id}, trigger.status, headers)


def batch_reply(batch: str, state: State, catalog: Catalog) -> Response:
    own = {**_JOBS_CONTENT, "Hookline-Batch": batch}
    for action in reversed(state.actions.values()):
        if action.type == "http_response" and action.status is Status.SUCCESS:
            result = catalog.reveal(action.result, action.sealed)
            return _as_rendered(result["status"], result["headers"], result["body"], own)
    if state.status is Status.SUCCESS:
        return reply({"batch": batch, "status": state.status}, headers=own)
    return problem(500, "job-failed", "the job did not succeed; its batch says why", own)


def _as_rendered(status: int, headers: dict[str, str], body: str, own: dict[str, str]) -> Response:
    status = max(status, 200)  # in HTTP, a 1xx cannot be the final reply
    response = Response(b"" if status in (204, 304) else encode_body(body, headers), status, own)
    reserved = _SERVERS_OWN | {name.lower() for name in own}
    response.raw_headers += [
        (name.lower().encode(), value.encode()) for name, value in headers.items() if name.lower() not in reserved
    ]
    return response
