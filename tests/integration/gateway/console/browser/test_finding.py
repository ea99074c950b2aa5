"""Go to, and the filters of records and files."""

import re

import pytest
from playwright.sync_api import expect

from hookline.model.ids import short_id
from tests.support.actions import on_event, render


def go_to(person, text):
    person.press("/")
    person.type(text)
    with person.page.expect_navigation():
        person.press("Enter")


def test_go_to_finds_the_short_id_that_a_list_shows(sign_in, tenant):
    tenant.save("main", render("a"), trigger=on_event("tick"))
    event = tenant.publish("tick")
    [batch] = tenant.batches_of(event)
    person = sign_in(tenant.key, "/batches")
    go_to(person, person.page.locator("td.id").inner_text())
    expect(person.page).to_have_url(re.compile(f"/batches/{batch['id']}$"))
    person.type("/left behind")
    person.point_away()
    person.click()  # beside the dialog, which closes it
    expect(person.page.locator("#search input")).to_have_value("")
    go_to(person, short_id(event).upper())
    expect(person.page).to_have_url(re.compile(f"/events/{event}$"))


def test_go_to_finds_a_tenant_by_the_start_of_its_name(sign_in, operator):
    for name in ("Sought-one", "sought-two"):
        operator.post("/tenants", json={"name": name}).raise_for_status()
    person = sign_in(operator.key)
    for typed, name in (("Sought", "Sought-one"), ("SOUGHT-T", "sought-two")):
        go_to(person, typed)
        expect(person.page.get_by_role("heading", level=1)).to_have_text(name)


@pytest.fixture
def people(tenant):
    tenant.put("/entities/person", json={}).raise_for_status()
    for name, age, city in (("ada", 36, "Oslo"), ("bo", 9, "Oslo"), ("cy", 70, 'Bad "Ems"'), ("di", 40, None)):
        tenant.post("/records/person", json={"id": name, "data": {"age": age, "city": city}}).raise_for_status()


def add_condition(person, number, field, comparison, value=""):
    row = person.page.get_by_role("group", name=f"Condition {number}")
    person.write(row.get_by_role("combobox").first, field)
    person.press("Tab")
    person.type(comparison)
    person.write(person.field("Value", row).last, value)
    person.submit("Filter")


def test_records_are_filtered_and_ordered_without_json(sign_in, tenant, people):
    person = sign_in(tenant.key, "/records/person")
    listed = person.page.locator(".row-link")
    add_condition(person, 1, "age", "is at least", "18")
    expect(listed).to_have_text(["ada", "cy", "di"])
    add_condition(person, 2, "city", "has a")
    person.choose("Order", "age, high")
    person.submit("Filter")
    expect(listed).to_have_text(["cy", "ada"])
    add_condition(person, 3, "city", "is one", 'Bad "Ems", Rome')
    expect(listed).to_have_text(["cy"])
    person.follow("Clear")
    add_condition(person, 1, "age", "is less")
    person.sees("Give a value to compare 'age' with")


def test_conditions_that_repeat_and_criteria_in_json_all_hold(sign_in, tenant, people):
    person = sign_in(tenant.key, "/records/person")
    add_condition(person, 1, "id", "is not", "ada")
    add_condition(person, 2, "id", "is not", "di")
    person.click(person.page.get_by_text("More, as JSON"))
    person.write("Criteria", '{"$any": [{"age": 9}, {"age": 36}]}')
    person.submit("Filter")
    expect(person.page.locator(".row-link")).to_have_text(["bo"])


def test_files_are_found_by_a_part_of_their_names(sign_in, tenant):
    for name in ("2030/Invoice 100%.pdf", "2031/old-invoice.pdf", "2031/terms.pdf"):
        tenant.put(f"/files/{name.replace('%', '%25')}", content="a").raise_for_status()
    person = sign_in(tenant.key, "/files")
    listed = person.page.locator(".row-link")
    for part, found in (
        ("invoice", ["/2030/Invoice 100%.pdf", "/2031/old-invoice.pdf"]),
        ("%", ["/2030/Invoice 100%.pdf"]),
    ):
        person.write("Name contains", part)
        person.submit("Filter")
        expect(listed).to_have_text(found)
