"""Web requests as GitHub, Svix, Slack and upload libraries send them."""

import base64
import hmac
import json
import time
from urllib.parse import urlencode

import pytest

from tests.support.actions import on_web, render, respond
from tests.support.client import action, expect

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
SECRET = "k" * 24
KEY = SECRET.encode()


def receiver(tenant, scheme, secret=SECRET, **settings):
    tenant.set("s", secret, secret=True)
    trigger = on_web("in", {"type": scheme, "secret": "s"}, **settings)
    tenant.save("in", render("data", "{{ event.getData()|json_encode }}"), trigger=trigger)


def data_of(tenant, response):
    [batch] = tenant.batches_of(response.raise_for_status().headers["Hookline-Event"])
    return json.loads(action(batch, "data")["result"]["content"])


def from_github(tenant, body, headers=FORM):
    signature = "sha256=" + hmac.digest(KEY, body.encode(), "sha256").hex()
    return tenant.web("in", content=body, headers=headers | {"X-Hub-Signature-256": signature})


def from_slack(tenant, body, headers=FORM):
    now = str(int(time.time()))
    signature = "v0=" + hmac.digest(KEY, f"v0:{now}:{body}".encode(), "sha256").hex()
    signed = {"X-Slack-Request-Timestamp": now, "X-Slack-Signature": signature}
    return tenant.web("in", content=body, headers=headers | signed)


@pytest.mark.parametrize(("scheme", "send"), [("github", from_github), ("slack", from_slack)])
def test_json_in_a_forms_payload_is_the_data(tenant, scheme, send):
    receiver(tenant, scheme)
    payload = json.dumps({"ref": "main", "title": "é & 100% +"}, ensure_ascii=False)
    assert data_of(tenant, send(tenant, urlencode({"payload": payload}))) == json.loads(payload) | {"payload": payload}
    for fields in ({"payload": "words"}, {"payload": "[1]"}, {"text": "hi"}):
        assert data_of(tenant, send(tenant, urlencode(fields))) == fields
    as_json = send(tenant, json.dumps({"payload": payload}), {"Content-Type": "application/json"})
    assert data_of(tenant, as_json) == {"payload": payload}


def test_another_senders_payload_stays_text(tenant):
    tenant.save("in", respond(json="{{ event.getData() }}"), trigger=on_web("in"), synchronous=True)
    assert tenant.web("in", data={"payload": '{"a": 1}'}).json() == {"payload": '{"a": 1}'}


def test_svix_names_are_checked_and_deduplicated_by_the_signed_id(tenant):
    receiver(tenant, "standard_webhooks", "whsec_" + base64.b64encode(KEY).decode())

    def send(message, **others):
        now = str(int(time.time()))
        signature = "v1," + base64.b64encode(hmac.digest(KEY, f"{message}.{now}.x".encode(), "sha256")).decode()
        headers = {"svix-id": message, "svix-timestamp": now, "svix-signature": signature}
        return tenant.web("in", content="x", headers=headers | others)

    assert expect(send("a"), 202) == expect(send("a", **{"webhook-id": ""}), 202) != expect(send("b"), 202)
    assert "svix-signature" in expect(send("a", **{"svix-id": "b"}), 401)["detail"]
    expect(send("a", **{"webhook-id": "not signed"}), 401)


def test_a_secret_pasted_in_place_of_its_key_is_not_told_to_callers(tenant):
    tenant.save("in", render("a"), trigger=on_web("in", {"type": "github", "secret": "pasted-secret"}))
    assert "pasted-secret" not in expect(from_github(tenant, "a=1"), 401)["detail"]


def test_an_asynchronous_job_chooses_its_status(tenant):
    receiver(tenant, "slack", status=200)
    event, command = from_slack(tenant, "{}", {"Content-Type": "application/json"}), from_slack(tenant, "text=hi")
    assert expect(event, 200) == {"event_id": event.headers["Hookline-Event"]}
    assert (expect(command, 200), data_of(tenant, command)) == (None, {"text": "hi"})
    receiver(tenant, "github", status=204)
    assert expect(from_github(tenant, "a=1"), 204) is None


@pytest.mark.parametrize(("status", "synchronous"), [(500, False), (200, True)])
def test_a_status_that_would_mislead_is_refused(tenant, status, synchronous):
    job = {"trigger": on_web("in", status=status), "synchronous": synchronous, "actions": [render("a")]}
    assert [fault["path"] for fault in expect(tenant.put("/hooks/in", json=job), 422)["errors"]] == ["trigger.status"]


def test_an_uploads_extended_name_wins(tenant):
    tenant.save("in", respond(body="{{ event.getData().f.name }}"), trigger=on_web("in"), synchronous=True)
    names = {
        "filename=\"=?utf-8?B?w7w=?=\"; filename*=utf-8''%C3%BC.pdf": "ü.pdf",
        "FILENAME*=UTF-8'de'%C3%BC%20%3B.pdf; filename=\"x;y\"": "ü ;.pdf",
        "filename*=iso-8859-1''%80.pdf": "€.pdf",
        "filename*=\"utf-8''%C3%BC.pdf\"": "ü.pdf",
        "filename*0*=utf-8''%C3%BC; filename*1=.pdf": "ü.pdf",
        "filename=x; filename*=utf-8''..%2F..%2Fa.pdf": "a.pdf",
        "filename=plain; filename*=utf-8''%FF": "plain",
        "filename=plain; filename*=": "plain",
        "filename=plain; filename*=a; filename*0=b": "plain",
        'filename="ü*.pdf"': "ü*.pdf",
    }
    for written, name in names.items():
        body = f"--b\r\nContent-Disposition: form-data; name=f; {written}\r\n\r\nx\r\n--b--\r\n"
        reply = tenant.web("in", content=body, headers={"Content-Type": "multipart/form-data; boundary=b"})
        assert reply.text.split("/", 3)[3] == name, written
