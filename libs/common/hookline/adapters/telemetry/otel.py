"""The OpenTelemetry SDK, set by its standard variables. Only a process that exports imports this."""

import logging
import os
import threading
from collections import Counter, deque
from collections.abc import Sequence
from functools import lru_cache
from importlib.metadata import version

from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import (
    NonRecordingSpan,
    SpanContext,
    SpanKind,
    Status,
    StatusCode,
    TraceFlags,
    set_span_in_context,
)
from opentelemetry.util.re import parse_env_headers

from hookline.adapters.telemetry.spans import Span
from hookline.model.errors import HooklineError
from hookline.model.traces import Trace

# The SDK's defaults do not fit: its queue of 2,048 spans fills in a fifth of a second under load, and a killed process
# would lose its 5 s of spans.
QUEUED_SPANS = 16_384
SHARE_OVER_FREE = 7  # so one tenant alone leaves an eighth of the queue free
SEND_EVERY_MS = 1_000
FLUSH_S = 2
REMEMBERED_DECISIONS = 4_096

_SAMPLED = TraceFlags(TraceFlags.SAMPLED)
_UNSET = Status()
_KINDS = dict(SpanKind.__members__)


class _OnlyResource(Resource):
    """A resource with a cheap hash. The SDK groups spans by resource, and its hash encodes JSON on each call."""

    def __hash__(self) -> int:
        return 0


class _Counting(SpanExporter):
    """Counts the spans that it passes on to an exporter. Only the SDK's thread changes the counts."""

    def __init__(self, exporter: SpanExporter) -> None:
        self._exporter = exporter
        self.taken = self.exported = self.failed = 0

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        self.taken += len(spans)
        result = SpanExportResult.FAILURE
        try:
            return (result := self._exporter.export(spans))
        finally:
            if result is SpanExportResult.SUCCESS:
                self.exported += len(spans)
            else:
                self.failed += len(spans)

    def shutdown(self) -> None:
        self._exporter.shutdown()


class OtelExporter:
    """A tracer would choose the ids itself, so spans are handed to the SDK's processor ready-made."""

    def __init__(self, kind: str, role: str, instance: str) -> None:
        release = version("hookline")
        own = {"service.name": f"hookline-{role}", "service.version": release, "service.instance.id": instance}
        self._resource = _OnlyResource(Resource.create(own).merge(OTELResourceDetector().detect()).attributes)
        self._scope = InstrumentationScope("hookline", release)
        self._provider = TracerProvider(resource=self._resource, shutdown_on_exit=False)
        try:
            self._room = int(os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") or QUEUED_SPANS)
            delay_ms = None if os.environ.get("OTEL_BSP_SCHEDULE_DELAY") else SEND_EVERY_MS
            self._counting = _Counting(ConsoleSpanExporter() if kind == "console" else _otlp_exporter())
            self._processor = BatchSpanProcessor(self._counting, self._room, delay_ms)
        except ValueError as error:
            raise HooklineError(f"an OTEL_BSP_* or OTEL_EXPORTER_OTLP_* variable is wrong: {error}") from None
        self._provider.add_span_processor(self._processor)
        self._queued = self._dropped = 0
        self._owners = deque[object]()  # the tenant of each span in the queue
        self._queued_by_tenant = Counter[object]()
        # The standard samplers read a parent's flag and nothing else of it.
        self._upstreams: dict[bool | None, Context] = {None: Context()}
        for flag in (False, True):
            self._upstreams[flag] = set_span_in_context(NonRecordingSpan(SpanContext(1, 1, True, TraceFlags(flag))))
        self._decision = lru_cache(REMEMBERED_DECISIONS)(self._ask_sampler)

    @property
    def outcomes(self) -> dict[str, int]:
        return {"exported": self._counting.exported, "failed": self._counting.failed, "dropped": self._dropped}

    def samples(self, trace: Trace) -> bool:
        return self._decision(trace.id, trace.sampling.upstream)

    def export(self, span: Span) -> None:
        if not self._take_room(span.attributes.get("hookline.tenant")):
            self._dropped += 1
            return
        trace_id, parent, failure = int(span.trace.id, 16), span.trace.parent_span, span.failure
        ended = ReadableSpan(
            span.name,
            SpanContext(trace_id, int(span.id, 16), False, _SAMPLED),
            SpanContext(trace_id, int(parent, 16), span.kind in ("SERVER", "CONSUMER"), _SAMPLED) if parent else None,
            self._resource,
            {**span.attributes, "error.type": failure.type} if failure else span.attributes,
            kind=_KINDS[span.kind],
            status=Status(StatusCode.ERROR, failure.description) if failure else _UNSET,
            start_time=span.start_ms * 1_000_000,
            end_time=max(span.end_ms, span.start_ms) * 1_000_000,
            instrumentation_scope=self._scope,
        )
        self._processor.on_end(ended)

    def close(self) -> None:
        flushing = threading.Thread(target=self._provider.shutdown, daemon=True)  # it would wait 30 s for a collector
        flushing.start()
        flushing.join(FLUSH_S)

    def _take_room(self, tenant: object) -> bool:
        """The fuller the queue, the less of it one tenant may have. So the spans that are dropped are the busiest's."""
        while len(self._owners) > self._queued - self._counting.taken:
            self._queued_by_tenant[owner := self._owners.popleft()] -= 1
            if not self._queued_by_tenant[owner]:
                del self._queued_by_tenant[owner]
        if self._queued_by_tenant[tenant] >= SHARE_OVER_FREE * (self._room - len(self._owners)):
            return False
        self._queued += 1
        self._owners.append(tenant)
        self._queued_by_tenant[tenant] += 1
        return True

    def _ask_sampler(self, trace_id: str, upstream: bool | None) -> bool:
        answer = self._provider.sampler.should_sample(self._upstreams[upstream], int(trace_id, 16), "")
        return answer.decision is Decision.RECORD_AND_SAMPLE


def _check_headers() -> None:
    """Refuses a malformed header. The SDK would skip it, and log it with the credential that it holds."""
    logging.getLogger(parse_env_headers.__module__).disabled = True
    for variable in ("OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"):
        headers = filter(str.strip, os.environ.get(variable, "").split(","))
        if not all(parse_env_headers(header, liberal=True) for header in headers):
            raise HooklineError(f"{variable} must look like name=value,name=value")


def _otlp_exporter() -> SpanExporter:
    _check_headers()
    protocol = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    if protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as OverGrpc

        return OverGrpc()
    if protocol and protocol != "http/protobuf":
        raise HooklineError(f"OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not {protocol!r}")
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as OverHttp

    return OverHttp()
