"""Spans as an OTLP request, without building the SDK's objects.

Protobuf's fields can be joined as bytes. So the library encodes each name and attribute once, and the spans that
share it reuse that.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2 as proto

from hookline.adapters.telemetry.causes import Cause
from hookline.adapters.telemetry.spans import Attributes, Span, SpanKind

KEPT_FIELDS = 4_096

# A field starts with its number and its wire type.
_RESOURCE_SPANS, _SCOPE_SPANS, _SPAN = b"\x0a", b"\x12", b"\x12"
_TRACE_ID, _SPAN_ID, _PARENT_ID = "0a10", "1208", "2208"  # in hexadecimal, as ids are, and with their lengths
_START, _END = 0x39, 0x41
_TIMES = struct.Struct("<BQBQ")


class Requests:
    def __init__(self, resource: Attributes, release: str) -> None:
        attributes = [_key_value(*each) for each in resource.items()]
        self._resource = proto.ResourceSpans(resource=Resource(attributes=attributes)).SerializeToString()
        self._scope = proto.ScopeSpans(scope=InstrumentationScope(name="hookline", version=release)).SerializeToString()

    def encode(self, spans: Sequence[Span]) -> bytes:
        """An `ExportTraceServiceRequest`."""
        in_scope = b"".join([self._scope, *map(_encode_span, spans)])
        return _field(_RESOURCE_SPANS, self._resource + _field(_SCOPE_SPANS, in_scope))


def _encode_span(span: Span) -> bytes:
    trace = span.trace
    parent = f"{_PARENT_ID}{trace.parent_span:0>16.16}" if trace.parent_span else ""
    fields = [
        bytes.fromhex(f"{_TRACE_ID}{trace.id:0>32.32}{_SPAN_ID}{span.id}{parent}"),
        _TIMES.pack(_START, span.start_ms * 1_000_000, _END, max(span.end_ms, span.start_ms) * 1_000_000),
        *map(_attribute, span.attributes, span.attributes.values()),
        _description(span.name, span.kind, span.has_remote_parent, span.failure),
    ]
    return _field(_SPAN, b"".join(fields))


@lru_cache(KEPT_FIELDS, typed=True)
def _attribute(name: str, value: str | int | bool) -> bytes:
    return proto.Span(attributes=[_key_value(name, value)]).SerializeToString()


@lru_cache(KEPT_FIELDS)
def _description(name: str, kind: SpanKind, has_remote_parent: bool, failure: Cause | None) -> bytes:
    flags = proto.SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK | proto.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK * has_remote_parent
    span = proto.Span(name=_valid(name), flags=flags, status=proto.Status())
    span.kind = proto.Span.SpanKind.Value(f"SPAN_KIND_{kind}")
    if failure:
        span.status.code, span.status.message = proto.Status.STATUS_CODE_ERROR, _valid(failure.description)
        span.attributes.append(_key_value("error.type", failure.type))
    return span.SerializeToString()


def _key_value(name: str, value: str | int | bool) -> KeyValue:
    if isinstance(value, str):
        return KeyValue(key=name, value=AnyValue(string_value=_valid(value)))
    if isinstance(value, bool):
        return KeyValue(key=name, value=AnyValue(bool_value=value))
    return KeyValue(key=name, value=AnyValue(int_value=value))


def _valid(text: str) -> str:
    """A lone surrogate would fail the request, with every other tenant's spans."""
    return text.encode(errors="replace").decode()


def _field(start: bytes, content: bytes) -> bytes:
    return start + _varint(len(content)) + content


@lru_cache(KEPT_FIELDS)
def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
