"""Hookline's encoding of spans, against the SDK's."""

from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.resources import Resource

from hookline.adapters.telemetry.causes import Cause
from hookline.adapters.telemetry.destinations import as_sdk_span
from hookline.adapters.telemetry.otlp import Requests
from hookline.adapters.telemetry.spans import Span
from hookline.model.traces import Trace

RESOURCE = {"service.name": "hookline-executor", "process.pid": 7}
TEXT = st.text(min_size=1, max_size=20)
TIME = st.integers(0, 2**42)


def ids(size):
    return st.binary(min_size=size, max_size=size).filter(any).map(bytes.hex)


SPANS = st.builds(
    Span,
    st.builds(Trace, ids(16), st.none() | ids(8)),
    ids(8),
    TEXT,
    TIME,
    TIME,
    st.dictionaries(TEXT, TEXT | st.just("x" * 20_000) | st.integers(-(2**63), 2**63 - 1) | st.booleans(), max_size=4),
    st.sampled_from(["INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"]),
    st.none() | st.builds(Cause, TEXT, TEXT),
)


def decoded(spans):
    [found] = ExportTraceServiceRequest.FromString(Requests(RESOURCE, "1.2").encode(spans)).resource_spans
    return found


@given(st.lists(SPANS, min_size=1, max_size=3))
@settings(max_examples=60, derandomize=True, deadline=None)
def test_a_collector_reads_what_the_sdk_would_have_sent(spans):
    [expected] = encode_spans([as_sdk_span(span, Resource(RESOURCE)) for span in spans]).resource_spans
    expected.scope_spans[0].scope.name, expected.scope_spans[0].scope.version = "hookline", "1.2"
    assert decoded(spans) == expected


def test_a_lone_surrogate_costs_no_span():
    broken = Span(Trace("a" * 32), "b" * 16, "chat \ud800", 0, 1, {"model": "\ud800"}, failure=Cause("x", "\udfff"))
    [span] = decoded([broken]).scope_spans[0].spans
    assert (span.name, span.attributes[0].value.string_value, span.status.message) == ("chat ?", "?", "?")
