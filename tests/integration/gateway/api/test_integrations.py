import base64
import hmac
import json
import time
from itertools import count
from urllib.parse import parse_qs

import pytest

from tests.support.actions import call, loop, on_web, render
from tests.support.client import action, expect
from tests.support.recorder import Answer, Recorder

BUSY = Answer(503, b"try later", {"Retry-After": "0"})
KEY = b"0123456789abcdef01234567"


def oauth2(remote, *answers, lifetime_s=3600, **settings):
    numbers = count(1)

    def issue(_):
        return Answer(body={"access_token": f"token-{next(numbers)}", "expires_in": lifetime_s})

    url = remote.on("/token", *answers, issue)
    return {"type": "oauth2", "token_url": url, "client_id": "a b", "client_secret": "hush:hush"} | settings


def echo(request):
    return Answer(body={"got": request.headers["Authorization"]})


def everything_shown(tenant, batch):
    return json.dumps([batch, tenant.log(batch["id"]), tenant.elements(batch["id"])])


def test_basic_auth_is_sent_and_never_shown(tenant, remote):
    auth = {"type": "basic", "username": "zoë", "password": "open: sesame "}
    batch = tenant.run(call("a", remote.on("/", echo), auth=auth))
    pair = base64.b64encode("zoë:open: sesame ".encode()).decode()
    assert remote.requests[0].headers["Authorization"] == f"Basic {pair}"
    assert action(batch, "a")["request"]["headers"]["Authorization"] == "***"
    assert pair not in everything_shown(tenant, batch)


@pytest.mark.parametrize(
    ("bad", "path"),
    [
        (call("a", "http://127.0.0.1", auth={"type": "oauth"}), "auth.type"),
        (call("a", "http://127.0.0.1", auth={"type": "basic"}), "auth.username"),
        (
            call("a", "http://127.0.0.1", auth={"type": "basic", "username": "u"}, headers={"authorization": "x"}),
            "auth",
        ),
        (loop("a", render("b"), source={"body": "", "next": "x"}), "source"),
        (
            loop("a", render("b"), source={"request": {"url": "http://127.0.0.1", "timeout": 1}}),
            "source.request.timeout",
        ),
    ],
)
def test_refused_on_save(tenant, bad, path):
    problem = expect(tenant.put("/hooks/j", json={"trigger": {"type": "job"}, "actions": [bad]}), 422)
    assert [error["path"] for error in problem["errors"]] == [f"actions.0.{path}"]


def test_concurrent_calls_share_one_token_and_one_renewal(tenant, remote):
    url = remote.on("/api", lambda got: Answer(401) if got.headers["Authorization"].endswith("-1") else echo(got))
    batch = tenant.run(loop("each", call("a", url, auth=oauth2(remote, scope="read write"))), data=list(range(16)))
    assert batch["status"] == "success"
    first, _ = remote.received("/token")
    assert first.body == b"grant_type=client_credentials&scope=read+write"
    assert base64.b64decode(first.headers["Authorization"].removeprefix("Basic ")) == b"a+b:hush%3Ahush"
    assert "token-" not in everything_shown(tenant, batch)


def test_a_token_serves_one_tenant_and_one_scope_until_it_expires(tenant, other_tenant, remote):
    auth, url = oauth2(remote), remote.url("/api")
    tenant.run(call("a", url, auth=auth), call("b", url, auth=auth), call("c", url, auth=auth | {"scope": "x"}))
    other_tenant.run(call("a", url, auth=auth))
    assert [got.headers["Authorization"][-1] for got in remote.received("/api")] == list("1123")
    auth = oauth2(remote, lifetime_s="0", scope="brief")
    tenant.run(call("a", remote.url("/brief"), auth=auth), call("b", remote.url("/brief"), auth=auth))
    assert [got.headers["Authorization"][-1] for got in remote.received("/brief")] == list("12")


