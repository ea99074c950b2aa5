"""The editor's Test and Backtest tabs."""

import csv
import io

from playwright.sync_api import expect

from hookline.model.ids import short_id
from hookline_gateway.console.areas.job_editor import starters
from tests.integration.gateway.console.browser.editing import JOB, append, line_with, text_in
from tests.support.actions import on_event, stop
from tests.support.client import cloud_event
from tests.support.waiting import eventually


def open_tab(person, name):
    person.click(person.page.get_by_role("tab", name=name, exact=True))


def test_the_offered_test_follows_the_draft_and_a_real_event_can_be_added(sign_in, tenant):
    event = tenant.dispatched(tenant.publish("invoice.sent", {"number": "R-7"}))
    person = sign_in(tenant.key, "/new-job")
    person.paste(JOB, "name: a\ntrigger: {type: event, event_type: invoice.*}\nactions: []")
    open_tab(person, "Test")
    expect(line_with(person, "type: invoice.example")).to_be_visible()
    real = person.page.get_by_role("button", name=f"Event {short_id(event['id'])}")
    person.click(real)
    person.click("A made-up event")
    assert text_in(person, "tests").index("R-7") < text_in(person, "tests").index("invoice.example")
    person.double_click("Run the tests")
    person.sees("2 passed")
    append(person, "\ntitle: Changed")
    person.sees("These results are old")


def test_the_prefilled_test_passes_for_every_starter(sign_in, tenant):
    person = sign_in(tenant.key, "/new-job")
    for starter in starters().values():
        person.follow(starter.label)
        open_tab(person, "Test")
        person.click("Run the tests")
        expect(person.page.locator("#test .outcome p").first).to_have_text("1 passed")


def test_a_backtest_goes_on_after_a_lost_request(sign_in, tenant):
    tenant.save("main", trigger=on_event("seen"), conditions=[{"expression": "false"}])
    tenant.publish("seen")
    tenant.post("/events", json=[cloud_event("other") for _ in range(1_000)]).raise_for_status()
    person = sign_in(tenant.key, "/jobs/main/edit")
    eventually(lambda: tenant.read("/events", limit=1_000)["next"])
    open_tab(person, "Backtest")
    person.network.lose_request("POST /admin/editor/backtest", after=1)
    person.click("Run the backtest")
    person.sees("Trying again")
    person.sees("0 of 1 event would differ")


def test_a_backtest_names_every_event_that_differs_and_says_when_it_is_old(sign_in, tenant):
    tenant.save("main", stop(status="success"), trigger=on_event("order.paid"))
    events = [tenant.publish("order.paid", {"total": total}) for total in range(25)]
    for event in events:
        tenant.batches_of(event)
    person = sign_in(tenant.key, "/jobs/main/edit")
    append(person, "conditions: [{criteria: {total: {lt: 2}}}]")
    open_tab(person, "Backtest")
    person.double_click("Run the backtest")
    person.sees("23 of 25 events would differ")

    listed = person.page.locator(".differing summary .id")
    person.sees("1 to 20 of 23")
    named = listed.all_inner_texts()
    person.click("Older", count=2)  # as the second of two quick clicks
    person.sees("21 to 23 of 23")
    assert sorted(named + listed.all_inner_texts()) == sorted(short_id(event) for event in events[2:])
    rows = list(csv.DictReader(io.StringIO(person.download("Download all as CSV").decode("utf-8-sig"))))
    assert sorted((row["event"], row["differences"]) for row in rows) == sorted(
        (event, "no longer matches") for event in events[2:]
    )
    assert all(row["first difference"][0] not in "+-=" for row in rows)

    old = person.page.get_by_text("This report is old")
    expect(old).to_be_hidden()
    append(person, " ")
    expect(old).to_be_visible()
    person.press("Backspace")
    expect(old).to_be_hidden()
