"""Pages that update themselves."""

from playwright.sync_api import expect

from tests.support.actions import fail, render


def test_a_list_gains_rows_and_buttons_but_moves_no_row_from_under_the_pointer(sign_in, tenant):
    person = sign_in(tenant.key, "/batches")
    person.sees("No batches yet")
    statuses = person.page.locator("tbody .status")
    tenant.run(fail("a"))
    expect(statuses).to_have_text(["Error"])
    expect(person.link("Retry failed…")).to_be_visible()

    person.point_at(statuses)
    tenant.run(render("a"))
    person.sees("An update waits")
    expect(statuses).to_have_text(["Error"])
    person.point_away()
    expect(statuses).to_have_text(["Success", "Error"])
    expect(person.button("Live")).to_be_visible()


def test_a_page_says_why_it_cannot_update(sign_in, tenant):
    tenant.save("main")
    person = sign_in(tenant.key, "/jobs/main")
    person.network.lose_request("GET /admin/jobs/main")
    person.sees("Hookline does not answer")
    tenant.delete("/hooks/main")
    person.sees("There is no job 'main'")
    expect(person.page.get_by_text("Hookline does not answer")).to_be_hidden()


def test_a_page_notices_that_another_tab_has_signed_in_as_another_tenant(sign_in, operator, tenant):
    first = sign_in(tenant.key, "/events")
    with operator.new_tenant() as other:
        other.dispatched(other.publish("of.the.other"))
        sign_in(other.key)
        first.sees(f"Another tab has signed in with a key of {other.name}")
        first.click("Send an event")
        first.write(first.field("Type", first.dialog), "mine")
        first.click("Send")
        first.sees("copy what you typed", first.dialog)
        first.sees("Stopped")
        assert [event["type"] for event in other.items("/events")] == ["of.the.other"]
    expect(first.page.get_by_text("of.the.other")).to_have_count(0)
