"""Where spans go: the SDK's exporters, set by its standard variables. All that needs their private parts is here."""

import logging
import os
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Protocol, cast

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SpanExportResult
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags
from opentelemetry.util.re import parse_env_headers

from hookline.adapters.telemetry.otlp import Requests
from hookline.adapters.telemetry.spans import Attributes, Span
from hookline.model.errors import HooklineError

_SAMPLED = TraceFlags(TraceFlags.SAMPLED)


class Destination(Protocol):
    def send(self, spans: Sequence[Span]) -> bool:
        """Blocks, with the exporter's retries. Returns whether they were taken."""

    def close(self) -> None: ...


def destination_of(kind: str, resource: Resource) -> Destination:
    if kind == "console":
        return _Console(resource)
    _check_headers()
    protocol = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    if protocol and protocol not in ("grpc", "http/protobuf"):
        raise HooklineError(f"OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not {protocol!r}")
    requests = Requests(cast(Attributes, resource.attributes), version("hookline"))
    return _OverGrpc(requests) if protocol == "grpc" else _OverHttp(requests)


class _OverHttp:
    def __init__(self, requests: Requests) -> None:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

        self._requests = requests
        self._exporter: Any = OTLPSpanExporter()

    def send(self, spans: Sequence[Span]) -> bool:
        return bool(self._exporter._client.export(self._requests.encode(spans)).success)

    def close(self) -> None:
        self._exporter.shutdown()


class _OverGrpc:
    def __init__(self, requests: Requests) -> None:
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter

        self._exporter = cast(Any, OTLPSpanExporter())
        self._exporter._translate_data = lambda spans: ExportTraceServiceRequest.FromString(requests.encode(spans))

    def send(self, spans: Sequence[Span]) -> bool:
        return self._exporter.export(spans) is SpanExportResult.SUCCESS

    def close(self) -> None:
        self._exporter.shutdown()


class _Console:
    def __init__(self, resource: Resource) -> None:
        self._resource = resource
        self._exporter = ConsoleSpanExporter()

    def send(self, spans: Sequence[Span]) -> bool:
        return self._exporter.export([as_sdk_span(span, self._resource) for span in spans]) is SpanExportResult.SUCCESS

    def close(self) -> None:
        self._exporter.shutdown()


def as_sdk_span(span: Span, resource: Resource) -> ReadableSpan:
    trace_id, parent, failure = int(span.trace.id, 16), span.trace.parent_span, span.failure
    return ReadableSpan(
        span.name,
        SpanContext(trace_id, int(span.id, 16), False, _SAMPLED),
        SpanContext(trace_id, int(parent, 16), span.has_remote_parent, _SAMPLED) if parent else None,
        resource,
        {**span.attributes, "error.type": failure.type} if failure else span.attributes,
        kind=SpanKind[span.kind],
        status=Status(StatusCode.ERROR, failure.description) if failure else Status(),
        start_time=span.start_ms * 1_000_000,
        end_time=max(span.end_ms, span.start_ms) * 1_000_000,
    )


def _check_headers() -> None:
    """Refuses a malformed header. The SDK would skip it, and log it with the credential that it holds."""
    logging.getLogger(parse_env_headers.__module__).disabled = True
    for variable in ("OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"):
        headers = filter(str.strip, os.environ.get(variable, "").split(","))
        if not all(parse_env_headers(header, liberal=True) for header in headers):
            raise HooklineError(f"{variable} must look like name=value,name=value")
