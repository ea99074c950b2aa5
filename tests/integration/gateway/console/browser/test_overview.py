"""Overview counts what happened, and its bars lead to what they count."""

import re
from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.support.actions import on_event, render
from tests.support.client import cloud_event
from tests.support.waiting import eventually

FAILS_IF_TOLD = render("a", "{{ (none if event.getData() else 1) | required }}")


def figure(person, title):
    return person.page.locator("section", has=person.page.get_by_role("heading", name=title, exact=True)).locator("p")


def listed_by_bars(person, kind):
    """Clicks each bar of a chart, checks that its list is as long as it says, and gives the statuses listed."""
    chart, found = person.page.url, []
    bars = person.page.locator(f".chart.{kind} a:has(.bar)")
    expect(bars.first).to_be_visible()
    for address in [bar.get_attribute("href") for bar in bars.all()]:
        bar = person.page.locator(f'.chart.{kind} a[href="{address}"]')
        said = int(bar.locator("title").text_content().split()[0])
        person.follow(bar.locator(".bar"))
        statuses = person.page.locator("tbody .status")
        expect(statuses).to_have_count(said)
        found += statuses.all_inner_texts()
        person.page.goto(chart)
    return sorted(found)


def test_a_bar_leads_to_the_batches_that_ended_in_it_and_were_created_before_it(sign_in, tenant):
    tenant.save("main", {"name": "may", "type": "approval"})
    failing, passing = tenant.start("main"), tenant.start("main")
    for batch in (failing, passing):
        assert tenant.read(f"/batches/{batch}", wait=10)["status"] == "waiting"
    step_of_creation = datetime.now(UTC).timestamp() // 15
    person = sign_in(tenant.key, "/batches")
    eventually(lambda: datetime.now(UTC).timestamp() // 15 > step_of_creation)
    for batch in (failing, passing):
        tenant.post(f"/batches/{batch}/resume", json={"approved": batch == passing}).raise_for_status()
        tenant.ended(batch)
    person.visit("?period=15m")
    assert listed_by_bars(person, "error") == ["Error"]
    assert listed_by_bars(person, "running") == ["Error", "Success"]


def test_the_share_of_failures_counts_batches_that_were_not_kept(sign_in, tenant):
    tenant.save("main", FAILS_IF_TOLD, trigger=on_event("tick"), persistence="errors")
    tenant.post("/events", json=[cloud_event("tick", number < 3) for number in range(100)]).raise_for_status()
    eventually(lambda: sum(step["ended"] for step in tenant.read("/activity")["steps"]) == 100)
    eventually(lambda: len(tenant.items("/batches")) == 3)
    person = sign_in(tenant.key, "/batches")
    person.follow("Overview")
    expect(figure(person, "Failures")).to_have_text("3 failed, 3% of them")
    expect(figure(person, "Throughput")).to_have_text(re.compile("^100 ended"))
    person.follow("Jobs")
    person.sees("Only failures are kept")


def test_an_outage_stays_in_the_chart_after_its_batches_are_retried(sign_in, tenant):
    tenant.save("main", FAILS_IF_TOLD)
    batches = [tenant.ended(tenant.start("main", True))["id"] for _ in range(3)]
    tenant.save("main", render("a"))
    assert {tenant.retry(batch, latest_version=True)["status"] for batch in batches} == {"success"}
    person = sign_in(tenant.key)
    expect(figure(person, "Failures")).to_have_text("3 failed, 50% of them")
    expect(person.page.get_by_text("No batch has failed")).to_have_count(0)
    assert listed_by_bars(person, "error") == ["Success"] * 3
    person.follow("Those that failed")
    expect(person.page.locator("tbody .status")).to_have_count(3)
