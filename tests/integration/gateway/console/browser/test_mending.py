"""Pausing, replaying, rerunning and releasing, and what the pages show of groups and holds."""

from playwright.sync_api import expect

from tests.support.actions import on_event, render
from tests.support.client import action
from tests.support.waiting import eventually

DIVIDE = render("a", "{{ 6 // event.getData() }}")


def confirm(person, button):
    person.click(button)
    person.submit(person.button(button, person.dialog))


def test_a_job_is_paused_mended_and_unpaused_only_at_the_version_that_was_seen(sign_in, tenant):
    tenant.save("main", render("a", "old"))
    person = sign_in(tenant.key, "/jobs/main")
    person.submit("Pause")
    expect(person.page.locator(".title")).to_contain_text("Paused")
    batch = tenant.start("main")
    eventually(lambda: tenant.log(batch)[-1]["type"] == "paused")
    person.visit("/jobs")
    expect(person.page.locator("tbody .status")).to_have_text(["Paused"])
    person.follow("main")
    tenant.save("main", render("a", "mended"))
    person.click("Unpause")
    person.sees("someone has saved version 2")
    assert tenant.read("/hooks/main")["paused"]
    person.page.reload()
    person.submit("Unpause")
    expect(person.page.locator(".title")).to_contain_text("Active")
    assert action(tenant.ended(batch), "a")["result"]["content"] == "mended"
    person.visit(f"/batches/{batch}")
    expect(person.page.locator("#stops")).to_contain_text("Paused:")


def test_a_batch_that_holds_its_place_is_found_released_and_run_again(sign_in, tenant):
    hold = {"limit": 1, "on_error": "hold"}
    tenant.save("main", DIVIDE, concurrency=hold)
    failed, behind = tenant.start("main", 0), tenant.start("main", 1)
    tenant.ended(failed)
    person = sign_in(tenant.key, "/batches")
    person.choose("Holding", "yes")
    person.submit("Filter")
    expect(person.page.locator("tbody .tag")).to_have_text(["holding"])
    person.visit(f"/batches/{behind}")
    person.sees("concurrency: 1, a failure holds")
    person.follow(person.page.locator(".callout a.id"))
    person.sees("It holds its place")
    confirm(person, "Release")
    assert tenant.ended(behind)["status"] == "success"
    expect(person.button("Release")).to_have_count(0)
    tenant.save("main", render("a"), concurrency=hold)
    confirm(person, "Rerun")
    expect(person.page.locator(".title")).to_contain_text("Success")
    expect(person.page.locator(".facts div", has_text="Rerun of")).to_contain_text(failed[:13])
    assert len(tenant.items("/batches")) == 3


def test_missed_events_are_counted_then_replayed_into_a_group_that_each_of_them_leads_to(sign_in, tenant):
    events = [tenant.dispatched(tenant.publish("x", number))["id"] for number in (71, 72)]
    tenant.save("main", DIVIDE, trigger=on_event("x"), group={"size": 2, "seconds": 3_600})
    person = sign_in(tenant.key, "/jobs/main")
    person.click("Replay…")
    person.submit("Count them")
    assert tenant.items("/batches") == []
    person.double_click("Replay 2 events")
    person.sees("Replayed 2 events")
    [batch] = tenant.items("/batches")
    assert sorted(tenant.ended(batch["id"])["event_ids"]) == sorted(events)
    person.follow("Back to the list")
    person.follow("main")
    rows = person.page.locator("#group tr")
    expect(rows.locator("code")).to_have_text(["71", "72"])
    person.follow(rows.last.get_by_role("link"))
    expect(person.page.locator("#again .tag")).to_have_text(["replayed"])

    *_, second = (tenant.publish("x", number) for number in (1, 2))
    tenant.batches_of(second)
    person.visit(f"/events/{second}")
    person.sees("It ran")
