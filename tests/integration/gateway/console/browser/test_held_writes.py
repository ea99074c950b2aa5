"""A record's write that waits for a person."""

import pytest
from playwright.sync_api import expect

from hookline_gateway.console.record_writes import MOST_LINES

ASKS = {"name": "may", "type": "approval", "message": "Allow it?"}
ADA = "/records/person/ada"


@pytest.fixture(autouse=True)
def guarded_record(tenant):
    tenant.put("/entities/person", json={}).raise_for_status()
    tenant.post("/records/person", json={"id": "ada", "data": {"name": "Ada", "pay": 100}}).raise_for_status()
    tenant.save("guard", ASKS, trigger={"type": "record", "entity": "person", "when": "before"})


def held(response):
    assert response.status_code == 202
    return response.json()["id"]


def test_the_record_shows_that_a_write_is_pending_and_the_write_shows_its_difference(sign_in, tenant):
    process = held(tenant.patch(ADA, json={"data": {"pay": 900}}))
    person = sign_in(tenant.key, "/records/person/record?id=ada")
    person.sees("A write to this record is pending")
    person.follow("See the difference")
    person.sees("Change person ada")
    expect(person.page.locator(".removed")).to_contain_text(['"pay": 100'])
    expect(person.page.locator(".added")).to_contain_text(['"pay": 900'])
    person.write("Comment", "Too much, no receipt")
    person.submit("Reject")
    assert "Too much, no receipt" in tenant.read(f"/processes/{process}", wait=10)["reason"]
    person.visit("/records/person/record?id=ada")
    expect(person.page.locator("main")).not_to_contain_text("pending")


def test_approvals_show_each_write_and_which_can_no_longer_be_made(sign_in, tenant):
    held(tenant.delete(ADA))
    change = held(tenant.patch(ADA, json={"published": False}))
    held(tenant.post("/records/person", json={"id": "bo", "data": {"days": [*range(MOST_LINES)]}}))
    person = sign_in(tenant.key, "/approvals")
    creating, changing, deleting = (
        person.page.get_by_role("article").filter(has_text=f"{verb} person") for verb in ("Create", "Change", "Delete")
    )
    expect(creating.locator(".added")).to_have_count(MOST_LINES)
    person.sees("too long to show whole", creating)
    expect(changing.locator(".added")).to_contain_text(["Unpublished"])
    expect(deleting.locator(".removed").nth(1)).to_contain_text('"name": "Ada"')
    expect(person.page.locator("main")).not_to_contain_text("will not be made")
    person.submit(person.button("Approve", changing))
    assert tenant.read(f"/processes/{change}", wait=10)["status"] == "accepted"
    person.point_away()
    person.sees("this write will not be made", deleting)
