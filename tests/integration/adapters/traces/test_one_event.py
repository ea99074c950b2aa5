"""One event gives one connected trace across all five services."""

import json
from contextlib import ExitStack
from typing import NamedTuple

import pytest

from local_cluster.ports import HOST
from local_cluster.services import SERVICES
from tests.integration.adapters.traces.tracing import (
    PAYLOAD,
    SECRET,
    log_lines,
    named,
    new_tenant,
    new_trace,
    paths,
    unconventional,
    whole_trace,
)
from tests.support.actions import call, loop, on_event, render, trigger
from tests.support.recorder import Answer, Recorder


class Story(NamedTuple):
    tenant: str
    batch: str
    trace: str
    spans: list
    requests: list


class TestOneEvent:
    @pytest.fixture(scope="class")
    @staticmethod
    def story(cluster, collector, smtp):
        """It mails, chains, loops and waits. Its last call is refused, then cut off by a SIGKILL, then answered."""
        with new_tenant(cluster) as tenant, Recorder() as remote, ExitStack() as held:
            data, secret = "{{ event.getData().note }}", "{{ siteData.get('token') }}"
            sending = {"method": "POST", "headers": {"X-Token": secret}, "body": data, "query": {"note": data}}
            echo = Answer(503, [SECRET, PAYLOAD])

            def refuse_and_hold_the_next(_):
                held.enter_context(remote.holding("/ship"))
                return echo

            tenant.set("token", SECRET, secret=True)
            tenant.save("audit", call("tell", remote.on("/audit", echo), **sending))
            tenant.save(
                "order",
                render("greet", data + secret),
                {
                    "name": "confirm",
                    "type": "send_email",
                    "to": f"{PAYLOAD}@example.com",
                    "subject": data,
                    "body": data,
                },
                trigger("chain", "audit", data={"note": data}),
                loop("lines", call("reserve", remote.url("/reserve"), **sending), source={"body": "lines"}),
                {"name": "pause", "type": "delay", "seconds": 1},
                call("ship", remote.on("/ship", refuse_and_hold_the_next, Answer()), retries=1, **sending),
                trigger=on_event("order.placed"),
            )
            trace, headers = new_trace()
            event = tenant.publish("order.placed", {"note": PAYLOAD, "lines": [PAYLOAD] * 3}, **headers)
            remote.wait_for("/ship", 2)
            collector.trace(trace, ("backoff", "batch audit"))
            cluster["executor"].kill()
            held.close()
            cluster["executor"].start()
            spans = whole_trace(collector, trace, "batch order", "process mail")
            [batch] = tenant.batches_of(event)
            assert batch["status"] == "success"
            return Story(tenant.name, batch["id"], trace, spans, remote.requests)

    def test_gives_one_connected_trace(self, story):
        dispatch = "POST /api/v1/events > process events"
        order = f"{dispatch} > batch order"
        audit = f"{order} > trigger_job chain > batch audit"
        element = f"{order} > loop lines > element order"
        assert {path: count for path, count in paths(story.spans).items() if not path.endswith("queued")} == {
            "POST /api/v1/events": 1,
            dispatch: 1,
            f"{dispatch} > create order": 1,
            order: 1,
            f"{order} > render_template greet": 1,
            f"{order} > send_email confirm": 1,
            f"{order} > send_email confirm > process mail": 1,
            f"{order} > send_email confirm > process mail > SMTP": 1,
            f"{order} > trigger_job chain": 1,
            f"{order} > trigger_job chain > create audit": 1,
            audit: 1,
            f"{audit} > process events": 1,  # hookline.batch.failed
            f"{audit} > http_request tell": 1,
            f"{audit} > http_request tell > POST": 1,
            f"{order} > loop lines": 1,
            element: 3,
            f"{element} > http_request reserve": 3,
            f"{element} > http_request reserve > POST": 3,
            f"{order} > delay pause": 1,
            f"{order} > delay pause > begin waiting": 1,
            f"{order} > delay pause > waiting": 1,
            f"{order} > http_request ship": 1,
            f"{order} > http_request ship > begin backoff": 1,
            f"{order} > http_request ship > backoff": 1,
            f"{order} > http_request ship > POST": 3,
        }

    def test_all_five_services_are_in_it(self, story):
        assert {span.resource["service.name"] for span in story.spans} == {f"hookline-{kind}" for kind in SERVICES}
        assert {span.resource["deployment.environment.name"] for span in story.spans} == {"test"}

    def test_each_request_names_the_span_of_its_attempt(self, story):
        sent = [request.headers["traceparent"] for request in story.requests]
        assert sorted(sent) == sorted(f"00-{story.trace}-{span.id}-01" for span in named(story.spans, "POST"))

    def test_the_attempts_say_how_each_went(self, story):
        attempts = [span for span in named(story.spans, "POST") if span.attributes["hookline.action.name"] == "ship"]
        told = ("http.request.resend_count", "error.type", "http.response.status_code")
        assert [tuple(map(span.attributes.get, told)) for span in attempts] == [
            (None, "503", 503),
            (1, "process_died", None),
            (2, None, 200),
        ]
        assert {(span.kind, span.attributes["server.address"]) for span in attempts} == {("CLIENT", HOST)}
        assert attempts[0].resource["service.instance.id"] != attempts[2].resource["service.instance.id"]

    def test_the_batch_s_span_covers_the_wait_and_the_crash(self, story):
        [batch], [wait] = named(story.spans, "batch order"), named(story.spans, "waiting")
        own = [span for span in story.spans if span.parent == batch.id]
        assert all(batch.start_ms <= span.start_ms <= span.end_ms <= batch.end_ms for span in own)
        assert (batch.error, batch.attributes["hookline.status"]) == (None, "success")
        assert 500 < wait.end_ms - wait.start_ms <= 1000

    def test_spans_carry_tenant_job_batch_and_action(self, story):
        assert {span.attributes["hookline.tenant"] for span in story.spans} == {story.tenant}
        ids = ("hookline.job.name", "hookline.batch.id", "hookline.action.name")
        for name, action in (("delay pause", "pause"), ("http_request reserve", "reserve"), ("SMTP", "confirm")):
            assert tuple(map(named(story.spans, name)[0].attributes.get, ids)) == ("order", story.batch, action)

    def test_other_attributes_are_those_of_the_semantic_conventions(self, story):
        assert unconventional(story.spans) == set()

    def test_a_failed_batch_says_why_in_its_span_and_in_the_log(self, story, cluster):
        [span] = named(story.spans, "batch audit")
        assert span.error == "tell: HTTP status 503 is not accepted"
        [line] = [line for line in log_lines(cluster["executor"]) if line.get("trace_id") == story.trace]
        assert line == {
            "event": "batch.failed",
            "level": "info",
            "timestamp": line["timestamp"],
            "trace_id": story.trace,
            "tenant": story.tenant,
            "job": "audit",
            "batch": span.attributes["hookline.batch.id"],
            "action": "tell",
            "cause": "HTTP status 503 is not accepted",
        }

    def test_no_secret_or_payload_is_exported_or_logged(self, story, cluster, collector):
        assert {(each.headers["X-Token"], each.body.decode()) for each in story.requests} == {(SECRET, PAYLOAD)}
        exported = b"".join(request.body for request in collector.requests)
        logged = json.dumps([log_lines(service) for service in cluster.processes]).encode()
        assert story.batch.encode() in exported
        assert [marker for marker in (SECRET, PAYLOAD) if marker.encode() in exported + logged] == []
