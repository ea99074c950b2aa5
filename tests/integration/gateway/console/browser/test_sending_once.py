"""A form does its work once, whether it is clicked twice or sent again after a loss."""

import pytest
from playwright.sync_api import expect

from hookline_gateway.console.areas.bulk import PER_STEP
from tests.support.actions import fail, on_event, render
from tests.support.waiting import eventually


def fill_in_an_event(person):
    person.double_click("Send an event")
    person.write(person.field("Type", person.dialog), "order.paid")


def events_of(tenant):
    """Those before a last one, which shows that the rest have been dispatched."""
    tenant.dispatched(tenant.publish("last"))
    return [event["type"] for event in tenant.items("/events") if event["type"] != "last"]


def test_a_double_click_sends_one_event_however_slow_it_is(sign_in, tenant):
    person = sign_in(tenant.key, "/events")
    for gap_ms in (20, 180):  # before the answer, and between the answer and the next page
        fill_in_an_event(person)
        person.double_click("Send", gap_ms)
        person.sees("Sent the event")
        person.visit("/events")
    assert person.network.count("POST /admin/events") == 2
    eventually(lambda: events_of(tenant) == ["order.paid"] * 2)


def test_a_form_whose_answer_was_lost_is_sent_again_and_does_nothing_twice(sign_in, tenant):
    tenant.save("main", render("a"), trigger=on_event("order.paid"))
    person = sign_in(tenant.key, "/events")

    def send_twice(button, then):
        person.network.lose_reply("POST ")
        person.click(button)
        person.sees("Hookline did not answer")
        person.click(button)
        person.sees(then)

    fill_in_an_event(person)
    send_twice("Send", "Sent the event")
    person.visit("/jobs/main")
    person.click("Run")
    send_twice("Run now", "Started main")
    person.visit("/keys")
    person.click("New key")
    person.write("Name", "second")
    send_twice("Create", "Your first try worked")

    eventually(lambda: sorted(batch["trigger"] for batch in tenant.items("/batches")) == ["event", "manual"])
    assert events_of(tenant) == ["order.paid"]
    assert [key["name"] for key in tenant.items("/keys")] == ["admin", "second"]


def test_a_save_with_the_network_cut_says_so_and_keeps_what_was_typed(sign_in, tenant):
    person = sign_in(tenant.key, "/site-data")
    person.click("New value")
    person.write(person.field("Key", person.dialog), "token")
    person.write(person.dialog.locator("textarea"), "long and random")
    person.network.cut()
    person.click("Save")
    person.sees("Not saved", person.dialog)
    expect(person.dialog.locator("textarea")).to_have_value("long and random")
    person.network.mend()
    person.click("Save")
    person.sees("Saved token")


@pytest.mark.parametrize(("lose", "after"), [("lose_request", 1), ("lose_reply", 0)])
def test_a_bulk_retry_goes_on_after_a_loss_and_retries_each_batch_once(sign_in, tenant, lose, after):
    tenant.save("main", fail("a"), trigger=on_event("tick"))
    count = PER_STEP + 1
    events = [{"specversion": "1.0", "id": str(n), "source": "s", "type": "tick"} for n in range(count)]
    tenant.post("/events", json=events).raise_for_status()
    eventually(lambda: tenant.read("/bulk/retry")["count"] == count)
    person = sign_in(tenant.key, "/bulk/retry")
    getattr(person.network, lose)("POST /admin/bulk", after)
    person.click(f"Retry {count} failed batches")
    person.sees("Trying again")
    person.sees("Back to the list")
    person.sees(f"Retried {count} failed batches")
    oldest = tenant.items("/batches", limit=1_000)[-1]["id"]
    assert [entry["type"] for entry in tenant.log(oldest)].count("retried") == 1
