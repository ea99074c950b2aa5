"""The operator's pages."""

from playwright.sync_api import expect


def test_the_operator_makes_a_tenant_and_sees_its_key_once(sign_in, operator):
    person = sign_in(operator.key)
    person.click("New tenant")
    person.write("Name", "from-a-browser")
    person.click("Create")
    key = person.page.locator("#new-key").inner_text()
    person.follow("Done")
    expect(person.page.get_by_role("heading", level=1)).to_have_text("from-a-browser")
    assert key.startswith("hk_") and key not in person.page.content()
    person.follow("Dead letters")
    person.sees("No dead letters")
