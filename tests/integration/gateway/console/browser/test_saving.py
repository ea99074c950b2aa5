"""Saving from an editor loses nothing: neither what was written, nor what someone else has saved meanwhile."""

import re

from playwright.sync_api import expect

from tests.integration.gateway.console.browser.editing import TEMPLATE, TESTS, append, text_in
from tests.support.actions import render

WRITTEN = """\
# Why this job exists.
name: main
trigger: {type: job}
priority: medium  # the default, on purpose

actions: [{name: a, type: render_template, template: Hello}]
"""


def save_text(tenant, text=WRITTEN):
    tenant.put("/hooks/main/source", json={"text": text}).raise_for_status()


def test_comments_and_a_typed_test_survive_a_save_and_deactivating(sign_in, tenant):
    save_text(tenant)
    person = sign_in(tenant.key, "/jobs/main/edit")
    append(person, "# And more.")
    person.click(person.page.get_by_role("tab", name="Test", exact=True))
    append(person, "# Mine.", TESTS)
    typed = text_in(person, "tests")
    person.double_click("Save")
    person.sees("it is still version 1")
    person.submit("Deactivate")
    person.follow("Edit")
    assert text_in(person) == WRITTEN.replace("main\n", "main\nactive: false\n") + "# And more."
    assert text_in(person, "tests") == typed and typed.endswith("# Mine.")


def test_a_version_opened_while_another_is_saved_does_not_replace_it_unseen(sign_in, tenant):
    for number in (1, 2, 3):
        tenant.save("main", render("a", f"text {number}"))
    person = sign_in(tenant.key, "/jobs/main/versions")
    tenant.save("main", render("a", "theirs"), active=False)
    person.follow("Open in the editor")
    person.sees("This page holds version 3")
    person.click("Save")
    person.sees("someone has saved version 4 since")
    append(person, "title: Mine")
    person.sees("template: theirs", person.page.locator("#refusal .removed"))
    assert tenant.read("/hooks/main")["version"] == 4

    person.double_click("Save mine anyway")
    person.sees("Saved main as version 5. It stays inactive")
    job = tenant.read("/hooks/main")
    assert (job["version"], job["title"], job["active"]) == (5, "Mine", False)


def test_an_earlier_version_of_a_deactivated_job_stays_off(sign_in, tenant):
    save_text(tenant, WRITTEN + "active: true\n")
    tenant.save("main", render("b"))
    person = sign_in(tenant.key, "/jobs/main")
    person.submit("Deactivate")
    person.follow("Versions")
    person.follow("Version 1")
    person.follow("Open in the editor")
    person.sees("The job stays inactive")
    person.submit("Save")
    assert tenant.read("/hooks/main/source")["text"] == WRITTEN + "active: false\n"
    assert (tenant.read("/hooks/main")["version"], tenant.read("/hooks/main")["active"]) == (4, False)


def test_the_second_of_two_who_save_a_template_is_shown_the_difference(sign_in, tenant):
    tenant.put("/templates/a.txt", content="Hello")
    people = [sign_in(tenant.key, "/templates/edit?path=a.txt") for _ in range(2)]
    for person, name in zip(people, ("Ada", "Bo"), strict=True):
        append(person, f" {name}", TEMPLATE)
    first, second = people
    first.submit("Save")
    second.click("Save")
    expect(second.page.locator(".conflict .diff")).to_contain_text(re.compile(r"- Hello Ada.*\+ Hello Bo", re.S))
    assert (tenant.get("/templates/a.txt").text, text_in(second)) == ("Hello Ada", "Hello Bo")

    tenant.put("/templates/a.txt", content="Hello Cy")  # the button is for the version that was shown, and no other
    second.click("Save mine anyway")
    second.sees("- Hello Cy")
    second.submit("Save mine anyway")
    assert tenant.get("/templates/a.txt").text == "Hello Bo"


def test_a_changed_job_is_not_deleted_and_a_deleted_one_is_not_saved_unasked(sign_in, tenant):
    save_text(tenant)
    person = sign_in(tenant.key, "/jobs/main")
    tenant.save("main", render("theirs"))
    person.click("Delete")
    person.click(person.button("Delete", person.dialog))
    person.sees("Not deleted: someone has saved version 2 since")
    person.follow("See what has changed")
    person.sees("name: theirs")

    person.follow("Edit")
    tenant.delete("/hooks/main").raise_for_status()
    append(person, "title: Mine")
    person.click("Save")
    person.sees("someone has deleted the job")
    assert tenant.get("/hooks/main").status_code == 404
    person.submit("Create it again")
    assert tenant.read("/hooks/main")["title"] == "Mine"


def test_a_draft_outlives_a_cut_network_an_ended_session_and_a_lost_answer(sign_in, tenant):
    save_text(tenant)
    person = sign_in(tenant.key, "/jobs/main/edit")
    person.sees("No errors or warnings")
    person.network.cut()
    append(person, "title: Mine")
    person.click("Save")
    person.sees(re.compile("not saved", re.I), person.page.locator("#refusal"))
    person.network.mend()

    person.page.context.clear_cookies()
    person.click("Save")
    person.sees("sign in again in another tab")
    sign_in(tenant.key).page.close()

    person.network.lose_reply("POST /admin/editor/save")
    person.click("Save")
    person.sees(re.compile("not saved", re.I), person.page.locator("#refusal"))
    person.click("Save")
    person.sees("Saved main as version 2")
    assert tenant.read("/hooks/main/source")["text"] == WRITTEN + "title: Mine"


def test_a_test_typed_after_a_lost_answer_is_not_taken_for_a_repeat(sign_in, tenant):
    save_text(tenant)
    person = sign_in(tenant.key, "/jobs/main/edit")
    person.click(person.page.get_by_role("tab", name="Test", exact=True))
    append(person, "# One.", TESTS)
    person.network.lose_reply("POST /admin/editor/save")
    person.click("Save")
    person.sees("Hookline did not answer")
    append(person, " Two.", TESTS)
    person.click("Save")
    person.submit("Save mine anyway")
    assert tenant.read("/hooks/main/source")["tests"].endswith("# One. Two.")
