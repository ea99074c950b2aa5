"""Spans and their exporter. A span is made only once it has ended, so none is held open in memory."""

from collections.abc import Mapping
from typing import Literal, Protocol

from msgspec import Struct

from hookline.adapters.telemetry.causes import Cause
from hookline.model.traces import Trace

Attributes = Mapping[str, str | int | bool]
SpanKind = Literal["INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"]


class Span(Struct, frozen=True):
    trace: Trace  # with its parent
    id: str
    name: str
    start_ms: int
    end_ms: int
    attributes: Attributes
    kind: SpanKind = "INTERNAL"
    failure: Cause | None = None

    @property
    def has_remote_parent(self) -> bool:
        return self.kind in ("SERVER", "CONSUMER") and bool(self.trace.parent_span)


class Exporter(Protocol):
    @property
    def outcomes(self) -> Mapping[str, int]:
        """How many spans were `exported`, `failed` or were `dropped`."""

    def samples(self, trace: Trace) -> bool:
        """Whether the trace is recorded. Every process gives the same answer."""

    def export(self, span: Span) -> None:
        """Never blocks."""

    def close(self) -> None:
        """Sends what is left, for a few seconds at most."""
