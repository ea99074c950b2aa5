"""Ids by their start, tenants by their start, files by a part, a tenant's keys, and what a person refused."""

import unicodedata

import pytest
from sqlalchemy import insert, update

from hookline.core.streams.tables import batches
from hookline.features.files.reading import MOST_SEARCHED
from hookline.features.files.tables import files
from hookline.model.ids import short_id
from hookline.model.values import dump_json
from tests.support.actions import render, stop
from tests.support.client import expect
from tests.support.dead_letters import database_of
from tests.support.waiting import eventually


@pytest.fixture
async def database(server):
    opened = database_of(server)
    yield opened
    await opened.close()


def test_an_id_is_found_by_its_start_in_its_own_tenant_only(tenant, other_tenant):
    batch = tenant.run(render("a"))["id"]
    for start in (short_id(batch), batch):
        assert {"collection": "batches", "id": batch} in tenant.items(f"/ids/{start}")
        assert other_tenant.items(f"/ids/{start}") == []
    assert [tenant.items(f"/ids/{start}") for start in (batch[:7], batch[1:14], "%00", "_" * 13)] == [[]] * 4


def test_tenants_are_paged_by_the_start_of_their_names(operator):
    for name in ("start", "start.a", "start_z", "starts", "stars", "stas"):
        expect(operator.post("/tenants", json={"name": name}), 201)
    found = operator.items("/tenants", prefix="start", limit=1)
    assert [each["name"] for each in found] == ["start", "start.a", "start_z", "starts"]


def test_the_operator_reaches_a_key_only_under_its_own_tenant(operator, tenant, other_tenant):
    key = expect(tenant.post("/keys", json={"name": "spare"}), 201)["id"]
    assert operator.items(f"/tenants/{tenant.name}/keys", limit=1) == tenant.items("/keys")
    assert operator.get("/tenants/nobody/keys").status_code == 404
    statuses = [
        operator.delete(f"/tenants/{each.name}/keys/{key}").status_code for each in (other_tenant, tenant, tenant)
    ]
    assert statuses == [404, 204, 404]


async def test_a_search_of_files_reads_a_bounded_page_and_misses_none(tenant, database):
    row = {"tenant": tenant.name, "size": 0, "content_type": "text/plain", "sha256": "", "key": "none"}
    for start in range(0, MOST_SEARCHED, 1_000):
        rows = [row | {"name": f"/a/{number}"} for number in range(start, start + 1_000)]
        await database.run(insert(files).values(rows), tenant.name)
    names = ["/b/ZOË.txt", unicodedata.normalize("NFD", "/c/zoë.txt")]
    for name in names:
        expect(tenant.put(f"/files{name}", content="a"), 201)
    first = tenant.read("/files", contains="Zoë")
    assert first["items"] == [] and first["next"]
    assert [each["name"][:3] for each in tenant.items("/files", contains="Zoë", limit=1)] == ["/b/", "/c/"]
    assert len(tenant.read("/files", contains="Zoë", prefix="/c")["items"]) == 1


async def test_a_bulk_retry_includes_what_a_person_refused_unless_told_not_to(tenant, database):
    tenant.save("ask", {"name": "may", "type": "approval"})
    refused = tenant.start("ask")
    eventually(lambda: tenant.read(f"/batches/{refused}", wait=5)["question"])
    expect(tenant.post(f"/batches/{refused}/resume", json={"approved": False}), 202)
    tenant.ended(refused)
    tenant.run(stop(status="error", message='"message":"the approval was refused by x","code":"refused"}'))

    def counts():
        return [tenant.read("/bulk/retry", **query)["count"] for query in ({}, {"include_refused": False})]

    assert counts() == [2, 1]
    for message in ("the approval was refused by admin", "the agent handed over, and admin refused"):
        as_first_released = dump_json({"action": "may", "message": message})
        await database.run(update(batches).where(batches.c.id == refused).values(error=as_first_released), tenant.name)
        assert counts() == [2, 1]
    assert expect(tenant.post("/bulk/retry", params={"include_refused": False}), 200)["done"] == 1
    assert tenant.read(f"/batches/{refused}")["status"] == "error"
