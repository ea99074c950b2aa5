"""The tests that the editor offers pass as they are."""

import re

import pytest

from hookline_gateway.console.areas.job_editor import starters
from tests.integration.gateway.console.visitor import Html, text_of
from tests.support.waiting import eventually

pytestmark = pytest.mark.parametrize("server", ["embedded"], indirect=True)


def offered(console, text):
    return Html(console.submit("/editor/samples", text=text).text).values("button", "data-adds-test")


@pytest.mark.parametrize("starter", starters())
def test_the_prefilled_test_passes_and_reaches_every_action(console, starter):
    page, text = console.get(f"/admin/new-job?starter={starter}").text, starters()[starter].text
    prefilled = Html(re.search(r'(?s)<textarea id="tests"[^>]*>\n(.*?)</textarea>', page)[1]).text
    assert "run:" not in prefilled
    outcome = text_of(console.submit("/editor/test", text=text, tests=prefilled))
    assert outcome.startswith("1 passed"), outcome
    assert all(name in outcome for name in re.findall(r"- name: (\S+)", text))


def test_a_real_request_and_a_real_change_are_offered_without_credentials(tenant, console):
    web, record = starters()["web"].text, starters()["record"].text.replace("[created]", "[updated]")
    tenant.put("/entities/person", json={})
    for text in (web, record):
        console.submit("/editor/save", text=text)
    tenant.web("greet/Zoë?lang=de", "GET", headers={"X-Token": "hunter22"}).raise_for_status()
    tenant.post("/records/person", json={"id": "7", "data": {"email": "a@example.com", "name": "Ada"}})
    tenant.patch("/records/person/7", json={"data": {"name": "Bo"}})
    for text, expected in ((web, "Hello, Zoë"), (record, "Hello Bo")):
        [real] = eventually(lambda text=text: offered(console, text)[1:])
        outcome = text_of(console.submit("/editor/test", text=text, tests=real))
        assert outcome.startswith("1 passed") and expected in outcome and "hunter22" not in real
