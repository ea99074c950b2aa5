"""Feeds metrics and traces.

Work is reported through `AfterCommit` writes, so only what commits is counted or traced.
"""

import contextlib
import os
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial

import structlog
from msgspec.structs import replace

from hookline.adapters.clock import Clock
from hookline.adapters.telemetry.metrics import Metrics
from hookline.adapters.telemetry.names import Metric
from hookline.adapters.telemetry.series import Series
from hookline.adapters.telemetry.spans import Exporter
from hookline.adapters.telemetry.stream_changes import StreamChange
from hookline.adapters.telemetry.stream_spans import failure_of
from hookline.adapters.telemetry.tracer import Tracer, dispatch_span
from hookline.core.journal.observer import AfterCommit, CommitObserver
from hookline.core.journal.writes import ConflictError, Write
from hookline.core.worker.dead_letters import SetAside
from hookline.engine.runs import Run
from hookline.model.emitted import Emitted
from hookline.model.entries import Status
from hookline.model.errors import HooklineError, UnavailableError
from hookline.model.events import Event
from hookline.model.mail import MailMessage

logger = structlog.get_logger()


class Telemetry(CommitObserver):
    """Without `metrics` and `tracer` it is off, and its methods return no writes."""

    def __init__(self, clock: Clock, metrics: Metrics | None = None, tracer: Tracer | None = None) -> None:
        self._clock = clock
        self.metrics = metrics
        self.tracer = tracer

    def stream_changed(self, change: StreamChange) -> list[Write]:
        return (
            [AfterCommit(partial(self._report_change, self.metrics, change))] if self.metrics and change.entries else []
        )

    def dispatching(self, event: Event) -> Event:
        """The event to give its batches: if it is traced, with the dispatch span as its parent."""
        if self.tracer and self.tracer.follows(event.trace):
            return replace(event, parent_span=dispatch_span(event))
        return event

    def dispatched(self, event: Event, batches: int) -> list[Write]:
        def tell(tracer: Tracer) -> None:
            if tracer.follows(event.trace):
                tracer.dispatched(event, batches, self._clock.now_ms())

        return self.event_seen(event) + self._traced(tell)

    def event_seen(self, event: Event) -> list[Write]:
        return [AfterCommit(partial(self.metrics.count_event, event))] if self.metrics else []

    def joined(self, event: Event, job: str, batch: str) -> list[Write]:
        return self._traced(lambda tracer: tracer.joined(event, job, batch, self._clock.now_ms()))

    def run_ended(self, run: Run, cause: Event) -> list[Write]:
        return self._traced(lambda tracer: tracer.run_ended(run, cause.trace))

    def mail_attempted(self, message: MailMessage, began_ms: int) -> list[Write]:
        counted: list[Write] = [AfterCommit(partial(self.metrics.count_mail, message))] if self.metrics else []
        return counted + self._traced(lambda tracer: tracer.mail_attempted(message, began_ms, self._clock.now_ms()))

    def outlet_sent(self, tenant: str, events: Sequence[Emitted]) -> None:
        for event in events:
            if self.metrics:
                self.metrics.outlet_events.add()
            if self.tracer:
                self.tracer.outlet_sent(tenant, event, self._clock.now_ms())

    def outlet_failed(self) -> None:
        if self.metrics:
            self.metrics.outlet_failures.add()

    def committed(self, writes: Sequence[Write], transitions: int, duration_s: float) -> None:
        if self.metrics is None:
            return
        self.metrics.commit_time.observe(duration_s)
        self.metrics.commit_size.observe(transitions)
        for write in writes:
            if type(write) is AfterCommit:
                try:
                    write.callback()
                except Exception:  # the work has committed, and a fault in telemetry must not fail it
                    logger.exception("telemetry.failed")
            elif type(write) is SetAside:
                self.metrics.set_aside.add()

    def refused(self, error: Exception) -> None:
        if self.metrics:
            is_conflict, is_outage = isinstance(error, ConflictError), isinstance(error, UnavailableError)
            self.metrics.refused.add("conflict" if is_conflict else "outage" if is_outage else "error")

    def series(self, now_ms: int) -> list[Series]:
        spans = Series(Metric.SPANS)
        for outcome, count in self.tracer.exporter.outcomes.items() if self.tracer else ():
            spans.merge((outcome,), [count])
        return [*self.metrics.series(now_ms), spans] if self.metrics else []

    def _traced(self, tell: Callable[[Tracer], None]) -> list[Write]:
        return [AfterCommit(partial(tell, self.tracer))] if self.tracer else []

    def _report_change(self, metrics: Metrics, change: StreamChange) -> None:
        metrics.count_change(change)
        if self.tracer:
            self.tracer.stream_changed(change)
        state = change.after
        if state.status is Status.ERROR and not change.in_loop and state.error and (cause := failure_of(state)):
            ids = {"trace_id": state.batch.event.trace_id, "tenant": change.tenant, "batch": change.stream}
            logger.info("batch.failed", **ids, job=state.batch.job, action=state.error.action, cause=cause.description)


@contextlib.asynccontextmanager
async def reporting(role: str, clock: Clock, on_kafka: bool) -> AsyncIterator[Telemetry]:
    """A service's telemetry. Leaving sends the last spans."""
    exporter = _configured_exporter(role)
    try:
        yield Telemetry(clock, Metrics(), Tracer(exporter, on_kafka) if exporter else None)
    finally:
        if exporter:
            exporter.close()


def _configured_exporter(role: str) -> Exporter | None:
    has_endpoint = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    kind = os.environ.get("OTEL_TRACES_EXPORTER", "").strip().lower() or ("otlp" if has_endpoint else "none")
    if kind == "none" or os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return None
    if kind not in ("otlp", "console"):
        raise HooklineError(f"OTEL_TRACES_EXPORTER must be otlp, console or none, not {kind!r}")
    from hookline.adapters.telemetry.otel import OtelExporter

    return OtelExporter(kind, role, f"{socket.gethostname()}-{os.getpid()}")
