"""From an order's number to its event and the reason; outlets; and the page behind an approval's link."""

import re

from playwright.sync_api import expect

from tests.integration.gateway.console.browser.test_finding import go_to
from tests.support.actions import fail, on_event
from tests.support.client import Operator, cloud_event
from tests.support.smtp import MailServer, new_email
from tests.support.waiting import eventually

LARGE = [{"expression": "event.getData().total > 9"}]
ORDER = {"order": "{{ event.getData().id }}"}


def order(tenant, number, total):
    return tenant.dispatched(tenant.publish("order.created", {"id": number, "total": total}, id=f"order-{total}"))


def test_go_to_reaches_a_labelled_order_and_lists_show_its_label(sign_in, tenant):
    tenant.save("fulfil", fail("ship"), trigger=on_event("order.created"), conditions=LARGE, labels=ORDER)
    small, large = order(tenant, 1234, 1), order(tenant, 777, 50)
    order(tenant, 778, 51)
    tenant.ended(large["batches"][0])
    person = sign_in(tenant.key, "/events")
    person.sees("order: 1234")
    go_to(person, "1234")
    person.sees("the expression is false: event.getData().total > 9")
    person.follow("order.created")
    expect(person.page).to_have_url(re.compile(f"/events/{small['id']}$"))

    go_to(person, "777")
    person.sees("Failed at ship")
    person.follow("order: 777")
    expect(person.field("Label")).to_have_value("order:777")
    expect(person.page.locator("tbody tr")).to_have_text([re.compile("fulfil order: 777")])
    person.follow("Retry failed…")
    person.sees("1 failed batch")


def test_go_to_reaches_an_order_with_no_labels_behind_many_other_events(sign_in, tenant):
    tenant.save("fulfil", trigger=on_event("order.created"), conditions=LARGE)
    order(tenant, "ORD-1234", 1)
    order(tenant, 12345, 2)
    tenant.post("/events", json=[cloud_event("hay", id=f"hay{n}") for n in range(1_000)]).raise_for_status()
    eventually(lambda: tenant.read("/events", limit=1_000)["items"][-1]["type"] == "hay")
    person = sign_in(tenant.key)
    go_to(person, "1234")
    person.sees("That is all, back to")
    story = person.page.locator(".story")
    expect(story).to_have_text([re.compile(r"data\.id ORD-1234.*Did not run.*the expression is false", re.DOTALL)])
    go_to(person, "234")
    person.sees("No event that is kept has this as a whole word")
    person.follow("Look inside longer words")
    expect(person.field("Holds the text")).to_have_value("234")


def test_reading_outlives_a_loss_stops_after_many_finds_and_goes_on_at_a_click(sign_in, tenant, network):
    tenant.post("/events", json=[cloud_event("note", "for Oslo") for _ in range(21)]).raise_for_status()
    eventually(lambda: len(tenant.items("/events")) == 21)
    network.lose_request("reading=1")
    person = sign_in(tenant.key, "/find?q=Oslo")
    expect(person.page.locator(".story")).to_have_count(20)
    person.click(person.link("Read further back"))
    expect(person.page.locator(".story")).to_have_count(21)


def test_the_operator_grants_and_revokes_an_outlet(sign_in, operator, tenant):
    person = sign_in(operator.key, f"/tenants/{tenant.name}")
    person.write("Topic to emit to", "shop.orders")
    person.submit("Grant")
    assert [outlet["topic"] for outlet in tenant.items("/outlets")] == ["shop.orders"]
    person.click(person.button("Revoke", person.page.get_by_role("row", name="shop.orders")))
    person.submit(person.button("Revoke", person.dialog))
    assert tenant.items("/outlets") == []


def test_someone_with_no_key_answers_by_the_link_in_a_mail(new_server, new_tab):
    ann, bob = new_email(), new_email("bob")
    with (
        MailServer() as smtp,
        new_server("embedded", {"HOOKLINE_SMTP_URL": smtp.url}) as dev,
        Operator(dev.url, dev.operator_key) as operator,
        operator.new_tenant() as tenant,
    ):
        ask = {"name": "ask", "type": "approval", "message": "Refund <b>9</b>?", "on_refusal": "continue"}
        tenant.save("refund", ask | {"to": [ann, bob]})
        batch = tenant.start("refund")

        def opening_mail_of(address):
            person = new_tab()
            person.page.set_content(smtp.to(address).mail.get_body(("html",)).get_content())
            person.follow(person.page.get_by_role("link"))
            person.sees("Refund <b>9</b>?")
            return person

        first, second = opening_mail_of(ann), opening_mail_of(bob)
        first.write("Comment", "Zu teuer für uns")
        first.submit("Refuse")
        first.sees(f"Refused by {ann}")
        second.submit("Approve")
        second.sees("Your answer was not taken")
        result = tenant.ended(batch)["actions"][0]["result"]
    assert result == {"approved": False, "data": None, "by": ann, "comment": "Zu teuer für uns"}
