"""Site data, and its secrets."""

from playwright.sync_api import expect


def holds(tenant, key, secret):
    return tenant.post(f"/site-data/{key}/compare", json={"value": secret, "secret": True}).json()["same"]


def test_site_data_comes_through_its_form_unchanged(sign_in, tenant):
    tenant.set("odd", value := "a\r\nb\x00\ud800")
    person = sign_in(tenant.key, "/site-data")
    person.click("Change")
    person.click("Save")
    person.sees("Saved odd")
    assert tenant.read("/site-data/odd")["value"] == value


def test_a_secret_is_not_replaced_by_nothing_and_a_line_break_at_its_end_is_pointed_out(sign_in, tenant):
    tenant.set("token", "first", secret=True)
    person = sign_in(tenant.key, "/site-data")
    value = person.dialog.locator("textarea")
    for box in ("Secret: encrypt", "is JSON"):
        person.click("Change")
        person.click(person.field(box))
        person.click("Save")
        person.sees("Not saved: give the secret's value")
        assert holds(tenant, "token", "first")
        person.click("Cancel")
    person.click("Change")
    person.write(value, "second\n")
    person.click("Save")
    person.sees("The secret ends in a line break")
    person.submit("Save without it")
    assert holds(tenant, "token", "second")


def test_a_closed_dialog_forgets_its_secret_and_its_refusal(sign_in, tenant):
    person = sign_in(tenant.key, "/site-data")
    person.click("New value")
    person.write(person.field("Key", person.dialog), "a/b")
    person.write(person.dialog.locator("textarea"), "hush")
    person.click("Save")
    person.sees("a name is 1 to 100 letters")
    expect(person.dialog).not_to_contain_text("/api/")
    person.press("Escape")
    person.click("New value")
    expect(person.dialog.locator("textarea")).to_have_value("")
    expect(person.dialog.locator(".outcome")).to_be_empty()


def test_a_value_that_someone_has_changed_is_saved_over_only_after_its_difference(sign_in, tenant):
    tenant.set("url", "first")
    person = sign_in(tenant.key, "/site-data")
    person.click("Change")
    person.write(person.dialog.locator("textarea"), "mine")
    tenant.set("url", "theirs")
    person.click("Save")
    expect(person.dialog.locator(".removed")).to_contain_text("theirs")
    assert tenant.read("/site-data/url")["value"] == "theirs"
    person.submit("Save mine anyway")
    assert tenant.read("/site-data/url")["value"] == "mine"
