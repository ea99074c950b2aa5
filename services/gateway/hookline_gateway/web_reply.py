"""What a synchronous web job answers."""

from fastapi import Response

from hookline.actions.http_message import encode_body
from hookline.catalog.catalog import Catalog
from hookline.engine.state import State
from hookline.model.entries import Status
from hookline_gateway.exchange import UNTRUSTED_CONTENT, reply
from hookline_gateway.problems import problem

_SERVERS_OWN = frozenset({"connection", "content-length", "transfer-encoding", "upgrade"})


def batch_reply(batch: str, state: State, catalog: Catalog) -> Response:
    own = {**UNTRUSTED_CONTENT, "Hookline-Batch": batch}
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
