"""Jobs that a web request starts."""

import base64
import gzip
import hmac

import pytest

from tests.support.actions import fail, loop, on_web, render, respond, when
from tests.support.client import action, expect

BODY = b'{"n": 1}'


def digest(secret):
    return hmac.digest(secret.encode(), BODY, "sha256")


def serve(tenant, *actions, path="in", **settings):
    tenant.save("main", *actions, trigger=on_web(path), synchronous=True, **settings)


def test_an_asynchronous_job_sees_the_request_without_its_credentials(tenant):
    tenant.save(
        "main", render("a", "{{ event.getRequest() }}|{{ event.getActor() }}"), trigger=on_web("o/{id}", "api_key")
    )
    sent = tenant.web("o/a%2Fb?q=1&q=2", content=BODY, headers={"Cookie": "session=crumbs", "X-Tag": "kept"})
    [batch] = tenant.batches_of(expect(sent, 202)["event_id"])
    seen = action(batch, "a")["result"]["content"].replace(" ", "")
    assert all(part in seen for part in ('"id":"a/b"', '"q":["1","2"]', "kept", "|admin"))
    stored = str(tenant.log(batch["id"]))
    assert tenant.key not in stored and "crumbs" not in stored


@pytest.mark.parametrize(
    ("auth", "sign"),
    [
        ({"type": "github"}, lambda mac: {"X-Hub-Signature-256": f"sha256={mac.hex()}"}),
        ({"type": "hmac"}, lambda mac: {"X-Signature": mac.hex()}),
        (
            {"type": "hmac", "header": "Mac", "prefix": "v1,", "encoding": "base64"},
            lambda mac: {"Mac": b"v1," + base64.b64encode(mac)},
        ),
    ],
)
def test_signatures_through_a_rotation(tenant, auth, sign):
    def accepted():
        replies = {key: tenant.web("in", content=BODY, headers=sign(digest(key))) for key in ("", "old", "new")}
        assert {reply.status_code for reply in replies.values()} <= {200, 401}
        return [key for key, reply in replies.items() if reply.is_success]

    tenant.save("main", trigger=on_web("in", auth | {"secret": "key"}), synchronous=True)
    assert accepted() == []
    for value, expected in [("old", ["old"]), (["new", "old"], ["old", "new"]), ("", []), (["\ud800", "new"], ["new"])]:
        tenant.set("key", value, secret=True)
        assert accepted() == expected
    assert expect(tenant.web("in", content=BODY), 401)["type"] == "urn:hookline:bad-signature"
    expect(tenant.web("in", content=BODY + b" ", headers=sign(digest("new"))), 401)
    expect(tenant.web("in", content=BODY, headers=dict.fromkeys(sign(b""), b"\xff")), 401)
    batches = tenant.items("/batches")
    assert len(batches) == 4
    assert not {name.lower() for name in sign(b"")} & set(
        tenant.log(batches[0]["id"])[0]["data"]["event"]["request"]["headers"]
    )


def test_dedupe_lets_one_request_through_for_each_key(tenant):
    tenant.save("main", trigger=on_web("in", dedupe="{{ event.getData().key }}"))
    events = [expect(tenant.web("in", json={"key": key}), 202)["event_id"] for key in ("a", "a", "b", "", "")]
    assert events[0] == events[1] and len(set(events)) == 4
    assert all(len(tenant.batches_of(event)) == 1 for event in events)
    assert len(tenant.items("/batches")) == 4


@pytest.mark.parametrize(
    ("key", "cause"), [("id|int", "|int gave 0"), ("id|date", "is not a date"), ("id|int(0)", None)]
)
def test_a_dedupe_key_that_is_probably_wrong_warns_the_batch(tenant, key, cause):
    tenant.save("main", trigger=on_web("in", dedupe=f"{{{{ event.getData().{key} }}}}"))
    [batch] = tenant.batches_of(expect(tenant.web("in", json={"id": "A-7"}), 202)["event_id"])
    if cause is None:
        assert batch["warnings"] == []
    else:
        [warning] = batch["warnings"]
        assert warning["action"] == "trigger" and "trigger.dedupe" in warning["message"] and cause in warning["message"]


