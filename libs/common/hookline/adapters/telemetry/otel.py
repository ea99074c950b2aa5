"""The OpenTelemetry SDK, set by its standard variables. Only a process that exports imports this."""

import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib.metadata import version
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, DEFAULT_ON, Decision
from opentelemetry.trace import (
    NonRecordingSpan,
    SpanContext,
    TraceFlags,
    set_span_in_context,
)

from hookline.adapters.telemetry.destinations import Destination, destination_of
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


class _Counting(SpanExporter):
    """Counts the spans that it passes on. Only the SDK's thread changes the counts."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self.taken = self.exported = self.failed = 0

    def export(self, spans: Sequence[Any]) -> SpanExportResult:
        self.taken += len(spans)
        is_sent = False
        try:
            is_sent = self._destination.send(spans)
        finally:
            self.exported += len(spans) * is_sent
            self.failed += len(spans) * (not is_sent)
        return SpanExportResult.SUCCESS if is_sent else SpanExportResult.FAILURE

    def shutdown(self) -> None:
        self._destination.close()


class OtelExporter:
    """The SDK samples, and its processor queues. What it queues is Hookline's own spans, which are far cheaper."""

    def __init__(self, kind: str, role: str, instance: str) -> None:
        release = version("hookline")
        own = {"service.name": f"hookline-{role}", "service.version": release, "service.instance.id": instance}
        resource = Resource.create(own).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        try:
            self._room = int(os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") or QUEUED_SPANS)
            delay_ms = None if os.environ.get("OTEL_BSP_SCHEDULE_DELAY") else SEND_EVERY_MS
            self._counting = _Counting(destination_of(kind, resource))
            processor = BatchSpanProcessor(self._counting, self._room, delay_ms)
        except ValueError as error:
            raise HooklineError(f"an OTEL_BSP_* or OTEL_EXPORTER_OTLP_* variable is wrong: {error}") from None
        self._provider.add_span_processor(processor)
        self._enqueue: Callable[[Any], None] = processor._batch_processor.emit
        self._queued = self._dropped = 0
        self._owners = deque[object]()  # the tenant of each span in the queue
        self._queued_by_tenant = Counter[object]()
        # The standard samplers read a parent's flag and nothing else of it.
        self._upstreams: dict[bool | None, Context] = {None: Context()}
        for flag in (False, True):
            self._upstreams[flag] = set_span_in_context(NonRecordingSpan(SpanContext(1, 1, True, TraceFlags(flag))))
        # These decide alike for every id, so one answer serves all traces.
        self._reads_ids = self._provider.sampler not in (ALWAYS_ON, DEFAULT_ON)
        self._decision = lru_cache(REMEMBERED_DECISIONS)(self._ask_sampler)

    @property
    def outcomes(self) -> dict[str, int]:
        return {"exported": self._counting.exported, "failed": self._counting.failed, "dropped": self._dropped}

    def samples(self, trace: Trace) -> bool:
        return self._decision(trace.id if self._reads_ids else "1", trace.sampling.upstream)

    def export(self, span: Span) -> None:
        if self._take_room(span.attributes.get("hookline.tenant")):
            self._enqueue(span)
        else:
            self._dropped += 1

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
