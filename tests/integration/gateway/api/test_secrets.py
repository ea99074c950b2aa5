"""A secret reaches the server that it is meant for, and nothing that the API shows."""

import base64

import pytest

from tests.support.actions import call, loop, on_web, render, respond, stop, trigger, when
from tests.support.client import action, expect
from tests.support.recorder import Answer

SECRET = "tok_7Hq2/x9Lm4+Zr81"
READ = "siteData.get('token')"
ENCODED = base64.b64encode(SECRET.encode()).decode()  # masking by text cannot catch this form


@pytest.fixture(autouse=True)
def nothing_shown_has_the_secret(tenant):
    tenant.set("token", SECRET, secret=True)
    yield
    shown = [tenant.items("/site-data"), batches := tenant.items("/batches")]
    for batch in (each["id"] for each in batches):
        shown += [tenant.ended(batch), tenant.log(batch), elements := tenant.elements(batch)]
        shown += [tenant.log(batch, element=each["id"]) for each in elements]
    assert "7Hq2" not in str(shown) and ENCODED not in str(shown)


def send(name, remote, expression):
    return call(name, remote.url("/sink"), method="POST", body=f"{{{{ {expression} }}}}")


def test_only_the_parts_of_a_request_that_read_it_are_masked(tenant, remote):
    headers = {"Authorization": f"Bearer {{{{ {READ} }}}}", "X-Open": "plain"}
    batch = tenant.run(call("a", remote.url("/"), headers=headers, query={"key": f"{{{{ {READ} }}}}"}, body="open"))
    shown = action(batch, "a")["request"]
    assert (shown["url"], shown["body"]) == ("***", "open")
    assert (shown["headers"]["Authorization"], shown["headers"]["X-Open"]) == ("***", "plain")
    assert remote.requests[0].headers["authorization"] == f"Bearer {SECRET}"


@pytest.mark.parametrize("status", [200, 401])
def test_an_echo_is_masked(tenant, remote, status):
    url = remote.on("/", lambda request: Answer(status, {"got": [SECRET, request.headers["authorization"].split()[1]]}))
    echo = call("a", url, headers={"Authorization": f"Basic {{{{ {READ} | b64encode }}}}"})
    shown = action(tenant.run(echo), "a")
    assert '["***", "***"]' in (shown["error"] or shown["result"]["responseBody"])


@pytest.mark.parametrize("synchronous", [False, True])
def test_it_stays_secret_down_a_chain_and_through_loops(tenant, remote, synchronous):
    each = loop("each", render("copy", "{{ loopElement }}"), collect="runData.get('copy').content")
    tenant.save("child", each, send("send", remote, "runData.get('each').results[0]"), synchronous=synchronous)
    hand_over = trigger("hand", "child", data=["{{ runData.get('derive').content }}"])
    batch = tenant.run(render("derive", f"{{{{ {READ} | b64encode }}}}"), hand_over)
    assert action(batch, "derive")["result"] == {"content": "***"}
    assert remote.wait_for("/sink")[0].body.decode() == ENCODED


def test_a_sensitive_result_is_a_secret(tenant, remote):
    login = call("login", remote.on("/login", Answer(body={"tokens": [ENCODED]})), sensitive=True)
    each = loop("each", send("send", remote, "loopElement"), source={"action": "login", "path": "tokens"})
    batch = tenant.run(login, each, stop(status="error", message="{{ runData.get('login').responseBody }}"))
    assert action(batch, "login")["result"] == tenant.elements(batch["id"])[0]["element"] == "***"
    assert remote.received("/sink")[0].body.decode() == ENCODED


def test_errors_do_not_quote_what_was_made_from_it(tenant, remote):
    made = f"({READ} | b64encode)"
    failing = [
        call("refused", remote.on("/", Answer(500, ENCODED)), sensitive=True),
        call("url", f"{{{{ {made} }}}}"),
        call("method", remote.url("/"), method=f"{{{{ {made} }}}}"),
        call("timeout", remote.url("/"), timeout=f"{{{{ {made} }}}}"),
        call("json", remote.url("/"), json=f"{{ {{{{ {made} }}}}"),
        respond("charset", headers={"Content-Type": f"text/plain; charset={{{{ {made} }}}}"}, body="a"),
        render("date", f"{{{{ {made} | date('%Y') }}}}"),
        render("file", None, template_file=f"{{{{ {made} }}}}"),
        trigger("job", f"{{{{ {made} }}}}"),
        when("test", f"{made} | json_decode"),
    ]
    batch = tenant.run(*(each | {"continue_on_error": True} for each in failing))
    assert [each["status"] for each in batch["actions"]] == ["error"] * len(failing)
    assert [each["name"] for each in batch["actions"] if ENCODED[:12].lower() in each["error"].lower()] == []


@pytest.mark.parametrize("sensitive", [False, True])
def test_a_web_reply_has_the_real_value(tenant, sensitive):
    reply = respond(headers={"X-Token": f"{{{{ {READ} }}}}"}, json=[f"{{{{ {READ} }}}}"], sensitive=sensitive)
    tenant.save("main", reply, trigger=on_web("in"), synchronous=True)
    response = tenant.web("in")
    assert (expect(response, 200), response.headers["x-token"]) == ([SECRET], SECRET)
