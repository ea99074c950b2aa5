from playwright.sync_api import expect

from tests.integration.gateway.api.test_connections import bring_down, connect


def test_an_outage_is_seen_and_a_save_in_the_editor_ends_it(sign_in, tenant, remote):
    connect(tenant, remote)
    batches = bring_down(tenant, remote)
    person = sign_in(tenant.key)
    page = person.page
    page.get_by_role("link", name="Connections").click()
    row = page.get_by_role("row").filter(has_text="crm")
    expect(row).to_contain_text("Down")
    expect(row).to_contain_text("back soon")
    row.get_by_role("link", name="crm").click()
    expect(page.get_by_role("row").filter(has_text="push")).to_have_count(5)

    person.paste("The connection, as YAML", f"kind: connection\nname: crm\nurl: {remote.url('/new')}\n")
    page.get_by_role("button", name="Save").click()
    expect(row.get_by_text("Up", exact=True)).to_be_visible()
    assert {tenant.ended(batch)["status"] for batch in batches} == {"success"}
