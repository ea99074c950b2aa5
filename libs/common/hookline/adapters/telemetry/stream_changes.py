"""Describes one commit of a stream for telemetry, and makes the ids of a stream's spans."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from hookline.engine.state import State
from hookline.model.entries import BatchCreated, ElementCreated, Entry
from hookline.model.traces import Trace, span_id


class InLoop(NamedTuple):
    """The job and the trace of an element, which its own log does not hold."""

    job: str
    trace: Trace  # under the loop's span


class StreamChange(Struct, frozen=True):
    tenant: str
    stream: str
    earlier: Sequence[Entry]
    entries: Sequence[Entry]
    before: State | None
    after: State
    in_loop: InLoop | None


def job_of(state: State, in_loop: InLoop | None) -> str:
    return in_loop.job if in_loop else state.batch.job


def trace_of(origin: BatchCreated | ElementCreated, in_loop: InLoop | None) -> Trace:
    """The trace, and the parent in it, of the stream's own span."""
    if isinstance(origin, BatchCreated):
        return origin.event.trace
    assert in_loop
    return in_loop.trace.for_item(origin.index)


def stream_span(stream: str, state: State) -> str:
    return span_id(f"{stream} {state.round}")


def action_span(stream: str, state: State, action: str, attempt: int = 0) -> str:
    """The id of an action's span or, with `attempt`, of the span of one of its outside calls."""
    return span_id(f"{stream} {state.round} {state.retries} {state.deferrals} {action} {attempt}")


def run_span(run: str) -> str:
    return span_id(f"run {run}")
