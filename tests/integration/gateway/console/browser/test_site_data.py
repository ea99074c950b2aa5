"""Site data, and its secrets."""


def test_site_data_comes_through_its_form_unchanged(sign_in, tenant):
    tenant.set("odd", value := "a\r\nb\x00\ud800")
    person = sign_in(tenant.key, "/site-data")
    person.click("Change")
    person.click("Save")
    person.sees("Saved odd")
    assert tenant.read("/site-data/odd")["value"] == value
