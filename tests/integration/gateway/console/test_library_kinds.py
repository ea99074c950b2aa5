"""Each kind of the library gets all that the registry promises. A new kind is tested here by being listed there."""

import jsonschema_rs
import pytest
import yaml

from hookline.model.kinds import LIBRARY_KINDS
from hookline_cli.client import Client
from hookline_cli.definitions.applying import Plan
from hookline_cli.definitions.checking import load
from tests.integration.gateway.console.visitor import Html
from tests.support.client import expect

pytestmark = pytest.mark.parametrize("kind", LIBRARY_KINDS, ids=repr)


def links(console, path):
    return Html(console.get(f"/admin{path}").text).values("a", "href")


def test_the_api_keeps_it(tenant, kind):
    written = yaml.safe_load(kind.example)
    path = f"/{kind.collection}/{written['name']}"
    assert expect(tenant.put(path, json=written), 201)["version"] == 1
    assert expect(tenant.put(path, json=tenant.read(path)), 200)["version"] == 1
    assert tenant.items(f"/{kind.collection}") == [tenant.read(path)]
    [fault] = expect(tenant.put(path, json=written | {"no_such_setting": 1}), 422)["errors"]
    assert fault["path"] == "no_such_setting"
    expect(tenant.delete(path), 204)
    assert f"there is no {kind.noun}" in expect(tenant.get(path), 404)["detail"]


def test_the_file_schema_describes_it(tenant, kind):
    validator, written = jsonschema_rs.validator_for(tenant.read("/schema")), yaml.safe_load(kind.example)
    assert validator.is_valid(written)
    assert not validator.is_valid(written | {"no_such_setting": 1})


def test_the_console_saves_and_lists_it(console, kind):
    name, path = yaml.safe_load(kind.example)["name"], f"/{kind.collection}"
    assert f"/admin{path}" in links(console, "/approvals")  # in the menu, or among that page's tabs
    assert f"/admin{path}/edit" in links(console, path)
    assert console.submit(path, text=kind.example).status_code == 204
    assert f"/admin{path}/edit?name={name}" in links(console, path)
    assert console.submit(f"{path}/{name}/delete", version=1).status_code == 204
    assert f"/admin{path}/edit?name={name}" not in links(console, path)


def test_apply_saves_and_prunes_it(tenant, kind, tmp_path):
    written = yaml.safe_load(kind.example)
    expect(tenant.put(f"/{kind.collection}/old", json=written | {"name": "old"}), 201)
    (tmp_path / "one.yaml").write_text(kind.example)
    with Client(tenant.url, tenant.key) as client:
        applied = Plan(client, load([tmp_path], {}), prune=True).carry_out()
        again = Plan(client, load([tmp_path], {})).preview()
    assert [each.change for each in (*applied.saved, *again.saved)] == ["created", "unchanged"]
    assert [each["name"] for each in tenant.items(f"/{kind.collection}")] == [written["name"]]
