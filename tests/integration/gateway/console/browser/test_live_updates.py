"""Pages that update themselves."""

from playwright.sync_api import expect

from tests.support.actions import fail


def test_a_list_updates_itself(sign_in, tenant):
    person = sign_in(tenant.key, "/batches")
    person.sees("No batches yet")
    tenant.run(fail("a"))
    expect(person.page.locator("tbody .status")).to_have_text(["Error"])
