"""Signing in through an OpenID Connect provider."""

import re
from urllib.parse import urlencode

import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from playwright.sync_api import expect

from tests.integration.gateway.console.fleet import new_name
from tests.integration.gateway.console.provider import OPERATORS


def has_session(person):
    return "hookline_session" in [cookie["name"] for cookie in person.page.context.cookies()]


def test_a_person_lands_where_they_were_going_and_their_session_ends_for_good(new_tab, provider, operator):
    with operator.new_tenant(roles={(group := new_name()): "admin"}) as tenant:
        person = new_tab().go_to_provider("/keys").authorize(address := provider.new_person(group))
    expect(person.page.get_by_role("heading", level=1)).to_have_text("Keys")
    person.sees(f"In {tenant.name} as admin")
    person.sees(address)
    asked, redeemed = provider.requests["/oauth2/authorize"], provider.requests["/oauth2/token"]
    assert asked["code_challenge_method"] == "S256"
    assert asked["code_challenge"] == create_s256_code_challenge(redeemed["code_verifier"])

    copied = person.page.context.cookies()
    person.submit("Sign out")
    person.page.context.add_cookies(copied)
    person.visit("/keys")
    expect(person.page.get_by_role("heading", level=1)).to_have_text("Sign in")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"token": {"nonce": "another"}}, "nonce"),
        ({"token": {"aud": "another"}}, "aud"),
        ({"token": {"iat": 1_000, "exp": 2_000}}, "expired"),
        ({"signature": "foreign"}, "signature"),
        ({"signature": "none"}, "algorithm"),
    ],
)
def test_a_faulty_token_starts_no_session(new_tab, provider, fault, cause):
    person = new_tab().go_to_provider().authorize(provider.new_person(OPERATORS, **fault))
    expect(person.page.get_by_role("alert")).to_contain_text(re.compile(f"not accepted.*{cause}"))
    assert not has_session(person)


def test_an_answer_with_another_state_starts_no_session_nor_does_a_denial(new_tab, provider):
    person = new_tab().go_to_provider()
    asked = provider.requests["/oauth2/authorize"] | {"state": "another"}
    person.page.goto(f"{provider.url}/oauth2/authorize?{urlencode(asked)}")
    person.authorize(provider.new_person(OPERATORS)).sees("the state of another sign-in")
    person.page.reload()
    person.sees("was not begun in this browser")
    person.go_to_provider().page.get_by_role("button", name="Deny").click()
    person.sees("The provider refused")
    assert not has_session(person)


def test_a_person_in_no_group_is_told_so(new_tab, provider):
    person = new_tab().go_to_provider("/jobs").authorize(provider.new_person())
    person.sees("You have no role in any tenant")
    person.submit("Sign out")
    assert not has_session(person)


def test_a_person_switches_between_their_tenants(new_tab, provider, operator):
    group = new_name()
    with operator.new_tenant(roles={group: "admin"}) as own, operator.new_tenant(roles={group: "approve"}) as other:
        person = new_tab().go_to_provider("/site-data").authorize(provider.new_person(group))
        expect(person.page.locator("main button")).to_have_text(sorted([own.name, other.name]))
        person.submit(own.name)
        person.sees("No site data yet")
        person.follow("Switch tenant")
        person.submit(other.name)
        person.sees(f"In {other.name} as approve")
        expect(person.page.get_by_label("Main").get_by_role("link")).to_have_text(["Approvals"])
