"""CloudEvents over HTTP, from the CloudEvents SDK and from senders that write their own headers."""

import uuid
from datetime import UTC, datetime

import httpx2
import pytest
from cloudevents.core.bindings.http import to_binary_event, to_structured_event
from cloudevents.core.v1.event import CloudEvent

from tests.support.actions import on_event, render
from tests.support.client import action, expect

MODES = [to_binary_event, to_structured_event]
HANDSHAKE = {"WebHook-Request-Origin": "sender.example", "WebHook-Request-Rate": "120"}


def send(tenant, mode, data=None, **attributes):
    message = mode(CloudEvent({"id": uuid.uuid4().hex, "source": "shop", "type": "a"} | attributes, data))
    return expect(tenant.post("/events", content=message.body, headers=message.headers), 202)["event_ids"][0]


def post(tenant, headers, body=b""):
    required = {"ce-specversion": "1.0", "ce-id": uuid.uuid4().hex, "ce-source": "shop", "ce-type": "a"}
    return tenant.post("/events", content=body, headers=required | headers)


def received(tenant, headers, body=b""):
    return tenant.dispatched(expect(post(tenant, headers, body), 202)["event_ids"][0])


@pytest.mark.parametrize("mode", MODES)
def test_attributes_reach_conditions_templates_and_the_api(tenant, mode):
    show = render("a", "{{ event.getAttributes().id }} {{ event.getAttributes().subject }}")
    north = [{"expression": "event.getAttributes().region == 'north'"}]
    tenant.save("main", show, trigger=on_event("a"), conditions=north)
    sent = {"id": "41", "subject": '"Köln" 100% 😀', "region": "north", "datacontenttype": "application/json"}
    event = send(tenant, mode, {"n": 1}, time=datetime(2026, 3, 1, 9, 30, tzinfo=UTC), **sent)
    rest = {"specversion": "1.0", "source": "shop", "type": "a", "time": "2026-03-01T09:30:00Z"}
    assert tenant.dispatched(event)["attributes"] == sent | rest
    assert action(tenant.batches_of(event)[0], "a")["result"]["content"] == '41 "Köln" 100% 😀'
    assert tenant.batches_of(send(tenant, mode, region="south")) == []


def test_a_record_event_has_attributes_and_a_manual_run_has_none(tenant):
    show = render("a", "{{ event.getAttributes().subject | default('none') }}")
    tenant.save("people", show, trigger={"type": "record", "entity": "person"})
    event = tenant.publish("hookline.record.created", {"entity": "person", "id": 1, "data": {}}, subject="Ada")
    batches = [*tenant.batches_of(event), tenant.run(show)]
    assert [action(batch, "a")["result"]["content"] for batch in batches] == ["Ada", "none"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("content_type", "sent", "data"),
    [
        ("application/json", {"n": 1}, {"n": 1}),
        ("text/plain", "Köln", "Köln"),
        ("image/png", b"\x89PNG\xff", "iVBOR/8="),
        ("application/protobuf", b"\x08\x01", "CAE="),  # which happens to be valid UTF-8
        (None, {"n": 1}, {"n": 1}),
        (None, "12", "12"),
        (None, b"\x89PNG\xff", "iVBOR/8="),
        (None, None, None),
    ],
)
def test_data_is_the_same_in_both_modes(tenant, mode, content_type, sent, data):
    typed = {"datacontenttype": content_type} if content_type else {}
    assert tenant.dispatched(send(tenant, mode, sent, **typed))["data"] == data


def test_a_job_may_still_decode_json_that_came_with_no_type(tenant):
    tenant.save("main", render("a", "{{ (event.getData() | json_decode).n }}"), trigger=on_event("a"))
    [batch] = tenant.batches_of(send(tenant, to_binary_event, {"n": 1}))
    assert action(batch, "a")["result"]["content"] == "1"


@pytest.mark.parametrize(
    ("content_type", "data"),
    [
        ("application/x-www-form-urlencoded", {"a": "1"}),
        ("application/yaml", "a=1"),
        ("application/x-ndjson", "a=1"),
        ("application/vnd.shop; charset=utf-8", "a=1"),
        ("application/vnd.shop", "a=1"),
        ("application/edi-x12", "a=1"),
        ("application/octet-stream", "YT0x"),
        ("application/vnd.shop+avro", "YT0x"),
    ],
)
def test_text_stays_text_unless_its_type_names_bytes(tenant, content_type, data):
    assert received(tenant, {"content-type": content_type}, b"a=1")["data"] == data


@pytest.mark.parametrize("content_type", ["application/vnd.shop", "image/png; charset=UTF-8"])
def test_bytes_that_are_no_text_come_in_base64(tenant, content_type):
    assert received(tenant, {"content-type": content_type}, b"\x89PNG\xff")["data"] == "iVBOR/8="


@pytest.mark.parametrize(
    ("written", "value"),
    [
        (b'"two words"', "two words"),
        (rb'"a \"b\" \\ %c3%a9"', 'a "b" \\ é'),
        (b'"a" and "b"', '"a" and "b"'),
        (b"%2541 100%", "%41 100%"),
        ("Köln".encode(), "Köln"),
        ("Köln".encode("latin-1"), "Köln"),
    ],
)
def test_a_header_value(tenant, written, value):
    assert received(tenant, {"ce-subject": written})["attributes"]["subject"] == value


def test_quoted_attributes_name_the_same_event(tenant):
    quoted = {"ce-specversion": '"1.0"', "ce-id": '"41"', "ce-source": '"shop"', "ce-type": '"a"'}
    assert received(tenant, quoted)["id"] == tenant.publish("a", id="41", source="shop")


def test_escapes_that_are_not_utf_8_are_refused(tenant):
    [fault] = expect(post(tenant, {"ce-id": "%C0%A0"}), 422)["errors"]
    assert fault["path"] == "ce-id" and "UTF-8" in fault["message"]


def test_the_handshake_needs_no_key_and_grants_none(tenant):
    with httpx2.Client(base_url=tenant.base_url, trust_env=False) as stranger:
        answer = stranger.options("/events", headers=HANDSHAKE)
        assert (answer.status_code, "POST" in answer.headers["Allow"]) == (200, True)
        assert answer.headers["WebHook-Allowed-Origin"] == answer.headers["WebHook-Allowed-Rate"] == "*"
        assert "WebHook-Allowed-Origin" not in stranger.options("/events").headers
        assert post(stranger, HANDSHAKE).status_code == 401


def test_a_web_trigger_answers_the_handshake_and_starts_nothing(tenant):
    tenant.save("in", trigger={"type": "web", "path": "in"})
    tenant.save("page", trigger={"type": "web", "path": "page", "methods": ["GET"]})
    answer = tenant.web("in", "OPTIONS", headers=HANDSHAKE)
    assert (answer.status_code, answer.headers["WebHook-Allowed-Origin"], answer.headers["Allow"]) == (200, "*", "POST")
    assert tenant.web("in", "OPTIONS").status_code == 405
    assert tenant.web("page", "OPTIONS", headers=HANDSHAKE).status_code == 405
    assert tenant.web("none", "OPTIONS", headers=HANDSHAKE).status_code == 404
    assert tenant.items("/events") == []
