"""A number keeps its digits on every way through Hookline."""

import json

import pytest

from tests.support.actions import call, loop, on_event, on_web, render, respond, trigger
from tests.support.client import action, expect
from tests.support.recorder import Answer
from tests.support.waiting import eventually

LONG, NEXT = "1.123456789012345678", "1.123456789012345679"
DATA = f'{{"n":{LONG},"price":19.90}}'
JSON = {"Content-Type": "application/json"}
ALL_DATA = "{{ event.getData() }}"


def send(tenant, method, path, body, **headers):
    response = tenant.request(method, path, content=body, headers=JSON | headers)
    assert response.is_success, response.text
    return response


def test_from_a_web_request_to_a_call_and_back(tenant, remote):
    url = remote.on("/", Answer(200, f"[{NEXT}]".encode(), JSON))
    post = call("post", url, json=ALL_DATA, query={"n": "{{ event.getData().n }}", "small": "{{ 1 / 10 ** 7 }}"})
    reply = respond(json="{{ runData.get('post').responseData }}")
    tenant.save("main", post, reply, trigger=on_web("in"), synchronous=True)
    assert tenant.web("in", content=DATA, headers=JSON).text == f"[{NEXT}]"
    assert (remote.requests[0].body.decode(), remote.requests[0].query) == (DATA, f"n={LONG}&small=0.0000001")
    [batch] = tenant.items("/batches")
    assert f"[{NEXT}]" in tenant.get(f"/batches/{batch['id']}").text
    assert DATA in tenant.get(f"/batches/{batch['id']}/log").text


def test_from_an_event_through_a_loop_and_another_job(tenant, remote):
    tenant.save("forward", call("post", remote.on("/", Answer(200)), json=ALL_DATA))
    each = loop("each", render("a"), collect="loopElement")
    onward = trigger("on", "forward", data="{{ runData.get('each').results }}")
    tenant.save("main", each, onward, trigger=on_event("paid"))
    event = f'{{"specversion":"1.0","id":"1","source":"s","type":"paid","data":[{DATA},"Köln"]}}'
    [event_id] = send(tenant, "POST", "/events", event, **{"Content-Type": "application/cloudevents+json"}).json()[
        "event_ids"
    ]
    [batch] = tenant.batches_of(event_id)
    assert DATA in eventually(lambda: remote.requests)[0].body.decode()
    assert DATA in tenant.get(f"/events/{event_id}").text
    assert DATA in tenant.get(f"/batches/{batch['id']}/elements").text


@pytest.mark.parametrize("secret", ["false", "true"])
def test_in_site_data_and_in_a_job(tenant, remote, secret):
    send(tenant, "PUT", "/site-data/rate", f'{{"value":{LONG},"secret":{secret}}}')
    assert (LONG in tenant.get("/site-data/rate").text) is (secret == "false")
    post = call("post", remote.on("/", Answer(200)), json=["NEXT", "{{ siteData.get('rate') }}"])
    job = json.dumps({"trigger": {"type": "job"}, "actions": [post]}).replace('"NEXT"', NEXT)
    send(tenant, "PUT", "/hooks/main", job)
    assert send(tenant, "PUT", "/hooks/main", tenant.get("/hooks/main").text).json()["version"] == 1
    assert tenant.ended(tenant.start("main"))["status"] == "success"
    assert remote.requests[0].body.decode() == f"[{NEXT},{LONG}]"
    assert send(tenant, "PUT", "/hooks/main", job.replace(NEXT, LONG)).json()["version"] == 2


def test_records_tell_numbers_apart_by_their_last_digit(tenant):
    entity = f'{{"schema":{{"properties":{{"n":{{"type":"number","maximum":{NEXT}}}}}}},"unique":["n"]}}'
    assert NEXT in send(tenant, "PUT", "/entities/rate", entity).text
    created = [
        send(tenant, "POST", "/records/rate", f'{{"id":"{n}","data":{{"n":{n}}}}}', **{"Idempotency-Key": n})
        for n in (NEXT, LONG, LONG)
    ]
    assert created[1].text == created[2].text
    assert tenant.post("/records/rate", content=f'{{"data":{{"n":{NEXT}1}}}}', headers=JSON).status_code == 422
    find = {"name": "find", "type": "retrieve_records", "entity": "rate"}
    batch = tenant.run(find | {"order": "n"}, find | {"name": "one", "criteria": f'{{"n":{LONG}}}'})
    assert [record["id"] for record in action(batch, "find")["result"]["records"]] == [LONG, NEXT]
    assert action(batch, "one")["result"]["record"]["id"] == LONG
    assert send(tenant, "PATCH", f"/records/rate/{LONG}", f'{{"data":{{"n":{LONG}1}}}}').json()["version"] == 2
    assert f'"n":{LONG}1' in tenant.get(f"/records/rate/{LONG}").text


@pytest.mark.parametrize(
    ("media", "content"),
    [
        ("text/csv", f"n;price\r\n+{LONG.replace('.', ',')};19,90\r\n"),
        ("application/x-ndjson", DATA),
        ("application/json", f"[{DATA}]"),
    ],
)
def test_through_an_import(tenant, media, content):
    send(tenant, "PUT", "/entities/rate", '{"schema":{"properties":{"n":{"type":"number"},"price":{"enum":[19.90]}}}}')
    report = tenant.post("/records/rate/import", content=content, headers={"Content-Type": media})
    assert expect(report, 200)["failed"] == []
    assert DATA in tenant.get("/records/rate").text