def test_bodies_become_data(tenant):
    serve(tenant, respond(json={"data": "{{ event.getData() }}"}))
    for content_type, body, data in [
        ("application/json", b"\xef\xbb\xbf[1]", [1]),
        ("application/problem+json; charset=utf-16", '"é"'.encode("utf-16"), "é"),
        ("application/json", b"", None),
        ("application/x-www-form-urlencoded", b"a=1&a=2&b=%C3%A9+x", {"a": ["1", "2"], "b": "é x"}),
        ("text/xml", b'<?xml version="1.0" encoding="latin1"?><a n="1">\xe9</a>', {"a": {"@n": "1", "#text": "é"}}),
        ("text/csv; charset=windows-1252", b"\x80;1", "€;1"),
    ]:
        headers = {"Content-Type": content_type, "Content-Encoding": "gzip"}
        assert expect(tenant.web("in", content=gzip.compress(body), headers=headers), 200) == {"data": data}


def test_a_body_that_is_not_what_its_type_says_starts_nothing(tenant):
    serve(tenant)
    for headers in [
        {"Content-Type": "application/json"},
        {"Content-Type": "application/xml"},
        {"Content-Encoding": "gzip"},
    ]:
        expect(tenant.web("in", content=b"{<", headers=headers), 400)
    for media in ("text/plain", "text/plain; charset=unheard-of", "text/plain; charset=hex"):
        expect(tenant.web("in", content=b"caf\xe9", headers={"Content-Type": media}), 400)
    assert tenant.items("/batches") == []


def test_routing(tenant):
    tenant.save("any", respond(body="any"), trigger=on_web("o/{id}", methods=["GET", "put"]), synchronous=True)
    tenant.save("new", respond(body="new"), trigger=on_web("o/new", methods=["GET"]), synchronous=True)
    tenant.save("off", trigger=on_web("off"), active=False)
    assert [tenant.web(path, "GET").text for path in ("o/1", "o/new", "o/new/")] == ["any", "new", "new"]
    wrong = tenant.web("o/1")
    assert (wrong.status_code, wrong.headers["allow"]) == (405, "GET, PUT")
    assert [tenant.web(path).status_code for path in ("off", "o", "o/1/2")] == [404] * 3


def test_the_last_successful_reply_is_sent_whatever_follows(tenant):
    headers = {"Content-Type": "text/html", "Content-Security-Policy": "none", "Content-Length": "1"}
    last = respond("last", status="{{ 200 + 1 }}", headers=headers, body="<p>{{ event.getData() }}")
    serve(tenant, respond("first"), last, respond("bad", status="{{ 600 }}"))
    reply = tenant.web("in", json="<b>")
    assert (reply.status_code, reply.text, reply.headers["content-security-policy"]) == (
        201,
        "<p>&lt;b&gt;",
        "sandbox allow-forms",
    )
    assert tenant.ended(reply.headers["hookline-batch"])["error"]["action"] == "bad"


def test_a_reply_can_stop_the_batch_or_come_from_on_error(tenant):
    sorry = respond("sorry", status=502, json={"at": "{{ error.action }}"})
    serve(
        tenant, when("early", "event.getData()", respond(status=204, stop=True), fail("a")), fail("b"), on_error=[sorry]
    )
    early = tenant.web("in", json=True)
    assert (early.status_code, tenant.ended(early.headers["hookline-batch"])["status"]) == (204, "success")
    assert expect(tenant.web("in", json=False), 502) == {"at": "b"}


def test_replies_of_a_job_without_http_response(tenant):
    serve(tenant, when("check", "event.getData() == 2", fail("inner")), conditions=[{"expression": "event.getData()"}])
    unmet, done, failed = (tenant.web("in", json=number) for number in range(3))
    expect(unmet, 204)
    assert expect(done, 200) == {"batch": done.headers["hookline-batch"], "status": "success"}
    assert "inner" not in str(expect(failed, 500))


def test_a_loop_runs_inside_the_request(tenant):
    each = loop("each", render("a", "{{ loopElement * 2 }}"), collect="runData.get('a').content")
    serve(tenant, each, respond(json="{{ runData.get('each').results }}"))
    assert expect(tenant.web("in", json=[1, 2, 3]), 200) == ["2", "4", "6"]
