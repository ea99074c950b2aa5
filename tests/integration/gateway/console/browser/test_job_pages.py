"""A page that a job serves, in real Chromium. It shares its address with the console, but not its origin."""

import pytest
from playwright.sync_api import expect

from tests.integration.gateway.console.browser.person import Person
from tests.support.actions import on_web, respond


@pytest.fixture
def person(browser, network):
    """Not from `new_tab`: here the content policy is meant to refuse things."""
    with browser.new_context(base_url=network.url) as context:
        yield Person(context.new_page(), network)


def serve(tenant, path, html, method="GET"):
    reply = respond(headers={"Content-Type": "text/html; charset=utf-8"}, body=html)
    tenant.save(f"{path}-{method}", reply, trigger=on_web(path, methods=[method]), synchronous=True)
    return f"/web/{tenant.name}/{path}"


@pytest.mark.parametrize("enctype", ["application/x-www-form-urlencoded", "multipart/form-data"])
def test_a_page_sends_its_form(person, tenant, enctype):
    form = f"<form method=post enctype={enctype}><label>Name <input name=who></label><button>Send</button></form>"
    serve(tenant, "join", "<h1>Thanks, {{ event.getData().who }}</h1>", "POST")
    person.page.goto(serve(tenant, "join", form))
    person.write("Name", "Zoë <b>")
    person.click("Send")
    expect(person.page.get_by_role("heading")).to_have_text("Thanks, Zoë <b>")


def test_a_page_runs_no_script_and_cannot_send_the_consoles_forms(person, tenant):
    form = f"<form method=post action=/admin/sign-in><input name=key value={tenant.key}><button>Send</button></form>"
    person.page.goto(serve(tenant, "page", f"{form}<script>document.forms[0].remove()</script>"))
    assert person.page.evaluate("origin") == "null"
    person.click("Send")
    expect(person.page.get_by_text("sent from another site")).to_be_visible()
    assert person.page.context.cookies() == []
