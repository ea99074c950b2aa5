"""Answering what waits for a person."""

import re

from playwright.sync_api import expect

from tests.integration.gateway.console.furniture import LARGE
from tests.support.actions import fail
from tests.support.waiting import eventually

ASKS = {"name": "may", "type": "approval", "message": "Pay {{ event.getData() }}?"}


def ask(tenant, name):
    tenant.save("ask", ASKS)
    batch = tenant.start("ask", name)
    eventually(lambda: tenant.read(f"/batches/{batch}", wait=5)["question"])
    return batch


def waiting(tenant):
    return [approval["message"] for approval in tenant.items("/approvals")]


def test_a_person_approves_with_data_and_rejects(sign_in, tenant):
    ada, bo = ask(tenant, "Ada"), ask(tenant, "Bo")
    person = sign_in(tenant.key, "/approvals")
    asked = person.page.get_by_role("article")
    expect(asked).to_have_count(2)
    person.write(person.field("Data for the job", asked.filter(has_text="Pay Ada?")), f"[{LARGE}]")
    person.submit(person.button("Approve", asked.filter(has_text="Pay Ada?")))
    person.submit(person.button("Reject", asked.filter(has_text="Pay Bo?")))
    assert tenant.ended(ada)["actions"][0]["result"] == {
        "approved": True,
        "data": [LARGE],
        "by": "admin",
        "comment": None,
    }
    assert "refused by admin" in tenant.ended(bo)["error"]["message"]


def test_a_double_click_approves_one_even_if_its_second_half_lands_on_the_next_page(sign_in, tenant):
    for name in ("Ada", "Bo", "Cy"):
        ask(tenant, name)
    person = sign_in(tenant.key, "/approvals")
    for count in (2, 1):  # with 1, the system has taken it for two single clicks
        person.submit(person.button("Approve").first)
        person.click(count=count)
        person.wait(700)
    assert person.network.count("POST .*/resume") == 2
    assert waiting(tenant) == ["Pay Ada?"]


def test_a_new_request_does_not_come_under_the_resting_pointer(sign_in, tenant):
    ask(tenant, "Ada")
    person = sign_in(tenant.key, "/approvals")
    person.point_at("Approve")
    ask(tenant, "Bo")
    person.sees("An update waits until the pointer moves away")
    expect(person.button("Held")).to_be_visible()
    person.submit()
    assert waiting(tenant) == ["Pay Bo?"]


def test_an_answer_to_a_closed_question_is_told_who_answered_and_the_list_goes_on(sign_in, tenant):
    batch = ask(tenant, "Ada")
    person = sign_in(tenant.key, "/approvals")
    person.write("Comment", "Fine by me")
    other = tenant.post("/keys", json={"name": "finance"}).json()["api_key"]
    as_other = {"Authorization": f"Bearer {other}"}
    tenant.post(f"/batches/{batch}/resume", json={"approved": False}, headers=as_other).raise_for_status()
    person.click("Approve")
    person.sees("This question is closed: finance has already rejected it")
    person.point_away()
    ask(tenant, "Bo")
    expect(person.page.get_by_role("article")).to_have_text([re.compile("Pay Bo")])
    person.sees("finance has already rejected it")


def test_a_bulk_retry_leaves_out_what_a_person_refused_unless_asked(sign_in, tenant):
    refused = ask(tenant, "Ada")
    person = sign_in(tenant.key, "/approvals")
    person.write("Comment", "Too much, no receipt")
    person.submit("Reject")
    assert tenant.ended(refused)["error"]["message"].endswith(": Too much, no receipt")
    tenant.run(fail("a"))
    person.follow("Batches")
    person.follow("Retry failed…")
    person.sees("That leaves out 1 batch that a person refused")
    person.click("Retry 1 failed batch")
    person.sees("Retried 1 failed batch")
    assert tenant.read(f"/batches/{refused}")["status"] == "error"

    person.visit("/bulk/retry?job=ask")
    person.sees("There is nothing to retry")
    person.follow("Include what was refused")
    person.click("Retry 1 failed batch")
    eventually(lambda: waiting(tenant) == ["Pay Ada?"])
