"""Calls through a connection: outages, limits, logins, and what the API shows of them."""

import base64
from urllib.parse import parse_qs

import pytest
from standardwebhooks import Webhook

from tests.integration.gateway.api.test_dry_runs import backtest, changed, publish_all, summaries
from tests.support.actions import call, loop, on_event, on_web, render
from tests.support.client import action, expect
from tests.support.recorder import Answer
from tests.support.waiting import eventually

SECRET = "whsec_" + base64.b64encode(b"k" * 24).decode()


def connect(tenant, remote, path="", **settings):
    response = tenant.put("/connections/crm", json={"url": remote.url(path), **settings})
    assert response.is_success, response.text
    return response.json()


def push(name="push", url="/in", **settings):
    return call(name, url, **{"connection": "crm", "method": "POST", **settings})


def state(tenant):
    return tenant.read("/connections/crm")["state"]


def bring_down(tenant, remote, **settings):
    """Five batches, which wait."""
    remote.on("/in", Answer(503, b"back soon"))
    tenant.save("main", push(json="{{ event.getData() }}"), **settings)
    batches = [tenant.start("main", n) for n in range(5)]
    eventually(lambda: (now := state(tenant))["status"] == "down" and now["waiting"] == 5)
    return batches


def test_an_outage_fails_nothing_is_shown_and_does_not_grow_the_log(tenant, remote):
    connect(tenant, remote)
    tenant.save(
        "watch",
        render("say", "{{ event.getType() }} {{ event.getData().connection }}"),
        trigger=on_event("hookline.connection.*"),
    )
    first, *others = bring_down(tenant, remote)
    assert "back soon" in state(tenant)["last_error"]
    waiting = tenant.read(f"/batches/{first}")
    assert waiting["status"] == "running" and waiting["reason"].startswith("push waits for the connection crm")
    remote.wait_for("/in", len(remote.requests) + 1)
    assert {each["batch"] for each in tenant.read("/connections/crm/waiting")["items"]} <= {first, *others}
    assert max(len(tenant.log(batch)) for batch in (first, *others)) <= 5  # one may wait before its first attempt

    expect(tenant.post(f"/batches/{others.pop()}/cancel"), 202)
    eventually(lambda: state(tenant)["waiting"] == 4)
    connect(tenant, remote, "/new")
    ended = [tenant.ended(batch) for batch in (first, *others)]
    assert {each["status"] for each in ended} == {"success"} and len(remote.received("/new/in")) == 4
    for batch, number in zip(ended, range(4), strict=True):
        sent = [each for each in remote.requests if each.json() == number]
        assert action(batch, "push")["attempts"] == len(sent)
        assert len({each.headers["Idempotency-Key"] for each in sent}) == 1
    assert (state(tenant)["status"], state(tenant)["waiting"]) == ("up", 0)
    watchers = eventually(lambda: len(found := tenant.items("/batches", job="watch")) == 2 and found)
    said = {action(tenant.ended(each["id"]), "say")["result"]["content"] for each in watchers}
    assert said == {"hookline.connection.down crm", "hookline.connection.up crm"}


def test_waiting_calls_end_with_a_shorter_hold_or_with_their_connection(tenant, remote):
    connect(tenant, remote)
    batches = bring_down(tenant, remote)
    tenant.save("sync", push(), trigger=on_web("sync"), synchronous=True)
    assert tenant.web("sync").status_code == 500
    assert "is down" in tenant.items("/batches", job="sync")[0]["error"]["message"]
    connect(tenant, remote, hold_seconds=1)
    for error in (tenant.ended(batch)["error"] for batch in batches):
        assert error["code"] == "unavailable" and "hold_seconds (1 s)" in error["message"] and "503" in error["message"]
    connect(tenant, remote)
    late = tenant.start("main", 0)
    eventually(lambda: state(tenant)["waiting"] == 1)
    expect(tenant.delete("/connections/crm"), 204)
    assert tenant.ended(late)["error"]["message"] == "there is no connection 'crm'"
    assert connect(tenant, remote)["state"]["status"] == "up"


def test_retry_after_holds_back_every_call_and_uses_no_retry(tenant, remote):
    connect(tenant, remote)
    remote.on("/in", Answer(429, headers={"Retry-After": "3000"}), Answer(500), Answer())
    tenant.save("main", push(retries=1))
    tenant.save("each", loop("each", push(url="/other")))
    first = tenant.start("main")
    eventually(lambda: state(tenant)["next_attempt_at"])
    connect(tenant, remote, max_in_flight=9)  # a save lets the calls go
    assert tenant.ended(first)["status"] == "success" and len(remote.requests) == 3

    remote.on("/in", Answer(429, headers={"Retry-After": "3000"}))
    tenant.start("main")
    eventually(lambda: state(tenant)["next_attempt_at"])
    looping = tenant.start("each", [1, 2])
    eventually(lambda: state(tenant)["waiting"] == 3)
    assert tenant.read(f"/batches/{looping}")["reason"] == "its elements wait for the connection crm"
    expect(tenant.post(f"/batches/{looping}/cancel"), 202)
    eventually(lambda: state(tenant)["waiting"] == 1)
    assert remote.received("/other") == []


