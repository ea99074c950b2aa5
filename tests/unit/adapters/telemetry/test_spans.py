"""The spans that a log gives, and which of them are made."""

import re
from collections import Counter
from unittest.mock import patch

import pytest

from hookline.adapters.clock import Clock
from hookline.adapters.telemetry.metrics import Metrics
from hookline.adapters.telemetry.spans import Span
from hookline.adapters.telemetry.stream_changes import StreamChange
from hookline.adapters.telemetry.traceparent import parse_traceparent
from hookline.adapters.telemetry.tracer import Tracer
from hookline.core.monitoring.telemetry import Telemetry, reporting
from hookline.engine.decide import STOPPED
from hookline.engine.evolve import fold
from hookline.model.entries import (
    ActionEnded,
    ActionStarted,
    ActionWaiting,
    BatchCreated,
    Ended,
    Failure,
    Resumed,
    Started,
    Status,
    Stop,
)
from hookline.model.errors import HooklineError
from hookline.model.events import Event
from hookline.model.traces import Sampling, Trace
from hookline.model.values import MASK
from hookline.runtime import Runtime
from tests.simulation.weather import CHANCES
from tests.simulation.world import simulate

TRACE, UPSTREAM = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


class Kept(list):
    """An exporter."""

    export = list.append

    def samples(self, trace):
        return True


def spans_of(*entries):
    """By name, of a batch that was created at 0 and started at 5. Each entry is committed alone."""
    log = [BatchCreated(0, "job", 1, Event("acme", "manual", "hookline.job.run", 0, TRACE)), Started(5), *entries]
    tracer = Tracer(spans := Kept(), on_kafka=True)
    for seq, entry in enumerate(log):
        before = fold(log[:seq]) if seq else None
        tracer.stream_changed(StreamChange("acme", "b1", log[:seq], [entry], before, fold(log[: seq + 1]), None))
    return {span.name: span for span in spans}


def times(span):
    return span.start_ms, span.end_ms


def test_a_batch_can_be_found_by_its_id_before_it_ends():
    spans = spans_of(ActionWaiting(6, "nap", "delay", 1_000, "a delay"))
    assert {name: span.attributes["hookline.batch.id"] for name, span in spans.items()} == {
        "create job": "b1",
        "queued": "b1",
        "begin waiting": "b1",
    }


def test_a_late_wake_up_is_told_apart_from_the_wait():
    spans = spans_of(
        ActionWaiting(6, "nap", "delay", 1_000, "a delay"),
        Started(1_400),
        ActionEnded(1_400, "nap", "delay", Status.SUCCESS),
    )
    assert [times(spans[name]) for name in ("waiting", "queued", "delay nap")] == [(6, 1000), (1000, 1400), (6, 1400)]
    assert spans["waiting"].trace.parent_span == spans["queued"].trace.parent_span == spans["delay nap"].id


def test_a_wait_for_a_person_ends_with_the_answer():
    spans = spans_of(ActionWaiting(6, "ok", "approval", 9_000, "why", for_person=True), Resumed(70, "ok", True, "key"))
    assert times(spans["waiting for a person"]) == (6, 70)


def test_a_cancel_ends_the_call_in_flight_and_is_no_error():
    request = {"method": "PUT", "url": "https://user:word@crm.example/people/7?token=t"}
    spans = spans_of(ActionStarted(6, "push", "http_request", "p1", request), Ended(50, Status.CANCELLED))
    assert [(times(spans[name]), spans[name].failure) for name in ("PUT", "http_request push")] == [((6, 50), None)] * 2
    assert {name: value for name, value in spans["PUT"].attributes.items() if not name.startswith("hookline.")} == {
        "http.request.method": "PUT",
        "url.scheme": "https",
        "server.address": "crm.example",
        "server.port": 443,
    }


def test_a_url_and_a_method_that_read_a_secret_are_left_out():
    call = ActionStarted(6, "push", "http_request", "p1", {"method": MASK, "url": MASK})
    attributes = spans_of(call, ActionEnded(9, "push", "http_request", Status.SUCCESS))["HTTP"].attributes
    assert attributes["http.request.method"] == "_OTHER" and "server.address" not in attributes


def test_a_model_s_call_has_its_tokens_and_no_text():
    asked = {"agent": "triage", "provider": "openai", "model": "small", "instructions": "private", "data": "private"}
    result = {"result": "private", "usage": {"input_tokens": 30, "output_tokens": 4}}
    span = spans_of(
        ActionStarted(6, "ask", "ai_agent", "p1", asked), ActionEnded(9, "ask", "ai_agent", Status.SUCCESS, result)
    )["chat small"]
    assert (span.attributes["gen_ai.usage.input_tokens"], span.attributes["gen_ai.usage.output_tokens"]) == (30, 4)
    assert "private" not in repr(span)


def test_a_stop_s_message_selects_no_cause():
    message = "HTTP status 404"
    spans = spans_of(
        ActionEnded(6, "end", "stop", Status.SUCCESS, stop=Stop(Status.ERROR, message)),
        Ended(6, Status.ERROR, Failure("end", message, STOPPED)),
    )
    assert spans["batch job"].failure == ("stopped", "end: the job ended itself with an error")


def test_nested_loops_trace_fewer_items_at_each_depth():
    traces, counts = [Trace(TRACE)], []
    for _ in range(5):
        items = [trace.for_item(index) for trace in traces for index in range(30)]
        counts.append(len(traces := [item for item in items if not item.sampling.left_out]))
    assert counts == [20, 100, 200, 200, 200]


