"""Approvals that are answered by a link in a mail, and those that go on after a refusal or a timeout."""

import re
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.support.actions import on_event, render
from tests.support.client import Operator, action, expect
from tests.support.smtp import new_email
from tests.support.waiting import TIMEOUT_S, eventually


def ask(name="ask", **settings):
    return {"name": name, "type": "approval", "message": "Refund <b>9</b>?", **settings}


def token_in(received):
    text = received.mail.get_body(("plain",)).get_content()
    return re.search(r"^https://hookline\.example/approve/([\w-]{43})\s", text, re.MULTILINE)[1]


@pytest.fixture
def visitor(server):
    """Someone with no key."""
    with httpx2.Client(base_url=f"{server.url}/approve/", trust_env=False, timeout=TIMEOUT_S) as client:
        yield client


def started(tenant, *actions, **settings):
    tenant.save("main", *actions, **settings)
    return tenant.start("main")


def test_each_gets_a_link_and_the_first_answer_counts(tenant, smtp, visitor):
    ann, bob = new_email(), new_email("bob")
    batch = started(tenant, ask(to=[f"Ann Lee <{ann}>", bob, ann]))
    anns, bobs = token_in(smtp.to(ann)), token_in(smtp.to(bob))
    mail = smtp.to(ann).mail
    assert (mail["Subject"], len(tenant.items("/messages"))) == ("Approval needed: Refund <b>9</b>?", 2)
    assert "Refund &lt;b&gt;9&lt;/b&gt;?" in mail.get_body(("html",)).get_content()

    page = visitor.get(anns)
    assert "Refund &lt;b&gt;9&lt;/b&gt;?" in page.text
    assert (page.headers["cache-control"], page.headers["referrer-policy"]) == ("no-store", "no-referrer")
    assert re.match("default-src 'none';(?!.*script).*frame-ancestors 'none'", page.headers["content-security-policy"])
    assert visitor.head(anns).status_code == visitor.get(anns, params={"approved": "true"}).status_code == 200
    assert tenant.read(f"/batches/{batch}")["status"] == "waiting"

    for _ in range(2):
        assert visitor.post(bobs, data={"approved": "true", "comment": " Sehr\r\nschön "}).status_code == 200
    late = visitor.post(anns, data={"approved": "false"})
    assert (late.status_code, "Your answer was not taken" in late.text) == (409, True)
    assert f"Approved by {bob}" in visitor.get(anns).text
    result = action(tenant.ended(batch), "ask")["result"]
    assert result == {"approved": True, "data": None, "by": bob, "comment": "Sehr\nschön"}


def test_of_answers_at_once_one_is_taken(tenant, smtp, visitor):
    people = [new_email() for _ in range(5)]
    batch = started(tenant, ask(to=people), ask("second"))
    tokens = [token_in(smtp.to(each)) for each in people]
    with ThreadPoolExecutor(5) as threads:
        statuses = list(threads.map(lambda token: visitor.post(token, data={"approved": "true"}).status_code, tokens))
    assert sorted(statuses) == [200, 409, 409, 409, 409]
    eventually(lambda: [each["action"] for each in tenant.items("/approvals")] == ["second"])
    visitor.post(tokens[0], data={"approved": "true"})
    assert [entry["data"]["actor"] for entry in tenant.log(batch) if entry["type"] == "resumed"] == [
        people[statuses.index(200)]
    ]


def test_no_route_shows_the_token_even_if_the_mail_server_quotes_it(tenant, smtp):
    class Quoting(list):
        def pop(self, _):
            return f"554 blocked: /approve/{token_in(next(each for each in smtp.offered if to in each.recipients))}"

    to = new_email()
    smtp.replies_to_data[to] = Quoting([None])
    batch = started(tenant, ask(to=to))
    [message] = eventually(lambda: [each for each in tenant.items("/messages") if each["status"] == "failed"])
    token = token_in(next(each for each in smtp.offered if to in each.recipients))
    assert "blocked: /approve/***" in message["error"]
    paths = f"/batches/{batch}", f"/batches/{batch}/log", f"/messages/{message['id']}", "/approvals"
    assert [path for path in paths if token in tenant.get(path).text] == []


def test_a_link_is_void_after_a_cancel_and_after_a_timeout(tenant, smtp, visitor):
    first, second = new_email(), new_email()
    cancelled = started(tenant, ask(to=first), on_cancel=[render("undo")])
    token = token_in(smtp.to(first))
    expect(tenant.post(f"/batches/{cancelled}/cancel"), 202)
    tenant.ended(started(tenant, ask(to=second, timeout=1)))
    for each, cause in ((token, "It was cancelled"), (token_in(smtp.to(second)), "Nobody answered it in time")):
        for page in (visitor.get(each), visitor.post(each, data={"approved": "true"})):
            assert (page.status_code, cause in page.text, "Refund" in page.text) == (410, True, False)


