"""The operator's pages."""

from playwright.sync_api import expect

from tests.support.waiting import eventually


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


def test_the_mail_domains_are_unticked_but_not_over_another_operators_change(sign_in, operator):
    with operator.new_tenant(limits={"from_domains": ["a.example"]}) as tenant:
        path = f"/tenants/{tenant.name}"
    person = sign_in(operator.key, path)
    person.click(person.field("Allow mail only"))
    operator.patch(path, json={"limits": {"max_running": 7}}).raise_for_status()
    person.click("Save")
    person.sees("since you opened")
    expect(person.page.locator(".removed").first).to_contain_text('"max_running": 7')
    person.submit("Save mine anyway")
    assert operator.read(path)["limits"]["from_domains"] is None
    expect(person.field("Allow mail only")).not_to_be_checked()


def test_a_new_key_leaves_with_its_dialog_and_shows_in_the_list(sign_in, tenant):
    person = sign_in(tenant.key, "/keys")
    person.click("New key")
    person.paste("Name", "x" * 101)
    person.click("Create")
    person.sees("must be 1 to 100 characters")
    person.write("Name", "billing")
    person.double_click("Create")
    key = person.page.locator("#new-key").inner_text()
    with person.page.expect_navigation():
        person.press("Escape")
    expect(person.page.locator("tbody strong")).to_have_text(["admin", "billing"])
    assert key not in person.page.content()


def test_the_operator_lists_and_revokes_a_tenants_keys(sign_in, operator, tenant):
    leaked = tenant.post("/keys", json={"name": "leaked", "scope": "publish"}).json()["api_key"]
    person = sign_in(operator.key, f"/tenants/{tenant.name}")
    expect(person.page.locator("tbody strong")).to_have_text(["admin", "leaked"])
    person.click(person.button("Revoke", person.page.get_by_role("row", name="leaked")))
    person.submit(person.button("Revoke", person.dialog))
    expect(person.page.locator("tbody strong")).to_have_text(["admin"])
    eventually(lambda: tenant.get("/me", headers={"Authorization": f"Bearer {leaked}"}).status_code == 401)


def test_a_topic_that_another_operator_has_saved_is_not_changed_or_removed_unseen(sign_in, operator, tenant):
    path = f"/tenants/{tenant.name}/sources/{tenant.name}"
    person = sign_in(operator.key, f"/tenants/{tenant.name}")
    person.write("Kafka topic", tenant.name)
    operator.put(path, json={"format": "cloudevents"}).raise_for_status()
    person.click("Save topic")
    person.sees("is already read, as cloudevents")
    assert operator.read(path)["format"] == "cloudevents"
    person.submit("Save it anyway")
    assert operator.read(path)["decode"]

    operator.put(path, json={"format": "cloudevents"}).raise_for_status()
    person.click("Remove")
    person.click(person.button("Remove", person.dialog))
    person.sees("Not deleted: someone has changed the topic's format")
    person.page.reload()
    person.click("Remove")
    person.submit(person.button("Remove", person.dialog))
    assert operator.get(path).status_code == 404
