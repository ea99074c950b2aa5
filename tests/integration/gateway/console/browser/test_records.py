"""Changing a record, and importing many."""

import csv
import re

import pytest
from playwright.sync_api import expect

FIELDS = {"name": {"type": "string"}, "left": {"type": "string", "format": "date"}, "=age": {"type": "integer"}}


@pytest.fixture(autouse=True)
def entity(tenant):
    tenant.put("/entities/person", json={"schema": {"properties": FIELDS}}).raise_for_status()


def stored(tenant):
    return [record["data"] for record in tenant.items("/records/person", limit=1_000)]


def choose_file(person, content):
    person.click("Import")
    person.attach("A CSV, Excel", "people.csv", content)


def start_import(person):
    person.click(person.button("Import", person.dialog))


def test_a_field_is_removed_from_a_record_but_not_over_another_persons_change(sign_in, tenant):
    tenant.post("/records/person", json={"id": "ada", "data": {"name": "Ada", "left": "2030-01-01"}})
    person = sign_in(tenant.key, "/records/person/record?id=ada")
    person.paste(person.page.get_by_role("textbox", name="The record's data"), '{"name": "Ada"}')
    tenant.patch("/records/person/ada", json={"data": {"name": "Ada L."}})
    person.click("Save")
    expect(person.page.locator(".removed").first).to_contain_text("Ada L.")
    expect(person.page.locator("main")).not_to_contain_text("If-Match")
    person.submit("Save mine anyway")
    assert stored(tenant) == [{"name": "Ada"}]

    tenant.delete("/records/person/ada").raise_for_status()
    person.click("Save")
    person.sees("Not saved: someone has deleted the record")
    assert stored(tenant) == []
    person.submit("Create it again")
    assert tenant.read("/records/person/ada")["data"] == {"name": "Ada"}


def test_an_import_takes_a_charset_and_names_its_failures_as_a_spreadsheet_does(sign_in, tenant):
    rows = ["Staff;;", "name;left;=age", '"Zoë\nand Ada";;3', "", "Bo;01/02/2030;4", *["Cy;;old"] * 150]
    person = sign_in(tenant.key, "/records/person")
    choose_file(person, "\r\n".join(rows).encode("cp1252"))
    start_import(person)
    person.sees("choose its charset in the Import dialog")
    person.choose("Charset", "Western")
    start_import(person)
    person.sees("151 rows failed; these are the first 100")
    person.sees(re.compile("^Row 5: left: .* choose the order of dates in the Import dialog"))
    failures = list(csv.reader(person.download(person.link("Download all failures")).decode("utf-8-sig").splitlines()))
    assert [row for row, _ in failures] == ["Row", *map(str, range(5, 156))]
    assert failures[-1][1].startswith("'=age")
    with person.page.expect_navigation():
        person.press("Escape")
    person.sees("Zoë")


def test_cancel_stops_an_import_and_tells_what_was_stored(sign_in, tenant):
    person = sign_in(tenant.key, "/records/person")
    choose_file(person, "\n".join(["name", *map("n{}".format, range(30_000))]).encode())
    start_import(person)
    person.sees(re.compile(r"^[1-9][\d,]* of 30,000 rows"))
    person.click("Cancel")
    person.sees("Stopped. Created")
    count = len(stored(tenant))
    assert 0 < count < 30_000
    person.sees(f"Created {count:,} records")
    person.sees(f"up to row {count + 1} was handled")
    person.sees(f"The {30_000 - count:,} rows after that were not imported")


def test_an_import_whose_answer_is_lost_still_gives_its_account_and_one_never_begun_stores_nothing(sign_in, tenant):
    person = sign_in(tenant.key, "/records/person")
    person.network.lose_reply("POST .*/import$")
    choose_file(person, b"name\nAda")
    start_import(person)
    person.sees("Created 1 record")
    person.follow("Done")

    person.network.lose_request("POST .*/import$")
    choose_file(person, b"name\nBo")
    start_import(person)
    person.sees("Hookline did not answer")
    person.click("Cancel")
    person.sees("Nothing was stored")
    assert stored(tenant) == [{"name": "Ada"}]