def test_a_retry_asks_anew_and_the_old_link_cannot_answer(tenant, smtp, visitor):
    to = new_email()
    batch = started(tenant, ask(to=to))
    old = token_in(smtp.to(to))
    visitor.post(old, data={"approved": "false", "comment": "No receipt"})
    assert tenant.ended(batch)["error"]["message"] == f"the approval was refused by {to}: No receipt"
    expect(tenant.post(f"/batches/{batch}/retry"), 202)
    new = token_in(eventually(lambda: smtp.all_to(to)[1:])[0])
    assert visitor.post(old, data={"approved": "true"}).status_code == 409
    assert visitor.post(new, data={"approved": "true"}).status_code == 200
    assert tenant.ended(batch)["status"] == "success"


def test_a_wrong_link_or_form_answers_nothing(tenant, smtp, visitor):
    to = new_email()
    batch = started(tenant, ask(to=to))
    token = token_in(smtp.to(to))
    for wrong in (token[:-1], "%00", "%ED%A0%80", "x" * 5000):
        page = visitor.post(wrong, data={"approved": "true"})
        assert (page.status_code, "This link is not valid" in page.text) == (404, True)
    for form in ({}, {"approved": "yes"}, {"approved": ["true", "false"]}, {"approved": "true", "comment": "x" * 2001}):
        page = visitor.post(token, data=form)
        assert (page.status_code, form.get("comment", "<form") in page.text) == (422, True)
    assert tenant.read(f"/batches/{batch}")["status"] == "waiting"


def test_a_secret_address_stays_secret(tenant, smtp, visitor):
    to = new_email()
    tenant.set("boss", to, secret=True)
    batch = started(tenant, ask(to="{{ siteData.get('boss') }}"))
    visitor.post(token_in(smtp.to(to)), data={"approved": "true"})
    assert action(tenant.ended(batch), "ask")["result"]["by"] == "***"
    assert to not in str([tenant.log(batch), tenant.items("/messages")])


def test_a_job_can_go_on_after_a_refusal_and_after_a_timeout(tenant):
    batch = started(tenant, ask(on_refusal="continue"), ask("late", timeout=1, on_timeout="continue"))
    tenant.read(f"/batches/{batch}", wait=TIMEOUT_S)
    expect(tenant.post(f"/batches/{batch}/resume", json={"approved": False, "comment": "Too much"}), 202)
    ended = tenant.ended(batch)
    assert (ended["status"], [each["result"] for each in ended["actions"]]) == (
        "success",
        [
            {"approved": False, "data": None, "by": "admin", "comment": "Too much"},
            {"approved": False, "data": None, "by": None, "comment": None},
        ],
    )


@pytest.mark.parametrize(
    ("to", "message"), [("{{ '' }}", "to is empty"), (["ann@example.com", "bob@"], "to: 'bob@' is not a valid address")]
)
def test_wrong_addresses_fail_the_action_and_mail_nobody(tenant, to, message):
    assert message in tenant.run(ask(to=to))["error"]["message"]
    assert tenant.items("/messages") == []


def test_without_a_public_url_the_action_fails(new_server):
    with (
        new_server("embedded", {"HOOKLINE_PUBLIC_URL": ""}) as dev,
        Operator(dev.url, dev.operator_key) as operator,
        operator.new_tenant() as tenant,
    ):
        assert "HOOKLINE_PUBLIC_URL" in tenant.run(ask(to=new_email()))["error"]["message"]


def test_a_test_and_a_backtest_see_the_mail_and_send_none(tenant, smtp, visitor):
    to = new_email()
    job = tenant.save("main", ask(to=to, on_refusal="continue"), trigger=on_event("refund"))
    event = tenant.publish("refund")
    visitor.post(token_in(smtp.to(to)), data={"approved": "false"})
    tenant.batches_of(event)
    tests = f"""
name: refused
event: {{}}
approvals: [{{action: ask, approved: false}}]
expect: {{mail: [{{action: ask, to: {to}}}], results: {{ask: {{approved: false}}}}}}
"""
    assert expect(tenant.post("/dry-runs/tests", json={"job": job, "tests": tests}), 200)["passed"] == 1
    assert expect(tenant.post("/dry-runs/backtests", json={"job": job}), 200)["counts"]["same"] == 1
    assert len(tenant.items("/messages")) == 1
