"""A batch's page, and what is done to many batches at once."""

import re

from playwright.sync_api import expect

from tests.support.actions import fail, render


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
