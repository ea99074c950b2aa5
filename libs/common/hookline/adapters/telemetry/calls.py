"""What a span may say of an outside call or a result, by the semantic conventions: never a path, header or body."""

from functools import lru_cache

from hookline.adapters.http.urls import parse_url
from hookline.adapters.telemetry.causes import Cause
from hookline.adapters.telemetry.spans import Attributes
from hookline.engine.state import ActionState
from hookline.model.errors import HooklineError
from hookline.model.values import MASK, Json

_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT", "QUERY"})


def known_method(method: object) -> str:
    return method if isinstance(method, str) and method in _METHODS else "_OTHER"


def describe_call(call: ActionState, outcome: ActionState, failure: Cause | None) -> tuple[str, Attributes]:
    """The span's name, and its attributes."""
    request, name = call.request if isinstance(call.request, dict) else {}, "call"
    about = _server(request.get("url"))
    if failure and failure.type.isdecimal():
        about["http.response.status_code"] = int(failure.type)
    if call.type == "ai_agent":
        name = f"chat {request.get('model')}"
        about |= {"gen_ai.operation.name": "chat", "gen_ai.agent.name": str(request.get("agent"))}
        about |= {
            "gen_ai.provider.name": str(request.get("provider")),
            "gen_ai.request.model": str(request.get("model")),
        }
        usage = outcome.result.get("usage") if isinstance(outcome.result, dict) else None
        about |= _numbers(usage, "gen_ai.usage.", "input_tokens", "output_tokens")
    elif "method" in request:
        about["http.request.method"] = method = known_method(request["method"])
        if resent := call.failures if call.polls else call.attempts - 1:  # a new poll is no resend
            about["http.request.resend_count"] = resent
        name = "HTTP" if method == "_OTHER" else method
        if isinstance(outcome.result, dict) and isinstance(status := outcome.result.get("responseCode"), int):
            about["http.response.status_code"] = status
    return name, about


def describe_result(action: ActionState) -> Attributes:
    if action.type in ("loop", "parallel"):
        return _numbers(action.result, "hookline.loop.", "total", "success", "error", "skipped")
    if action.type in ("wait_for_event", "emit_event") and isinstance(action.result, dict):
        event = action.result | (action.request or {})
        named = {"hookline.event.id": event.get("event_id"), "hookline.event.type": event.get("event_type")}
        return {name: value for name, value in named.items() if value}
    return {}


def _server(url: Json) -> dict[str, str | int]:
    """The log has a mask for a URL that read a secret."""
    if not isinstance(url, str) or url == MASK:
        return {}
    try:
        return dict(_server_at(parse_url(url).origin))
    except HooklineError:
        return {}


@lru_cache(maxsize=1_024)
def _server_at(origin: str) -> Attributes:
    target = parse_url(origin).url
    return {"url.scheme": target.scheme, "server.address": target.raw_host or "", "server.port": target.port or 0}


def _numbers(found: Json, prefix: str, *names: str) -> dict[str, int]:
    fields = found if isinstance(found, dict) else {}
    return {
        prefix + name: fields[name] for name in names if isinstance(fields.get(name), int) and abs(fields[name]) < 2**63
    }
