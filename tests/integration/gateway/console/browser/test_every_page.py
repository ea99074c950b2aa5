"""What holds for all pages, and how they are laid out."""

import re

from playwright.sync_api import expect

from tests.integration.gateway.console.furniture import LISTS
from tests.support.actions import render, when


def test_the_chosen_theme_lasts(sign_in, tenant):
    person = sign_in(tenant.key)
    page = person.page
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    person.click("Light or dark")
    person.follow("Jobs")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_a_read_key_is_shown_no_button_that_changes_something(sign_in, furnished):
    person = sign_in(furnished.tenant.post("/keys", json={"scope": "read"}).json()["api_key"])
    offered = set()
    for path in (*LISTS, *furnished.pages):
        person.visit(path)
        offered |= set(person.page.locator("main button:visible:not(.copy)").all_inner_texts())
    assert offered - {""} == {"Filter", "Flow", "Live"}


def test_no_field_hides_a_method_of_its_form(sign_in, furnished):
    """A form has each of its fields as a property, so scripts that call such a method would fail."""
    hiding = """() => [...document.forms].flatMap((form) => [...form.elements].flatMap(({name, id}) => [name, id]))
        .filter((name) => typeof document.createElement("form")[name] === "function")"""
    person, found = sign_in(furnished.tenant.key), {}
    for path in (*LISTS, *furnished.pages):
        person.visit(path)
        found |= dict.fromkeys(person.page.evaluate(hiding), path)
    assert found == {}


def test_a_wide_flow_starts_at_its_trigger(sign_in, tenant):
    action = render("last")
    for depth in range(9):
        action = when(f"if-{depth}", "true", action, otherwise=[render(f"else-{depth}")])
    tenant.save("main", action)
    expect(sign_in(tenant.key, "/jobs/main").page.locator(".node.trigger")).to_be_in_viewport(ratio=1)


def test_a_time_names_its_zone(sign_in, furnished):
    person = sign_in(furnished.tenant.key)
    expect(person.page.locator(".axis time").first).to_contain_text("GMT+9")
    person.visit("/jobs/nightly")
    expect(person.page.locator("time[data-form=exact]").first).to_contain_text(re.compile(r"12:00:00.*GMT\+9"))