def test_on_simulated_bad_days_no_span_is_made_twice_or_lacks_its_parent():
    """A process that dies, or cannot learn what became of a commit, loses spans. So those days have gaps."""
    survivable = {fault: chance for fault, chance in CHANCES.items() if "crash" not in fault and "unknown" not in fault}
    seen = set()
    for seed in range(16):
        spans = Kept()

        def traced(settings, bus, types, clock, spans=spans, **parts):
            telemetry = Telemetry(clock, Metrics(), Tracer(spans, True))
            return Runtime(settings, bus, types, clock, telemetry=telemetry, **parts)

        with patch("tests.simulation.process.Runtime", traced), patch("tests.simulation.weather.CHANCES", survivable):
            outcome = simulate(seed, parts=[])
        ids = Counter((span.trace.id, span.id) for span in spans)
        assert (outcome.violations, set(ids.values())) == ([], {1}), seed
        if not outcome.seen["SIGKILL"]:
            parents = {(span.trace.id, span.trace.parent_span): span.name for span in spans if span.trace.parent_span}
            assert [name for parent, name in parents.items() if parent not in ids] == [], seed
            seen |= {span.name for span in spans}
    assert seen >= {"gate concurrency", "gate throttle", "gate debounce", "backoff", "waiting", "process events"}


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (f"00-{TRACE}-{UPSTREAM}-01", Trace(TRACE, UPSTREAM, Sampling(upstream=True))),
        (f"00-{TRACE}-{UPSTREAM}-02", Trace(TRACE, UPSTREAM, Sampling(upstream=False))),
        (f"01-{TRACE}-{UPSTREAM}-03-more", Trace(TRACE, UPSTREAM, Sampling(upstream=True))),
        (f"00-{TRACE}-{UPSTREAM}-01-more", None),
        (f"00-{TRACE}-{'0' * 16}-01", None),
    ],
)
def test_a_traceparent_gives_its_sampled_flag(header, expected):
    assert parse_traceparent(header) == expected


class TestTheVariables:
    @pytest.fixture(autouse=True)
    def environment(self):
        with patch.dict("os.environ", {"OTEL_TRACES_EXPORTER": "console"}, clear=True) as environment:
            yield environment

    @pytest.mark.parametrize("variables", [{"OTEL_TRACES_EXPORTER": ""}, {"OTEL_SDK_DISABLED": "TRUE"}])
    async def test_tracing_is_off(self, environment, variables):
        environment.update(variables)
        async with reporting("executor", Clock(), on_kafka=True) as telemetry:
            assert telemetry.tracer is None

    @pytest.mark.parametrize(
        ("variables", "message"),
        [
            ({"OTEL_TRACES_EXPORTER": "zipkin"}, "must be otlp, console or none, not 'zipkin'"),
            ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}, "http/protobuf or grpc"),
            ({"OTEL_BSP_MAX_QUEUE_SIZE": "many"}, "OTEL_BSP_* or OTEL_EXPORTER_OTLP_* variable is wrong"),
        ],
    )
    async def test_a_wrong_one_is_named(self, environment, variables, message):
        environment.update(variables)
        with pytest.raises(HooklineError, match=re.escape(message)):
            async with reporting("executor", Clock(), on_kafka=True):
                pass

    async def test_a_wrong_header_is_refused_and_not_quoted(self, environment, caplog):
        environment.update(OTEL_TRACES_EXPORTER="otlp", OTEL_EXPORTER_OTLP_HEADERS="Authorization=Basic a2V5==, a=b,")
        async with reporting("executor", Clock(), on_kafka=True):
            environment.update(OTEL_EXPORTER_OTLP_TRACES_HEADERS="a=b,Authorization: Basic a2V5==")
        with pytest.raises(HooklineError, match=r"^OTEL_EXPORTER_OTLP_TRACES_HEADERS must look like name=value"):
            async with reporting("executor", Clock(), on_kafka=True):
                pass
        assert "a2V5" not in caplog.text

    async def test_a_ratio_decides_by_the_trace_id_unless_upstream_has(self, environment):
        environment.update(OTEL_TRACES_SAMPLER="parentbased_traceidratio", OTEL_TRACES_SAMPLER_ARG="0.5")
        async with reporting("executor", Clock(), on_kafka=True) as telemetry:
            decisions = [
                [telemetry.tracer.follows(Trace(digit * 32, None, Sampling(flag))) for flag in (None, True, False)]
                for digit in "1f"
            ]
        assert decisions == [[True, True, False], [False, True, False]]

    async def test_a_tenant_that_fills_the_queue_leaves_room_for_others(self, environment, monkeypatch):
        monkeypatch.setattr("opentelemetry.sdk._shared_internal.BatchProcessor.emit", lambda *_: None)
        environment.update(OTEL_BSP_MAX_QUEUE_SIZE="80", OTEL_BSP_MAX_EXPORT_BATCH_SIZE="80")
        async with reporting("executor", Clock(), on_kafka=True) as telemetry:
            exporter = telemetry.tracer.exporter
            for tenant in ["loud"] * 100 + ["quiet"] * 5:
                exporter.export(Span(Trace(TRACE), UPSTREAM, "a", 0, 0, {"hookline.tenant": tenant}))
        assert exporter.outcomes["dropped"] == 30

    async def test_past_the_queue_s_size_spans_are_dropped_and_counted(self, environment):
        environment.update(OTEL_BSP_MAX_QUEUE_SIZE="4", OTEL_BSP_MAX_EXPORT_BATCH_SIZE="4")
        async with reporting("executor", Clock(), on_kafka=True) as telemetry:
            exporter = telemetry.tracer.exporter
            for _ in range(1_000):
                exporter.export(Span(Trace(TRACE), UPSTREAM, "a", 0, 0, {}))
        assert exporter.outcomes["dropped"] > 0 and sum(exporter.outcomes.values()) == 1_000
