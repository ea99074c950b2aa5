"""Counts every request, and gives a span to those that start work."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from hookline.adapters.clock import Clock
from hookline.adapters.telemetry.calls import known_method
from hookline.adapters.telemetry.causes import Cause
from hookline.adapters.telemetry.log_context import working_on
from hookline.adapters.telemetry.spans import Span
from hookline.adapters.telemetry.traceparent import parse_traceparent
from hookline.core.monitoring.telemetry import Telemetry
from hookline.model.events import Event
from hookline.model.traces import Trace
from hookline_gateway.gateway import gateway_of

API = "/api/v1"

_SPANS = "hookline.spans"  # in a request's scope: for each trace that it is part of, its span's id and the tenant


def trace_for(request: Request, tenant: str) -> Trace:
    """The trace for the work that the request starts."""
    clock = gateway_of(request).runtime.clock
    trace = parse_traceparent(request.headers.get("traceparent")) or Trace(clock.new_trace_id())
    working_on({"tenant": tenant, "trace_id": trace.id})
    return _under_request(request, tenant, trace)


def under_request_spans(request: Request, events: Sequence[Event]) -> Sequence[Event]:
    """Makes the request's span the parent of each event. Events may be in different traces, each with such a span."""
    if gateway_of(request).runtime.telemetry.tracer is None:
        return events
    return [replace(each, parent_span=_under_request(request, each.tenant, each.trace).parent_span) for each in events]


async def observe(
    telemetry: Telemetry,
    clock: Clock,
    app: Callable[[Scope, Receive, Send], Awaitable[None]],
    scope: Scope,
    receive: Receive,
    send: Send,
) -> None:
    began_us, status = clock.now_us(), 500

    def note_status(message: Message) -> Awaitable[None]:
        nonlocal status
        status = message.get("status", status)
        return send(message)

    try:
        await app(scope, receive, note_status)
    finally:
        ended_us, route = clock.now_us(), _route(scope)
        if telemetry.metrics:
            telemetry.metrics.requests.add(route, str(status))
            telemetry.metrics.request_time.observe((ended_us - began_us) / 1e6, route)
        if telemetry.tracer and _SPANS in scope:
            for span in _spans(scope, route, status, began_us // 1000, ended_us // 1000):
                telemetry.tracer.exporter.export(span)


def _under_request(request: Request, tenant: str, trace: Trace) -> Trace:
    runtime = gateway_of(request).runtime
    if not ((tracer := runtime.telemetry.tracer) and tracer.follows(trace)):
        return trace
    new = f"{runtime.clock.random.getrandbits(64) or 1:016x}"
    span, _ = request.scope.setdefault(_SPANS, {}).setdefault(trace, (new, tenant))
    return trace.under(span)


def _spans(scope: Scope, route: str, status: int, began_ms: int, ended_ms: int) -> list[Span]:
    method = known_method(scope["method"])
    name = f"{'HTTP' if method == '_OTHER' else method} {route}"
    about: dict[str, str | int] = {
        "http.request.method": method,
        "http.route": route,
        "http.response.status_code": status,
        "url.scheme": scope["scheme"],
    }
    failure = Cause(str(status), f"answered with status {status}") if status >= 500 else None
    return [
        Span(trace, span, name, began_ms, ended_ms, about | {"hookline.tenant": tenant}, "SERVER", failure)
        for trace, (span, tenant) in scope[_SPANS].items()
    ]


def _route(scope: Scope) -> str:
    """The route's label for metrics and spans. It comes from a fixed set, whatever path was requested."""
    path: str = scope["path"]
    if path.startswith("/web/"):
        return "/web/{tenant}/{path}"
    if path in (f"{API}/events", "/healthz", "/readyz"):
        return path
    if path.startswith("/approve/"):
        return "/approve/{token}"
    if path.startswith("/admin"):
        return "/admin"
    if path.startswith(API) and (route := scope.get("route")):
        return f"{API}{route.path_format.removeprefix(API)}"
    return "(other)"