def test_accept_status_wins_and_a_broken_post_is_repeated_only_if_that_is_safe(tenant, remote):
    def break_off(_):
        raise ConnectionError

    connect(tenant, remote)
    remote.on("/in", Answer(503))
    assert tenant.run(push(accept_status="503"))["status"] == "success"
    remote.on("/in", break_off, Answer())
    assert tenant.run(push())["error"]["code"] == "connection"
    remote.on("/in", Answer(303, headers={"Location": remote.on("/receipt", Answer(503))}))
    assert tenant.run(push())["error"]["code"] == "http_status" and len(remote.received("/receipt")) == 1
    connect(tenant, remote, idempotent=True)
    remote.on("/in", break_off, Answer())
    assert tenant.run(push())["status"] == "success"


def test_a_synchronous_job_waits_for_the_rate_only_within_its_time(tenant, remote):
    connect(tenant, remote, rate={"limit": 2, "per_seconds": 3_600})
    tenant.save("sync", push(), trigger=on_web("sync"), synchronous=True)
    assert [tenant.web("sync").status_code for _ in range(3)] == [200, 200, 500]
    assert "within the synchronous job's time" in tenant.items("/batches", status="error")[0]["error"]["message"]


def test_the_timeout_of_a_loop_or_a_poll_ends_a_wait(tenant, remote):
    connect(tenant, remote, rate={"limit": 1, "per_seconds": 3_600})
    assert tenant.run(push())["status"] == "success"
    assert tenant.run(push(poll={"until": "true", "timeout": 1}))["error"]["code"] == "timeout"
    batch = tenant.run(loop("each", push(), timeout=2), data=[1])
    eventually(lambda: tenant.elements(batch["id"])[0]["status"] in ("error", "skipped"))
    assert (batch["status"], state(tenant)["waiting"], len(remote.requests)) == ("error", 0, 1)


def test_later_pages_get_the_connections_query_and_a_change_to_it(tenant, remote):
    def change_and_link(_):
        connect(tenant, remote, "?key=new")
        return Answer(body=[1], headers={"Link": "<?page=2>; rel=next"})

    connect(tenant, remote, "?key=old", headers={"Content-Type": "application/json"})
    remote.on("/in", change_and_link, Answer(body=[2]))
    request = {"connection": "crm", "method": "POST", "url": "/in", "form": {"a": 1}}
    assert tenant.run(loop("each", render("say"), source={"request": request}))["status"] == "success"
    assert [each.query for each in remote.requests] == ["key=old", "page=2&key=new"]
    assert remote.requests[0].headers["Content-Type"] == "application/x-www-form-urlencoded"


def test_one_tenants_connection_is_not_anothers(tenant, other_tenant, remote):
    connect(tenant, remote)
    bring_down(tenant, remote)
    connect(other_tenant, remote, "/theirs")
    assert other_tenant.run(push())["status"] == "success" and state(tenant)["status"] == "down"


def test_pages_wait_in_the_middle_and_stay_under_the_url(tenant, remote):
    connect(tenant, remote, "/v2?key=k", rate={"limit": 50, "per_seconds": 1})
    page = [Answer(body={"rows": [n], "after": n < 3 and f"c{n}"}) for n in (1, 2, 3)]
    remote.on("/v2", page[0], Answer(503), page[1], page[2])
    request = {"connection": "crm", "method": "POST", "json": {"query": "q", "variables": {"first": 1}}}
    source = {
        "request": request,
        "path": "rows",
        "next_json": "responseData.after and {'variables': {'after': responseData.after}}",
    }
    batch = tenant.run(loop("each", render("say"), source=source, collect="loopElement"))
    assert action(batch, "each")["result"]["results"] == [1, 2, 3]
    assert [each.json()["variables"].get("after") for each in remote.requests] == [None, "c1", "c1", "c2"]
    assert {(each.query, each.json()["variables"]["first"]) for each in remote.requests} == {("key=k", 1)}

    remote.on("/v2/linked", Answer(body=[1], headers={"Link": "</admin>; rel=next"}))
    remote.on("/v2/moved", Answer(307, headers={"Location": "/admin"}))
    for leaving in (
        push(url="/moved"),
        loop("each", render("say"), source={"request": {"connection": "crm", "url": "/linked"}}),
    ):
        assert "leaves the path of the connection's url" in tenant.run(leaving)["error"]["message"]
    assert remote.received("/admin") == []


