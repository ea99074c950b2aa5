import pytest

from tests.support.actions import loop
from tests.support.client import action, expect


def upsert(name, match, data, **settings):
    return {"name": name, "type": "upsert_record", "entity": "person", "match": match, "data": data, **settings}


@pytest.fixture(autouse=True)
def person(tenant):
    expect(tenant.put("/entities/person", json={"unique": ["email", "crm.key"]}), 201)


def stored(tenant):
    return [each["data"] for each in tenant.items("/records/person")]


def test_it_creates_and_then_updates(tenant):
    batch = tenant.run(
        upsert("new", {"email": "a@example.com"}, {"n": 1, "kept": True}),
        upsert("again", {"email": "a@example.com"}, {"n": 2}),
        upsert("by-id", {"id": "{{ runData.get('new').id }}"}, {"n": 3}),
        upsert("own-id", {"id": 7}, {}),
    )
    new, again, by_id, own_id = (each["result"] for each in batch["actions"])
    assert new == {"id": new["id"], "data": {"email": "a@example.com", "n": 1, "kept": True}, "created": True}
    assert again == {"id": new["id"], "data": {"n": 2}, "created": False}
    assert (by_id["created"], own_id["id"], own_id["created"]) == (False, "7", True)
    assert stored(tenant) == [{"email": "a@example.com", "n": 3, "kept": True}, {}]


def test_an_update_does_not_wipe_out_the_matched_value(tenant):
    tenant.run(*(upsert(f"u{n}", {"crm.key": 5}, {"crm": {"n": n}}) for n in range(3)))
    assert stored(tenant) == [{"crm": {"key": 5, "n": 2}}]


@pytest.mark.parametrize(
    ("match", "count", "is_asked"), [({"email": "a"}, 30, False), ({"id": "a"}, 30, False), ({"email": "a"}, 4, True)]
)
def test_many_at_once_leave_one_record(tenant, match, count, is_asked):
    if is_asked:
        tenant.save("check", trigger={"type": "record", "entity": "person", "when": "before"})
    write = upsert("u", match, {"n": "{{ loopElement }}"}, fire_events=is_asked)
    batch = tenant.run(
        loop("each", write, max_parallel=count, collect="runData.get('u').created"), data=[*range(count)]
    )
    assert batch["error"] is None
    assert (action(batch, "each")["result"]["results"].count(True), len(stored(tenant))) == (1, 1)


def test_what_it_cannot_match_or_write_fails_and_writes_nothing(tenant):
    expect(tenant.post("/records/person", json={"id": "ada", "data": {"email": "taken"}}), 201)
    causes = {
        "'name' is not a unique field of person; match on id or email or crm.key": ({"name": "a"}, {}),
        "match.email is missing or empty": ({"email": "{{ event.getData().none }}"}, {}),
        "match.email is not text": ({"email": "{{ [1] }}"}, {}),
        "match.id is empty": ({"id": "{{ event.getData().none }}"}, {}),
        "already has this email": ({"id": "new"}, {"email": "taken"}),
    }
    tries = (upsert(f"u{n}", *each, continue_on_error=True) for n, each in enumerate(causes.values()))
    job = tenant.save("main", *tries)
    assert [each["path"] for each in job["warnings"]] == ["actions.0.match"]
    for cause, each in zip(causes, tenant.ended(tenant.start("main", {}))["actions"], strict=True):
        assert cause in each["error"]
    assert stored(tenant) == [{"email": "taken"}]


def test_it_needs_the_permission_for_what_it_does(tenant):
    expect(tenant.put("/entities/person", json={"jobs_may": ["create"]}), 200)
    batch = tenant.run(upsert("first", {"id": "a"}, {}), upsert("second", {"id": "a"}, {"n": 1}))
    assert (batch["error"]["action"], batch["error"]["code"]) == ("second", "forbidden")


def test_a_created_record_can_be_given_its_id(tenant):
    tenant.save(
        "main", {"name": "c", "type": "create_record", "entity": "person", "id": "{{ event.getData() }}", "data": {}}
    )
    first, again, empty = (tenant.ended(tenant.start("main", data)) for data in (12, 12, None))
    assert action(first, "c")["result"]["id"] == tenant.read("/records/person/12")["id"] == "12"
    assert (again["error"]["code"], empty["error"]["code"]) == ("taken", "invalid")