def test_a_second_401_fails(tenant, remote):
    batch = tenant.run(call("a", remote.on("/api", lambda got: echo(got)._replace(status=401)), auth=oauth2(remote)))
    assert [got.path for got in remote.requests] == ["/token", "/api", "/token", "/api"]
    assert "401" in batch["error"]["message"] and "token-" not in everything_shown(tenant, batch)


def test_trouble_with_the_token_is_named_and_retried(tenant, remote):
    refusal = Answer(400, {"error": "invalid_client", "came": "hush:hush"})
    request = call("a", remote.url("/api"), auth=oauth2(remote, refusal, Answer(body={}), BUSY))
    message = tenant.run(request)["error"]["message"]
    assert "auth.token_url" in message and "invalid_client" in message and "hush" not in message
    assert "access_token" in tenant.run(request)["error"]["message"]
    assert tenant.run(request | {"retries": 1})["status"] == "success"
    assert len(remote.received("/api")) == 1


def page_of(request):
    return int(parse_qs(request.query).get("page", ["1"])[0])


def paged(last, fails_once=()):
    failing = set(fails_once)

    def answer(request):
        if (page := page_of(request)) in failing:
            failing.remove(page)
            return BUSY
        more = f"?page={page + 1}" if page < last else None
        link = '</?page=1>; title="a, rel=next"; rel=first' + (f', <{more}>; REL="last next"' if more else "")
        return Answer(
            body={"rows": [page], "more": more} | ({"cursor": page + 1} if more else {}), headers={"Link": link}
        )

    return answer


def over_pages(url, request=None, **source):
    source = {"request": {"url": url, **(request or {})}, "path": "rows", **source}
    return loop("each", render("a"), source=source, collect="loopElement")


@pytest.mark.parametrize(
    "source",
    [{}, {"next": "responseData.more"}, {"next": "responseData.cursor and '?page=' ~ responseData.cursor | urlencode"}],
)
def test_pages_come_in_order_and_do_not_lengthen_the_log(tenant, remote, source):
    short = tenant.run(over_pages(remote.on("/short", paged(1)), **source))
    long = tenant.run(over_pages(remote.on("/long", paged(40)), {"headers": {"X-Team": "a"}}, **source))
    assert action(long, "each")["result"]["results"] == list(range(1, 41))
    assert action(long, "each")["request"]["url"] == remote.url("/long")
    assert len(tenant.log(long["id"])) == len(tenant.log(short["id"]))
    assert {got.headers["X-Team"] for got in remote.received("/long")} == {"a"}
    assert len({got.headers["Idempotency-Key"] for got in remote.received("/long")}) == 40


def test_the_log_has_the_call_before_the_first_page_is_asked_for(tenant, remote):
    with remote.holding("/held") as url:
        tenant.save("j", over_pages(url))
        batch = tenant.start("j")
        remote.wait_for("/held")
        assert tenant.log(batch)[-1]["type"] == "action.started"
    assert action(tenant.ended(batch), "each")["result"]["total"] == 0


@pytest.mark.parametrize("synchronous", [False, True])
def test_each_page_has_its_own_retries_and_none_is_fetched_twice(tenant, remote, synchronous):
    batch = tenant.run(over_pages(remote.on("/", paged(4, fails_once=[1, 3])), {"retries": 1}), synchronous=synchronous)
    assert action(batch, "each")["result"]["results"] == [1, 2, 3, 4]
    assert [page_of(got) for got in remote.requests] == [1, 1, 2, 3, 3, 4]


