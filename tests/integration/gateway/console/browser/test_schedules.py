"""A scheduled job's next runs, and its last one."""

from playwright.sync_api import expect

from tests.support.actions import fail, render

YEARLY = {"type": "schedule", "cron": "0 3 1 1 *"}


def run_now(tenant, job):
    run = tenant.post(f"/hooks/{job}/run").json()["run"]
    return tenant.read(f"/runs/{run}", wait=30)["status"]


def test_a_deactivated_job_has_no_next_runs(sign_in, tenant):
    tenant.save("yearly", trigger=YEARLY)
    person = sign_in(tenant.key, "/jobs/yearly")
    next_runs = person.page.locator("section", has_text="Next runs").get_by_role("listitem")
    expect(next_runs).to_have_count(5)
    person.submit("Deactivate")
    person.sees("yearly is inactive")
    expect(next_runs).to_have_count(0)
    for active in (True, False):  # by someone else
        tenant.save("yearly", trigger=YEARLY, active=active)
        expect(next_runs).to_have_count(5 * active)
    person.follow("Schedules")
    person.sees("Inactive")
    expect(person.page.locator("tbody time")).to_have_count(0)


def test_a_failed_last_run_shows_in_the_list_and_on_the_job_until_one_succeeds(sign_in, tenant):
    tenant.save("yearly", fail("a"), trigger=YEARLY)
    assert run_now(tenant, "yearly") == "error"
    person = sign_in(tenant.key, "/schedules")
    person.follow("Failed")
    person.sees("Run of yearly")
    person.visit("/jobs/yearly")
    person.sees("The last run failed")

    tenant.save("yearly", render("a"), trigger=YEARLY)
    assert run_now(tenant, "yearly") == "success"
    person.follow("Schedules")
    expect(person.link("Success")).to_be_visible()
    person.follow("yearly")
    expect(person.page.get_by_text("The last run failed")).to_have_count(0)


def test_a_next_run_that_someone_has_moved_is_not_moved_back_unseen(sign_in, tenant):
    tenant.save("yearly", trigger=YEARLY)
    path = "/hooks/yearly/schedule"
    shown = tenant.read(path)["next_run_at"]
    person = sign_in(tenant.key, "/jobs/yearly")
    person.click("Move the next run")
    tenant.patch(path, json={"next_run_at": "2099-01-01T00:00:00Z"}).raise_for_status()
    person.click("Move it")
    person.sees("The next run has changed since you opened the page")
    assert tenant.read(path)["next_run_at"].startswith("2099")
    person.submit("Move it anyway")
    assert tenant.read(path)["next_run_at"] == shown
