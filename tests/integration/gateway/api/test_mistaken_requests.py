"""A parameter that counts for nothing, and a key that is not enough."""

import re

import pytest

from tests.integration.gateway.api.test_isolation import OWN, furnish
from tests.support.actions import on_web
from tests.support.client import Api, expect


def operations(client):
    paths = client.read(f"{client.url}/openapi.json")["paths"]
    return [(method, path.removeprefix("/api/v1")) for path, methods in paths.items() for method in methods]


def test_every_route_names_an_unknown_parameter_and_a_list_does_so_in_its_body(tenant, operator):
    names, lists = furnish(tenant), []
    for route in [path for method, path in operations(tenant) if method == "get" and not path.startswith("/bulk/")]:
        own = {"name": tenant.name} if route.startswith("/tenants") else {}
        path = re.sub(r"\{(\w+)\}", lambda found, own=own: (names | own).get(found[1], OWN), route)
        client = operator if route.startswith(("/tenants", "/dead-letters")) else tenant
        if not (response := client.get(path, params={"stauts": "error"})).is_success:
            continue
        assert "stauts" in response.headers["Hookline-Warning"], route
        if response.text.startswith('{"items":'):
            assert [each["path"] for each in response.json()["warnings"]] == ["stauts"], route
            assert "warnings" not in client.read(path, limit=1), route
            lists.append(route)
    assert {"/batches", "/approvals", "/events", "/records/{entity}", "/activity/jobs", "/tenants"} <= set(lists)


@pytest.mark.parametrize(
    ("query", "code", "told"),
    [
        ("stauts=error", "unknown_parameter", "did you mean 'status'?"),
        ("status=error&status=queued", "repeated_parameter", "only the last counts"),
        ("%0D%0Ax%E2%82%AC%FF=1", "unknown_parameter", "the known ones are job, status"),
    ],
)
def test_a_warning_says_what_to_do(tenant, query, code, told):
    response = tenant.get(f"/batches?{query}")
    [warning] = expect(response, 200)["warnings"]
    assert warning["code"] == code and told in warning["message"] and told in response.headers["Hookline-Warning"]


def test_what_a_route_takes_is_not_warned_of(tenant):
    expect(tenant.put("/entities/e", json={}), 201)
    for path in ("/records/e?order=a&order=-b", "/events?type=x", "/batches?job=a&job=a&since=2020-01-01T00:00:00Z"):
        assert tenant.read(path) == {"items": [], "next": None}
    assert tenant.get("/records/e?entity=x").json()["warnings"]


def test_warnings_are_few_and_short_and_reach_writes_too(tenant):
    many = {f"{number}{'x' * 500}": 1 for number in range(30)}
    assert len(tenant.get("/hooks", params=many).content) < 5_000
    assert "'expires_days'" in tenant.put("/files/a?expire_days=1", content=b"a").headers["Hookline-Warning"]


@pytest.mark.parametrize(
    ("has", "method", "path", "least"),
    [
        ("publish", "GET", "/batches", "read"),
        ("web", "GET", "/records/e", "read"),
        ("web", "POST", "/events", "publish"),
        ("read", "DELETE", "/records/e/1", "publish"),
        ("publish", "PUT", "/hooks/j", "admin"),
        ("read", "POST", "/web", "web"),
        ("admin", "GET", "/tenants", "operator"),
        ("operator", "GET", "/batches", "read"),
    ],
)
def test_a_refusal_names_the_least_scope_that_would_do(tenant, operator, has, method, path, least):
    def ask(scope):
        key = operator.key if scope == "operator" else tenant.post("/keys", json={"scope": scope}).json()["api_key"]
        with Api(tenant.url, key) as client:
            return client.request(method, f"{tenant.url}/web/{tenant.name}/j" if path == "/web" else path)

    tenant.save("j", trigger=on_web("j") | {"auth": {"type": "api_key"}})
    refusal = expect(ask(has), 403)
    assert refusal["least_scope"] == least and least in refusal["detail"].partition("needs")[2]
    assert ask(least).status_code != 403
