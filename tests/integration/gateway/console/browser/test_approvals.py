"""Answering what waits for a person."""

from playwright.sync_api import expect

from tests.integration.gateway.console.furniture import LARGE

ASKS = {"name": "may", "type": "approval", "message": "Pay {{ event.getData() }}?"}


def test_a_person_approves_with_data_and_rejects(sign_in, tenant):
    tenant.save("ask", ASKS)
    ada, bo = (tenant.start("ask", name) for name in ("Ada", "Bo"))
    person = sign_in(tenant.key, "/approvals")
    asked = person.page.get_by_role("article")
    expect(asked).to_have_count(2)
    person.write(person.field("Data for the job", asked.filter(has_text="Pay Ada?")), f"[{LARGE}]")
    person.submit(person.button("Approve", asked.filter(has_text="Pay Ada?")))
    person.submit(person.button("Reject", asked.filter(has_text="Pay Bo?")))
    assert tenant.ended(ada)["actions"][0]["result"] == {"approved": True, "data": [LARGE]}
    assert "refused by admin" in tenant.ended(bo)["error"]["message"]
