"""A batch's page, and what is done to many batches at once."""

import re
import threading

from playwright.sync_api import expect

from tests.support.actions import call, fail, render
from tests.support.recorder import Answer
from tests.support.waiting import TIMEOUT_S, eventually


def test_the_slider_shows_the_batch_as_it_was_at_each_entry(sign_in, tenant):
    batch = tenant.run(render("first", "Hello"), fail("second"))["id"]
    person = sign_in(tenant.key, f"/batches/{batch}")
    page = person.page
    actions = page.locator("#state summary strong")
    expect(actions).to_have_text(["first", "second"])
    person.click(page.get_by_role("slider"))
    person.press("Home")
    expect(page.locator(".moment")).to_contain_text(re.compile("Entry 1 of 5.*Queued", re.S))
    expect(actions).to_have_count(0)
    person.type("]]")
    expect(page.locator(".moment")).to_contain_text(re.compile("Entry 3 of 5.*Running", re.S))
    person.sees('"Hello"')
    expect(page.locator("#way .unreached strong")).to_have_text(["second"])
    page.reload()
    expect(actions).to_have_text(["first"])
    person.click(page.get_by_role("slider"))
    person.press("End")
    expect(page.locator(".moment")).to_contain_text("Entry 5 of 5")
    expect(page.get_by_text('"Hello"')).to_be_hidden()
    person.click(page.locator("#way .node", has_text="first"))
    person.sees('"Hello"')


def test_a_waiting_batch_is_cancelled(sign_in, tenant):
    tenant.save("ask", {"name": "may", "type": "approval"})
    person = sign_in(tenant.key, f"/batches/{tenant.start('ask')}")
    person.click("Cancel the batch")
    person.click(person.button("Cancel the batch", person.dialog))
    expect(person.page.locator(".title")).to_contain_text("Cancelled")


def test_failed_batches_are_counted_and_then_retried_and_waiting_ones_cancelled(sign_in, tenant):
    failed = tenant.run(fail("a"))["id"]
    tenant.save("main", {"name": "a", "type": "approval"})
    person = sign_in(tenant.key, "/batches")
    person.follow("Retry failed…")
    person.click(person.field("latest version"))
    assert tenant.read(f"/batches/{failed}")["status"] == "error"
    person.click("Retry 1 failed batch")
    person.follow("Back to the list")
    expect(person.page.locator("tbody .status")).to_have_text(["Waiting"])
    person.follow("Cancel unended…")
    person.click("Cancel 1 unended batch")
    person.follow("Back to the list")
    expect(person.page.locator("tbody .status")).to_have_text(["Cancelled"])


def test_a_batch_catches_up_while_the_person_has_stepped_back_in_its_log(sign_in, tenant, remote):
    answered = threading.Event()
    url = remote.on("/slow", lambda _: answered.wait(TIMEOUT_S) and Answer(400))
    tenant.save("main", render("first"), call("slow", url))
    batch = tenant.start("main")
    eventually(lambda: remote.received("/slow"))
    person = sign_in(tenant.key, f"/batches/{batch}")
    moment = person.page.locator(".moment")
    last = len(tenant.log(batch))
    person.click("Previous entry")
    expect(moment).to_contain_text(f"Entry {last - 1} of {last}")
    answered.set()
    tenant.ended(batch)
    expect(person.page.locator(".title")).to_contain_text("Error")
    expect(moment).to_contain_text(f"Entry {last - 1} of {len(tenant.log(batch))}")
    person.point_away()
    person.sees("Failed at slow")
