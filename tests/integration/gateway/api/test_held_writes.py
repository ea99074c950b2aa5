"""A write that waited for a person, while the world went on."""

import pytest

from tests.support.client import expect

BEFORE_WRITE = {"type": "record", "entity": "page", "when": "before"}
APPROVAL = {"name": "editor", "type": "approval"}


@pytest.fixture
def held(tenant):
    """The process of an update to page `p`."""
    expect(tenant.put("/entities/page"), 201)
    expect(tenant.post("/records/page", json={"id": "p", "data": {"n": 1}}), 201)
    tenant.save("check", APPROVAL, trigger=BEFORE_WRITE)
    process = expect(tenant.patch("/records/page/p", json={"data": {"n": "two"}}), 202)
    tenant.save("check", APPROVAL, trigger=BEFORE_WRITE, active=False)
    return process


def answered(tenant, process, **answer):
    """The process and its batch, ended."""
    expect(tenant.post(f"/batches/{process['batches'][0]}/resume", json=answer), 202)
    return tenant.read(f"/processes/{process['id']}", wait=30), tenant.ended(process["batches"][0])


@pytest.mark.parametrize(
    ("method", "path", "body", "cause"),
    [
        ("PUT", "/entities/page", {"schema": {"properties": {"n": {"type": "integer"}}}}, "data.n"),
        ("PATCH", "/records/page/p", {"data": {"n": 3}}, "has changed since"),
        ("DELETE", "/records/page/p", None, "has changed since"),
    ],
)
def test_an_approved_write_that_cannot_be_made_fails_its_batch(tenant, held, method, path, body, cause):
    tenant.request(method, path, json=body).raise_for_status()
    process, batch = answered(tenant, held, approved=True)
    assert (process["status"], batch["status"]) == ("rejected", "error")
    assert cause in process["reason"] and batch["error"]["message"] == f"the write was not made: {process['reason']}"
    assert "two" not in str(tenant.items("/records/page"))


def test_a_new_schema_that_the_write_fits_is_no_obstacle(tenant, held):
    expect(tenant.put("/entities/page", json={"schema": {"required": ["n"]}}), 200)
    process, batch = answered(tenant, held, approved=True, comment="Reads well")
    assert (process["status"], process["reason"], batch["status"]) == ("accepted", "Reads well", "success")
    assert tenant.read("/records/page/p")["data"] == {"n": "two"}


def test_a_batch_whose_process_has_ended_does_not_ask_again(tenant, held):
    process, batch = answered(tenant, held, approved=False, comment="No source")
    assert process["reason"].endswith("refused by admin: No source")
    assert process["id"] in expect(tenant.post(f"/batches/{batch['id']}/retry"), 409)["detail"]
    bulk = expect(tenant.post("/bulk/retry", params={"job": "check"}), 200)
    assert (bulk["done"], [each["id"] for each in bulk["skipped"]]) == (0, [batch["id"]])
    assert tenant.items("/approvals") == []