def test_headers_are_merged_and_secrets_are_masked(tenant, remote):
    tenant.set("key", "a-very-secret-key", secret=True)
    saved = connect(tenant, remote, headers={"X-Key": "{{ siteData.get('key') }}", "X-Kind": "{{ event.getType() }}"})
    assert [each["path"] for each in saved["warnings"]] == ["headers.X-Kind"]
    assert expect(tenant.put("/connections/crm", json=tenant.read("/connections/crm")), 200)["version"] == 1
    connect(tenant, remote, headers={"X-Key": "{{ siteData.get('key') }}", "X-Kind": "usual"})
    remote.on("/in", Answer(503, b"not a-very-secret-key"), Answer())
    batch = tenant.run(push(connection="{{ 'c' ~ 'rm' }}", headers={"x-kind": "own"}))
    assert [remote.requests[-1].headers.get_all(name) for name in ("X-Key", "X-Kind")] == [
        ["a-very-secret-key"],
        ["own"],
    ]
    assert "a-very-secret-key" not in str([tenant.log(batch["id"]), state(tenant)])


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ({"url": "https://elsewhere.example"}, "url"),
        ({"headers": {"host": "x"}}, "headers.host"),
        ({"auth": {"type": "basic", "username": "u"}}, "auth"),
        (
            {
                "connection": None,
                "auth": {
                    "type": "oauth2",
                    **dict.fromkeys(("token_url", "client_id", "client_secret", "refresh_token"), "x"),
                },
            },
            "auth.refresh_token",
        ),
    ],
)
def test_a_request_that_would_misuse_credentials_is_not_saved(tenant, settings, path):
    refusal = expect(tenant.put("/hooks/main", json={"trigger": {"type": "job"}, "actions": [push(**settings)]}), 422)
    assert [fault["path"] for fault in refusal["errors"]] == [f"actions.0.{path}"]


class Provider:
    """Revokes every token once a refresh token is used a second time."""

    def __init__(self):
        self.current, self.forms, self.is_revoked = 0, [], False

    def token(self, request):
        self.forms.append(form := {name: value for name, [value] in parse_qs(request.body.decode()).items()})
        self.is_revoked |= form["refresh_token"] != f"refresh-{self.current}"
        if self.is_revoked:
            return Answer(400, {"error": "invalid_grant"})
        self.current += 1
        return Answer(body={"access_token": f"access-{self.current}", "refresh_token": f"refresh-{self.current}"})

    def expire(self):
        self.expired = self.current

    expired = 0

    def resource(self, request):
        return Answer(401 if int(request.headers["Authorization"].rpartition("-")[2]) <= self.expired else 200)


def test_a_refresh_token_is_used_once_by_all_processes_and_outlives_a_save(tenant, remote):
    provider = Provider()
    remote.on("/in", provider.resource)
    auth = {"type": "oauth2", "token_url": remote.on("/token", provider.token), "client_id": "c", "client_secret": "s"}
    auth |= {"refresh_token": "refresh-0", "client_auth": "body", "params": {"audience": "https://crm"}}
    for number in range(3):
        connect(tenant, remote, auth=auth, description=str(number))
        batch = tenant.run(loop("each", push(), wait="none"), push("own"), data=list(range(8)))
        eventually(lambda batch=batch: [each["status"] for each in tenant.elements(batch["id"])] == ["success"] * 8)
        assert batch["status"] == "success"
        provider.expire()
    assert (provider.current, provider.is_revoked) == (3, False)
    asked = {"grant_type": "refresh_token", "client_id": "c", "client_secret": "s", "audience": "https://crm"}
    assert provider.forms[-1] == asked | {"refresh_token": "refresh-2"}
    assert "Authorization" not in remote.received("/token")[0].headers


def test_a_signed_webhook_passes_the_standards_own_library_with_each_secret(tenant, remote):
    older = "whsec_" + base64.b64encode(b"o" * 32).decode()
    for key, secret in {"hook-new": SECRET, "hook-old": [older, SECRET], "hook-bad": "not Base64!"}.items():
        tenant.set(key, secret, secret=True)
    expect(tenant.put("/files/a.json", content=b'{"in": "a file"}'), 201)
    auth = {"type": "standard_webhooks", "secret": ["hook-{{ event.getData() }}", "hook-old"]}
    sends = [
        call(name, remote.url("/in"), method="POST", auth=auth, **{name: body})
        for name, body in {"json": {"é": 1}, "file": "/a.json"}.items()
    ]
    assert tenant.run(*sends, data="new")["status"] == "success"
    for secret in (SECRET, older):
        assert [Webhook(secret).verify(each.body, dict(each.headers)) for each in remote.requests] == [
            {"é": 1},
            {"in": "a file"},
        ]
    assert "'hook-bad' must be Base64" in tenant.run(*sends, data="bad")["error"]["message"]


def test_a_backtest_goes_through_a_connection_and_meets_no_outage(tenant, remote):
    tenant.set("hook", SECRET, secret=True)
    connect(tenant, remote, auth={"type": "standard_webhooks", "secret": "hook"}, rate={"limit": 9, "per_seconds": 1})
    remote.on("/in", Answer(503), Answer(body={"ok": True}))
    job = tenant.save("main", push(json={"n": "{{ event.getData() }}"}), trigger=on_event("order"))
    publish_all(tenant, "order", [1, 2])
    assert summaries(backtest(tenant, job)) == {}
    assert list(summaries(backtest(tenant, changed(job, 0, json={"n": 0}))).values()) == [2]
    assert len(remote.requests) == 3
