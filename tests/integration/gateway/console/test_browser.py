"""The console in real Chromium. Any error in the browser's own console, a refusal by the policy too, fails a test."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from local_cluster import programs
from tests.integration.gateway.console.furniture import LARGE, LISTS
from tests.support.actions import fail, render, when
from tests.support.recorder import Answer
from tests.support.waiting import TIMEOUT_S

pytestmark = pytest.mark.parametrize("server", ["cluster"], indirect=True)

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server"]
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


@pytest.fixture(scope="module")
def browser():
    """Not of the session: while Playwright runs, its event loop keeps other tests from starting theirs."""
    expect.set_options(timeout=TIMEOUT_S * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=programs.chromium(), args=OFFLINE)


@pytest.fixture
def sign_in(browser, server):
    context, errors = browser.new_context(base_url=server.url, timezone_id="Asia/Tokyo"), []
    context.on("console", lambda message: message.type in ("error", "warning") and errors.append(message.text))
    context.on("weberror", lambda error: errors.append(error.error.message))

    def as_key(key, path=""):
        page = context.new_page()
        page.goto(f"/admin{path}")
        page.get_by_label("Key").fill(key)
        page.keyboard.press("Enter")
        page.wait_for_url(lambda url: "sign-in" not in url)
        return page

    yield as_key
    context.close()
    assert [error for error in errors if not re.search(r"(status of|Error Code) 4\d\d", error)] == []


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def test_a_job_is_created_fails_is_mended_backtested_and_retried(sign_in, tenant, remote):
    old, new = remote.on("/old", Answer(410, b"moved for good")), remote.url("/new")
    page = sign_in(tenant.key)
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


def test_the_slider_shows_the_batch_as_it_was_at_each_entry(sign_in, tenant):
    batch = tenant.run(render("first", "Hello"), fail("second"))["id"]
    page = sign_in(tenant.key, f"/batches/{batch}")
    actions = page.locator("#state summary strong")
    expect(actions).to_have_text(["first", "second"])
    page.get_by_role("slider").press("Home")
    expect(page.locator(".moment")).to_contain_text(re.compile("Entry 1 of 5.*Queued", re.S))
    expect(actions).to_have_count(0)
    page.keyboard.type("]]")
    expect(page.locator(".moment")).to_contain_text(re.compile("Entry 3 of 5.*Running", re.S))
    expect(page.get_by_text('"Hello"')).to_be_visible()
    expect(page.locator("#way .unreached strong")).to_have_text(["second"])
    page.reload()
    expect(actions).to_have_text(["first"])
    page.get_by_role("slider").press("End")
    expect(page.get_by_text('"Hello"')).to_be_hidden()
    page.locator("#way .node", has_text="first").click()
    expect(page.get_by_text('"Hello"')).to_be_visible()


def test_the_list_updates_itself_and_a_person_approves_rejects_and_cancels(sign_in, tenant):
    tenant.save("ask", {"name": "may", "type": "approval", "message": "Pay {{ event.getData() }}?"})
    page = sign_in(tenant.key, "/batches")
    expect(page.get_by_text("No batches yet")).to_be_visible()
    ada, bo, cy = (tenant.start("ask", name) for name in ("Ada", "Bo", "Cy"))
    expect(page.locator("tbody .status")).to_have_text(["Waiting"] * 3)

    click(page, "Approvals", "link")
    asked = page.get_by_role("article")
    asked.filter(has_text="Pay Ada?").get_by_label("Data for the job").fill(f"[{LARGE}]")
    click(asked.filter(has_text="Pay Ada?"), "Approve")
    expect(asked).to_have_count(2)
    page.wait_for_load_state()
    click(asked.filter(has_text="Pay Bo?"), "Reject")
    expect(asked).to_have_count(1)
    assert tenant.ended(ada)["actions"][0]["result"] == {"approved": True, "data": [LARGE]}
    assert "refused by admin" in tenant.ended(bo)["error"]["message"]

    page.goto(f"/admin/batches/{cy}")
    click(page, "Cancel the batch")
    click(page.get_by_role("dialog"), "Cancel the batch")
    expect(page.locator(".title")).to_contain_text("Cancelled")


def test_the_keyboard_alone_finds_edits_and_runs_a_job(sign_in, tenant):
    for name in ("alpha", "beta"):
        tenant.save(name, render("a", "Hello"))
    page = sign_in(tenant.key)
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
    page = sign_in(tenant.key, path)
    line = page.locator("#main .editor .line:visible", has_text="Hello").first.bounding_box()
    page.mouse.click(line["x"] + line["width"] - 40, line["y"] + line["height"] / 2)
    page.keyboard.type(" gj")  # outside a field, these keys go to the jobs
    expect(page.locator(".editor textarea").first).to_have_value(re.compile("Hello gj\n"))


def test_every_page_loads_without_an_error_and_fits_a_narrow_screen(sign_in, furnished):
    page = sign_in(furnished.tenant.key)
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    click(page, "Light or dark")
    page.set_viewport_size({"width": 375, "height": 700})
    for path in (*LISTS, *furnished.pages):
        assert page.goto(f"/admin{path}").ok, path
        assert page.evaluate("document.documentElement.scrollWidth") == 375, path
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_a_read_key_is_shown_no_button_that_changes_something(sign_in, furnished):
    page = sign_in(furnished.tenant.post("/keys", json={"scope": "read"}).json()["api_key"])
    offered = set()
    for path in (*LISTS, *furnished.pages):
        page.goto(f"/admin{path}")
        offered |= set(page.locator("main button:visible:not(.copy)").all_inner_texts())
    assert offered - {""} == {"Filter", "Flow", "Live"}


def test_failed_batches_are_counted_and_then_retried_and_waiting_ones_cancelled(sign_in, tenant):
    failed = tenant.run(fail("a"))["id"]
    tenant.save("main", {"name": "a", "type": "approval"})
    page = sign_in(tenant.key, "/batches")
    click(page, "Retry failed…", "link")
    page.get_by_label("latest version").check()
    assert tenant.read(f"/batches/{failed}")["status"] == "error"
    click(page, "Retry 1 failed batch")
    click(page, "Back to the list", "link")
    expect(page.locator("tbody .status")).to_have_text(["Waiting"])
    click(page, "Cancel unended…", "link")
    click(page, "Cancel 1 unended batch")
    click(page, "Back to the list", "link")
    expect(page.locator("tbody .status")).to_have_text(["Cancelled"])


def test_a_refused_save_says_why_even_after_the_drafts_check(sign_in, tenant):
    tenant.save("main", render("a"))
    page = sign_in(tenant.key, "/jobs/main/edit")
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
    page = sign_in(tenant.key, "/templates/edit?path=a.txt")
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
    page = sign_in(tenant.key, "/jobs/main/edit")
    page.context.clear_cookies()
    editor = page.get_by_label("The job, as YAML")
    editor.fill(editor.input_value() + "title: Mine\n")
    click(page, "Save")
    expect(page.locator("#findings")).to_contain_text("sign in again in another tab")
    sign_in(tenant.key).close()
    click(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved main as version 2")


def test_site_data_comes_through_its_form_unchanged(sign_in, tenant):
    tenant.set("odd", value := "a\r\nb\x00\ud800")
    page = sign_in(tenant.key, "/site-data")
    click(page, "Change")
    click(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved odd")
    assert tenant.read("/site-data/odd")["value"] == value


def test_a_template_with_a_warning_can_be_mended_and_saved_again(sign_in, tenant):
    page = sign_in(tenant.key, "/templates/edit")
    page.get_by_label("Path").fill("a.txt")
    for text, outcome in (("{{ x", "Saved, with warnings"), ("x", "Saved a.txt")):
        page.get_by_label("The template").fill(text)
        click(page, "Save")
        expect(page.get_by_text(outcome, exact=True)).to_be_visible()


def test_a_wide_flow_starts_at_its_trigger(sign_in, tenant):
    action = render("last")
    for depth in range(9):
        action = when(f"if-{depth}", "true", action, otherwise=[render(f"else-{depth}")])
    tenant.save("main", action)
    expect(sign_in(tenant.key, "/jobs/main").locator(".node.trigger")).to_be_in_viewport(ratio=1)


def test_a_time_names_its_zone(sign_in, furnished):
    page = sign_in(furnished.tenant.key)
    expect(page.locator(".axis time").first).to_contain_text("GMT+9")
    page.goto("/admin/jobs/nightly")
    expect(page.locator("time[data-form=exact]").first).to_contain_text(re.compile(r"12:00:00.*GMT\+9"))


def test_the_operator_makes_a_tenant_and_sees_its_key_once(sign_in, operator):
    page = sign_in(operator.key)
    click(page, "New tenant")
    page.get_by_label("Name").fill("from-a-browser")
    click(page, "Create")
    key = page.locator("#new-key").inner_text()
    click(page, "Done", "link")
    expect(page.get_by_role("heading", level=1)).to_have_text("from-a-browser")
    assert key.startswith("hk_") and key not in page.content()
    click(page, "Dead letters", "link")
    expect(page.get_by_text("No dead letters")).to_be_visible()
