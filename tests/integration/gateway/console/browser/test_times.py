"""Times that a person types, in a browser that is nine hours ahead of UTC."""

from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.support.actions import render


def type_time(person, label, moment):
    field = person.field(label)
    box = field.bounding_box()
    person.page.mouse.click(box["x"] + 14, box["y"] + box["height"] / 2)  # on the month
    person.type(f"{moment:%m%d%Y%I%M}{'00' if field.get_attribute('step') else ''}{moment:%p}")


def test_the_next_run_is_moved_in_the_zone_that_the_page_shows_and_a_past_time_asks_first(sign_in, tenant):
    tenant.save("nightly", trigger={"type": "schedule", "cron": "0 3 1 1 *"})
    person = sign_in(tenant.key, "/jobs/nightly")
    person.click("Move the next run")
    assert person.field("Time, GMT+9").input_value().endswith("-01-01T12:00")
    type_time(person, "Time, GMT+9", datetime.now(UTC) + timedelta(hours=4))
    person.click("Move it")
    person.sees("That time passed 5 h ago")
    expect(person.button("Move it anyway")).to_be_visible()
    assert tenant.items("/runs") == []
    type_time(person, "Time, GMT+9", datetime(2099, 5, 6, 9, 30, tzinfo=UTC))
    person.submit("Move it")
    assert tenant.read("/hooks/nightly/schedule")["next_run_at"].startswith("2099-05-06T00:30:00")


def test_batches_are_filtered_in_the_zone_that_the_page_shows(sign_in, tenant):
    tenant.run(render("a"))
    person = sign_in(tenant.key, "/batches")
    an_hour_ago = datetime.now(UTC) + timedelta(hours=8)
    type_time(person, "Since, GMT+9", an_hour_ago)
    person.submit("Filter")
    expect(person.page.locator("tbody .status")).to_have_text(["Success"])
    expect(person.field("Since")).to_have_value(f"{an_hour_ago:%Y-%m-%dT%H:%M}")
