"""No input gives a 500, and what is accepted comes back as it went in."""

import copy
import gzip
import json

import pytest

from tests.support.actions import call, loop, on_event, on_web, render, respond, stop, trigger, when
from tests.support.client import action, cloud_event, expect

ODD_TEXT = "a\x00\ud800é😀"
ODD_VALUES = [None, True, -1, 10**30, "", ODD_TEXT, [], [{}], {ODD_TEXT: 1}]
MIB = 1 << 20


def problem(response, status):
    body = expect(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert body["status"] == status and body["detail"]
    return body


def spoiled(document):
    """Copies of it, each with one value replaced by an odd one."""
    for key in document if isinstance(document, dict) else range(len(document)):
        inner = spoiled(document[key]) if isinstance(document[key], dict | list) else ()
        for value in (*ODD_VALUES, *inner):
            changed = copy.copy(document)
            changed[key] = value
            yield changed


@pytest.mark.parametrize(
    "body", [b"{", b"\xff\xfe{", b'{"value": NaN}', b'{"value": 1e999}', b"{} {}"], ids=lambda body: repr(body)
)
def test_a_body_that_does_not_parse_is_400(tenant, body):
    assert problem(tenant.put("/site-data/key", content=body), 400)["type"] == "urn:hookline:malformed"


def test_bodies_past_a_limit_are_refused_with_its_name(tenant):
    bomb = gzip.compress(b" " * 17 * MIB, 1)
    too_large = tenant.put("/site-data/key", content=bomb, headers={"Content-Encoding": "gzip"})
    assert "HOOKLINE_MAX_BODY_BYTES" in problem(too_large, 413)["detail"]
    too_many = tenant.post("/events", json=[cloud_event("a")] * 1001)
    assert "HOOKLINE_MAX_EVENTS_PER_REQUEST" in problem(too_many, 413)["detail"]
    too_deep = tenant.put("/site-data/key", content=b"[" * 100_000)
    assert too_deep.is_client_error and "HOOKLINE_MAX_NESTING" in too_deep.json()["detail"]


def test_unknown_routes_and_methods_are_problems(tenant):
    assert problem(tenant.get("/nothing"), 404)["type"] == "urn:hookline:not-found"
    assert problem(tenant.post("/hooks"), 405)["type"] == "urn:hookline:method-not-allowed"


def test_a_bad_query_names_its_parameter(tenant):
    batch = tenant.run(render("a"))["id"]
    for path, name, values in [
        ("/batches", "limit", ["0", "1001", "x"]),
        ("/batches", "status", ["done"]),
        ("/batches", "trigger", ["cron"]),
        ("/batches", "since", ["yesterday", "0000-01-01T00:00:00Z"]),
        ("/batches", "job", ["\x00"]),
        ("/batches", "cursor", ["\x00"]),
        ("/keys", "cursor", ["\x00"]),
        ("/hooks/main/versions", "cursor", ["-1", "9" * 30]),
        (f"/batches/{batch}", "wait", ["-1", "nan"]),
        (f"/batches/{batch}", "at", ["0"]),
        (f"/batches/{batch}/log", "element", ["\x00", "a\n"]),
        (f"/batches/{batch}/elements", "cursor", ["x", "a/" + "9" * 30]),
    ]:
        for value in values:
            assert problem(tenant.get(path, params={name: value}), 422)["errors"][0]["path"] == name
    assert tenant.read(f"/batches/{batch}", wait="inf")["status"] == "success"
    assert tenant.items("/batches", since="0001-01-01T00:00:00+23:00", until="9999-12-31T23:59:59-23:00")


@pytest.mark.parametrize("name", ["%00", "%ED%A0%80", "%FF%0A", "x" * 3000, "f" * 28], ids=lambda name: name[:9])
def test_odd_names_are_not_found(tenant, operator, name):
    for path in ("hooks/{}", "hooks/{}/versions", "site-data/{}", "templates/{}", "keys/{}", "events/{}"):
        problem(tenant.get(path.format(name)), 404)
    for path in ("batches/{}?wait=1", "batches/{}/log", "batches/{}/elements"):
        problem(tenant.get(path.format(name)), 404)
    for path in ("hooks/{}/run", "batches/{}/retry", "batches/{}/cancel"):
        problem(tenant.post(path.format(name), headers={"Idempotency-Key": "k"}), 404)
    for path in ("hooks/{}", "site-data/{}", "templates/{}", "keys/{}"):
        problem(tenant.delete(path.format(name)), 404)
    for path in (f"web/{name}/x", f"web/{tenant.name}/{name}", f"web%2F{name}%2Fx"):
        problem(tenant.post(f"{tenant.url}/{path}"), 404)
    problem(operator.get(f"tenants/{name}"), 404)


def test_any_value_in_a_job_is_saved_or_refused(tenant):
    signed = {"type": "hmac", "secret": "s", "header": "h", "prefix": "p"}
    request = call("a", "u", method="GET", headers={"h": "v"}, query={"q": 1}, accept_status="200", timeout=10)
    settings = [
        {"title": "t", "order": 1, "conditions": [{"criteria": {"a": {"in": [1]}}}, {"expression": "1"}]},
        {"trigger": on_web("a/{b}", signed, methods=["GET"], dedupe="d")},
        {"trigger": {"type": "record", "entity": "e", "fields": ["f"]}},
        {"actions": [request, trigger("b", "j", data={})]},
        {"actions": [loop("a", source={"action": "b", "path": "p"}, collect="1"), when("b", "1")]},
    ]
    for setting in settings:
        for changed in spoiled(setting):
            response = tenant.put("/hooks/odd", json={"trigger": on_event("a"), "actions": []} | changed)
            assert response.status_code in (200, 201, 422), (changed, response.text)
    assert tenant.items("/hooks")


def test_any_value_in_a_request_is_taken_or_refused(tenant, operator):
    record = cloud_event("hookline.record.updated", {"entity": "e", "id": 1, "data": {}, "previous": {}})
    encoded = cloud_event("a", data_base64="e30=", datacontenttype="application/json", traceparent="")
    limits = {"max_running": 1, "from_domains": ["a"]}
    for client, method, path, document in [
        (tenant, "POST", "/events", record),
        (tenant, "POST", "/events", encoded),
        (tenant, "POST", "/keys", {"name": "n", "scope": "web"}),
        (tenant, "PUT", "/site-data/key", {"value": 1, "secret": True}),
        (operator, "PATCH", f"/tenants/{tenant.name}", {"name": tenant.name, "contact": "c", "limits": limits}),
    ]:
        for changed in spoiled(document):
            response = client.request(method, path, json=changed)
            assert response.status_code in (200, 201, 202, 422), (changed, response.text)
    assert tenant.run(render("a"))["status"] == "success"


def test_payloads_come_back_as_they_went_in(tenant, remote):
    data = {"z": 10**40, "a": ODD_TEXT, ODD_TEXT: [0.1, None]}
    tenant.save(
        "echo",
        call("send", remote.url("/"), method="POST", json="{{ event.getData() }}"),
        loop("each", render("item", "{{ loopElement.a }}"), collect="loopElement"),
        stop(status="error", message="{{ event.getData().a }}"),
        trigger=on_event("odd*"),
    )
    event = tenant.publish(f"odd{ODD_TEXT}", data, source=ODD_TEXT)
    [batch] = tenant.batches_of(event)
    [element] = tenant.elements(batch["id"])
    copies = tenant.dispatched(event)["data"], remote.requests[0].json(), element["element"]
    for found in (*copies, action(batch, "each")["result"]["results"][0]):
        assert json.dumps(found) == json.dumps(data)
    assert ODD_TEXT in tenant.items("/batches")[0]["error"]["message"]


def test_odd_text_in_a_reply_never_breaks_the_gateway(tenant):
    reply = respond(headers={"X-Echo": "{{ event.getData().header }}"}, body="{{ event.getData().body }}")
    tenant.save("echo", reply, trigger=on_web("echo"), synchronous=True)
    assert tenant.web("echo", json={"header": "é😀", "body": ODD_TEXT}).headers["x-echo"] == "é😀"
    for header in ("a\x00b", "a\ud800b", "a\r\nSet-Cookie: b", "a\x7fb"):
        response = tenant.web("echo", json={"header": header})
        assert problem(response, 500)["type"] == "urn:hookline:job-failed"
        assert "X-Echo" in tenant.ended(response.headers["hookline-batch"])["error"]["message"]


def test_values_larger_than_a_message_travel_whole(tenant, remote):
    text = "0123456789" * 200_000
    tenant.save("child", call("send", remote.url("/"), method="POST", body="{{ event.getData().text }}"))
    hand_over = trigger("hand", "child", data={"text": "{{ runData.get('copy').content }}"})
    each = loop("each", render("copy", "{{ loopElement }}"), hand_over, collect="loopElement")
    tenant.save("large", each, trigger=on_event("large"))
    event = tenant.publish("large", [text])
    [batch] = tenant.batches_of(event)
    assert action(batch, "each")["result"]["results"] == tenant.dispatched(event)["data"] == [text]
    assert tenant.elements(batch["id"])[0]["element"] == text
    assert remote.wait_for("/")[0].body == text.encode()
