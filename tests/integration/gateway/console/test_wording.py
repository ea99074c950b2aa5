"""Whatever is wrong with an address or a form, the message has no header, pattern or route in it."""

import json
import re
from urllib.parse import quote

import pytest

from hookline_gateway.console.areas import all_areas
from tests.integration.gateway.console.visitor import Visitor, text_of
from tests.support.actions import on_web

pytestmark = pytest.mark.parametrize("server", ["embedded"], indirect=True)

FOR_PROGRAMS = re.compile(
    r"If-(None-)?Match|ETag|Idempotency-Key|/api/v1|\broute\b|\bpattern\b|\^[\[(]|\{\d+,\d+\}|\?\w+="
)
NAMES = "name path id key job batch element action topic status cursor prefix order version over since question"
ROUTES = [(method, path) for area in all_areas() for method, path, _ in area.handlers]


def leaks(visitor, in_path, elsewhere):
    values, found = dict.fromkeys(NAMES.split(), elsewhere), {}
    for method, route in ROUTES:
        path = re.sub(r"\{.*?\}", quote(in_path), route)
        if method == "GET":
            response = visitor.get(path, params=values)
        else:
            response = visitor.submit(path.removeprefix("/admin"), **values)
        assert response.status_code < 500, f"{method} {path}"
        if response.is_error and FOR_PROGRAMS.search(text := text_of(response)):
            found[f"{method} {route}"] = text
    return found


@pytest.mark.parametrize(("in_path", "elsewhere"), [("a b", "a b/\x00"), ("main", "a b/\x00"), ("main", "7")])
def test_no_refusal_speaks_to_a_program(operator, tenant, console, in_path, elsewhere):
    tenant.save("main")
    tenant.put("/entities/main", json={}).raise_for_status()
    with Visitor(operator.url, operator.key) as as_operator:
        assert leaks(console, in_path, elsewhere) | leaks(as_operator, in_path, elsewhere) == {}


def test_nor_does_a_finding_or_a_warning(operator, tenant, console):
    job = {"name": "main", "trigger": on_web("a", {"type": "hmac", "secret": "a", "header": "a b"}), "actions": []}
    checked = text_of(console.submit("/editor/check", text=json.dumps(job)))
    operator.put(f"/tenants/{tenant.name}/sources/shop", json={"format": "debezium"}).raise_for_status()
    with Visitor(operator.url, operator.key) as as_operator:
        warned = as_operator.read(f"/tenants/{tenant.name}")
    assert "must be letters, digits" in checked and "has no Kafka" in warned
    assert [text for text in (checked, warned) if FOR_PROGRAMS.search(text)] == []