def test_a_failed_page_starts_no_element_and_a_retry_begins_again(tenant, remote):
    batch = tenant.run(over_pages(remote.on("/", paged(3, fails_once=[2]))))
    assert "page 2: HTTP status 503" in batch["error"]["message"] and tenant.elements(batch["id"]) == []
    assert action(tenant.retry(batch["id"]), "each")["result"]["results"] == [1, 2, 3]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer(body={"rows": [], "more": "/"}), "circle"),
        (Answer(body={"rows": [], "more": 2}), "next must give"),
        (Answer(body={"lines": []}), "page 1 has no key 'rows'"),
        (Answer(body=b"<h1>Log in</h1>"), "not JSON or XML"),
    ],
)
def test_a_bad_page_fails_the_loop(tenant, remote, answer, cause):
    assert cause in tenant.run(over_pages(remote.on("/", answer), next="responseData.more"))["error"]["message"]


def test_pages_stay_with_one_origin(tenant, remote):
    with Recorder() as other:
        url = remote.on("/", Answer(body={"rows": [1]}, headers={"Link": f"<{other.url()}>; rel=next"}))
        assert "another origin" in tenant.run(over_pages(url))["error"]["message"]
        assert other.requests == []


def test_a_token_in_a_page_stays_hidden(tenant, remote):
    url = remote.on("/api", lambda got: Answer(body={"rows": [got.headers["Authorization"]]}))
    batch = tenant.run(over_pages(url, {"auth": oauth2(remote)}))
    assert action(batch, "each")["result"]["total"] == 1 and "token-" not in everything_shown(tenant, batch)


def signed(scheme, body, at, message):
    def digest(prefix):
        return hmac.digest(KEY, f"{prefix}{body}".encode(), "sha256")

    return {
        "stripe": {"Stripe-Signature": f"t={at},v1={digest(f'{at}.').hex()}"},
        "slack": {"X-Slack-Request-Timestamp": str(at), "X-Slack-Signature": f"v0={digest(f'v0:{at}:').hex()}"},
        "standard_webhooks": {
            "webhook-id": message,
            "webhook-timestamp": str(at),
            "webhook-signature": f"v1,{base64.b64encode(digest(f'{message}.{at}.')).decode()}",
        },
    }[scheme]


def receiver(tenant, scheme, **settings):
    secret = f"whsec_{base64.b64encode(KEY).decode()}" if scheme == "standard_webhooks" else KEY.decode()
    tenant.set("signing", secret, secret=True)
    trigger = on_web("in", {"type": scheme, "secret": "signing"}, **settings)
    tenant.save("j", render("a", "{{ event.getRequest().headers }}"), trigger=trigger)

    def send(body="{}", age_s=0, message="m1", instead=None):
        headers = signed(scheme, body, int(time.time()) - age_s, message) | {"Content-Type": "application/json"}
        return tenant.web("in", content=instead or body, headers=headers)

    return send


@pytest.mark.parametrize("scheme", ["standard_webhooks", "stripe", "slack"])
def test_a_signature_is_checked_and_not_stored(tenant, scheme):
    send = receiver(tenant, scheme)
    assert [send(instead="[]").status_code, send(age_s=400).status_code, send(age_s=-400).status_code] == [401] * 3
    [batch] = tenant.batches_of(expect(send(), 202)["event_id"])
    assert "content-type" in action(batch, "a")["result"]["content"]
    assert "-signature" not in everything_shown(tenant, batch)


def test_standard_webhooks_are_deduplicated_by_their_id_unless_the_job_says_otherwise(tenant):
    def events(send):
        return len({send(age_s=age, message=name).json()["event_id"] for age, name in enumerate(["m1", "m1", "m2"])})

    assert events(receiver(tenant, "standard_webhooks")) == 2
    assert events(receiver(tenant, "standard_webhooks", dedupe="")) == 3


def test_slacks_challenge_is_echoed_if_it_is_signed(tenant):
    send, challenge = receiver(tenant, "slack"), '{"type": "url_verification", "challenge": "c-1"}'
    assert expect(send(challenge), 200) == {"challenge": "c-1"}
    assert send(instead=challenge).status_code == 401
    assert tenant.batches_of(send().json()["event_id"])[0]["id"] == tenant.items("/batches")[-1]["id"]
