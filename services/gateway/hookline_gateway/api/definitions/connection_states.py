"""Whether a connection is up, and what waits for it, as the API shows it."""

from typing import Literal

from typing_extensions import TypedDict

from hookline.core.connections.connections import Connections
from hookline.core.connections.state import Call
from hookline.model.times import format_time


class ConnectionStateView(TypedDict):
    """`waiting` counts the calls that wait, for whatever reason. `last_error` stays when the connection is up again."""

    status: Literal["up", "down"]
    since: str | None
    waiting: int
    last_error: str | None
    last_error_at: str | None
    next_attempt_at: str | None


async def connection_state(connections: Connections, tenant: str, name: str, now_ms: int) -> ConnectionStateView:
    state = await connections.state(tenant, name)
    breaker = state.breaker
    return {
        "status": "down" if breaker.is_down else "up",
        "since": format_time(breaker.since or None),
        "waiting": state.waiting,
        "last_error": breaker.last_error,
        "last_error_at": format_time(breaker.failed_at or None),
        "next_attempt_at": format_time(breaker.opens_at) if breaker.opens_at > now_ms else None,
    }


class WaitingCallView(TypedDict):
    """`attempts` counts those that found the system unavailable."""

    batch: str
    element: str | None
    action: str
    since: str
    attempts: int


def waiting_call(call: Call) -> WaitingCallView:
    batch, _, element = call.stream.partition("/")
    since = format_time(call.since)
    return {
        "batch": batch,
        "element": element or None,
        "action": call.action,
        "since": since,
        "attempts": call.failures,
    }
