"""The editors of jobs and templates."""

import re

import pytest
from playwright.sync_api import expect

from tests.integration.gateway.console.furniture import LARGE
from tests.support.actions import render
from tests.support.recorder import Answer

JOB = """\
name: book
trigger: {type: event, event_type: order.paid}
actions:
  - name: post
    type: http_request
    method: POST
    url: %s
    json: {order: "{{ event.getData().id }}"}
"""


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def test_a_job_is_created_fails_is_mended_backtested_and_retried(sign_in, tenant, remote):
    old, new = remote.on("/old", Answer(410, b"moved for good")), remote.url("/new")
    page = sign_in(tenant.key).page
    click(page, "New job", "link")
    editor = page.get_by_label("The job, as YAML")
    editor.fill((JOB % old).replace("method", "methd"))
    expect(page.locator(".line.error")).to_have_text("    methd: POST")
    expect(page.locator(".line.error")).to_have_attribute("data-message", re.compile("did you mean 'method'"))
    editor.fill(JOB % old)
    expect(page.locator("#flow")).to_contain_text(f"POST {old}")
    click(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved book as version 1")

    click(page, "Events", "link")
    click(page, "Send an event")
    page.get_by_label("Type", exact=True).fill("order.paid")
    page.get_by_label("Data, as JSON").fill('{"id": }')
    click(page, "Send")
    expect(page.locator("#send")).to_contain_text("not valid JSON")
    page.get_by_label("Data, as JSON").fill(f'{{"id": {LARGE}}}')
    click(page, "Send")
    click(page, "book", "link")
    expect(page.locator(".callout.error")).to_contain_text(re.compile("Failed at post.*410.*moved for good"))
    expect(page.locator("#action-post")).to_contain_text(str(LARGE))
    failed_batch = page.url

    click(page, "Edit the job", "link")
    editor.fill(editor.input_value().replace(old, new))
    click(page, "Changes", "tab")
    expect(page.locator("#changes .added")).to_contain_text(new)
    click(page, "Test", "tab")
    click(page, "Run the tests")
    expect(page.locator("#test .outcome")).to_contain_text(re.compile(f"1 passed.*{LARGE}", re.S))
    click(page, "Backtest", "tab")
    click(page, "Run the backtest")
    expect(page.locator("#backtest")).to_contain_text("1 of 1 event would differ")
    expect(page.locator("#backtest .added").first).to_contain_text(new)
    assert remote.received("/new") == []
    page.keyboard.press("Control+s")
    expect(page.get_by_role("status")).to_contain_text("Saved book as version 2")

    page.goto(failed_batch)
    click(page, "Retry on version 2")
    expect(page.locator(".title")).to_contain_text("Success")
    assert [request.json() for request in remote.received("/new")] == [{"order": LARGE}]


def test_the_keyboard_alone_finds_edits_and_runs_a_job(sign_in, tenant):
    for name in ("alpha", "beta"):
        tenant.save(name, render("a", "Hello"))
    page = sign_in(tenant.key).page
    keys = page.keyboard
    keys.type("gj")
    page.wait_for_url("**/jobs")
    keys.type("jj\n")
    page.wait_for_url("**/jobs/beta")
    keys.type("/alp\n")
    page.wait_for_url("**/jobs/alpha")
    keys.type("e")
    page.wait_for_url("**/edit")

    editor = page.get_by_label("The job, as YAML")
    editor.press("Control+End")
    keys.press("End")
    keys.press("Tab")
    keys.type("- name: b\ntype: stop")
    expect(page.locator("#flow .node strong")).to_have_text(["Job", "a", "b"])
    keys.press("Escape")
    keys.press("Tab")
    expect(editor).not_to_be_focused()
    keys.press("Control+s")
    page.wait_for_url("**/jobs/alpha")
    keys.type("r")
    for key in ("Tab", "Tab", "Enter"):
        keys.press(key)
    expect(page.locator("#state summary strong")).to_have_text(["a", "b"])


@pytest.mark.parametrize("path", ["/jobs/main/edit", "/templates/edit?path=a.txt"])
def test_a_click_on_a_line_of_an_editor_puts_the_caret_there(sign_in, tenant, path):
    tenant.save("main", render("a", "Hello"), render("b"))
    tenant.put("/templates/a.txt", content="Hello\nand goodbye\n").raise_for_status()
    page = sign_in(tenant.key, path).page
    line = page.locator("#main .editor .line:visible", has_text="Hello").first.bounding_box()
    page.mouse.click(line["x"] + line["width"] - 40, line["y"] + line["height"] / 2)
    page.keyboard.type(" gj")  # outside a field, these keys go to the jobs
    expect(page.locator(".editor textarea").first).to_have_value(re.compile("Hello gj\n"))


def test_a_refused_save_says_why_even_after_the_drafts_check(sign_in, tenant):
    tenant.save("main", render("a"))
    page = sign_in(tenant.key, "/jobs/main/edit").page
    tenant.save("main", render("b"))
    editor = page.get_by_label("The job, as YAML")
    with page.expect_response(lambda reply: "check" in reply.url and "Mine" in reply.request.post_data) as check:
        editor.fill(editor.input_value() + "title: Mine\n")
        editor.press("Control+s")
    check.value.finished()
    expect(page.locator("#findings")).not_to_have_class(re.compile("htmx-request"))
    expect(page.locator("#findings")).to_contain_text("saved version 2 since")


def test_a_template_that_was_warned_of_is_saved_again_but_not_over_another_persons(sign_in, tenant):
    def save(text):
        page.get_by_label("The template").fill(text)
        with page.expect_response(lambda reply: reply.request.method == "POST"):
            click(page, "Save")
        expect(page.locator("#draft")).not_to_have_class(re.compile("htmx-request"))

    tenant.put("/templates/a.txt", content="first")
    page = sign_in(tenant.key, "/templates/edit?path=a.txt").page
    for text in ("{{ one", "{{ two"):
        save(text)
        assert tenant.get("/templates/a.txt").text == text
    expect(page.locator("input[name=version]").first).to_have_value("3")  # that of the button that deletes
    tenant.put("/templates/a.txt", content="theirs")
    save("mine")
    expect(page.locator("#draft .outcome")).to_contain_text("saved version 4 since")
    expect(page.get_by_label("The template")).to_have_value("mine")
    assert tenant.get("/templates/a.txt").text == "theirs"


def test_a_draft_outlives_its_session(sign_in, tenant):
    tenant.save("main", render("a"))
    page = sign_in(tenant.key, "/jobs/main/edit").page
    page.context.clear_cookies()
    editor = page.get_by_label("The job, as YAML")
    editor.fill(editor.input_value() + "title: Mine\n")
    click(page, "Save")
    expect(page.locator("#findings")).to_contain_text("sign in again in another tab")
    sign_in(tenant.key).page.close()
    click(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved main as version 2")


def test_a_template_with_a_warning_can_be_mended_and_saved_again(sign_in, tenant):
    page = sign_in(tenant.key, "/templates/edit").page
    page.get_by_label("Path").fill("a.txt")
    for text, outcome in (("{{ x", "Saved, with warnings"), ("x", "Saved a.txt")):
        page.get_by_label("The template").fill(text)
        click(page, "Save")
        expect(page.get_by_text(outcome, exact=True)).to_be_visible()
