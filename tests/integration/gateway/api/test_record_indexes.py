import json

from tests.support.actions import loop, render
from tests.support.client import action, expect
from tests.support.waiting import eventually

INDEXES = [["status", "joined"], ["member"]]
QUERY = {"entity": "person", "criteria": {"status": "active"}, "order": "-joined"}


def statuses(entity):
    return [state["status"] for state in entity["index_states"]]


def test_an_index_is_built_shown_used_and_removed(tenant):
    assert "indexes" not in expect(tenant.put("/entities/person", json={"indexes": []}), 201)
    for n in range(6):
        data = {"status": "active" if n % 2 else "gone", "joined": f"2030-01-0{n + 1}", "member": n}
        expect(tenant.post("/records/person", json={"id": f"p{n}", "data": data}), 201)
    find = {"name": "find", "type": "retrieve_records", **QUERY}
    job = {"trigger": {"type": "job"}, "actions": [find, loop("each", render("x", "x"), source={"query": QUERY})]}
    warnings = expect(tenant.put("/hooks/j", json=job), 201)["warnings"]
    assert [warning["code"] for warning in warnings] == ["unindexed_query"] * 2

    saved = expect(tenant.put("/entities/person", json={"indexes": INDEXES}), 200)
    assert [state["fields"] for state in saved["index_states"]] == INDEXES
    eventually(lambda: statuses(tenant.read("/entities/person")) == ["ready", "ready"])
    [listed] = tenant.items("/entities")
    assert expect(tenant.put("/entities/person", json=listed), 200) == listed
    assert expect(tenant.put("/hooks/j", json=job), 200)["warnings"] == []

    expect(tenant.patch("/records/person/p0", json={"data": {"status": "active"}}), 200)
    expect(tenant.delete("/records/person/p3"), 204)
    found = tenant.items("/records/person", criteria=json.dumps(QUERY["criteria"]), order="-joined", limit=2)
    assert [record["id"] for record in found] == ["p5", "p1", "p0"]
    assert action(tenant.run(find), "find")["result"]["records"] == found
    assert "index_states" not in expect(tenant.put("/entities/person", json={}), 200)
