import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.actions import call, fail, loop, render, when
from tests.support.client import action, expect
from tests.support.waiting import eventually

SCHEMA = {
    "type": "object",
    "properties": {"email": {"type": "string"}, "seen": {"format": "date-time"}, "n": {"type": "integer"}},
}


@pytest.fixture(autouse=True)
def person(tenant):
    expect(tenant.put("/entities/person", json={"schema": SCHEMA, "unique": ["email"]}), 201)


def on(*events, **settings):
    return {"type": "record", "entity": "person", "events": list(events), **settings}


def find(**settings):
    return {"name": "find", "type": "retrieve_records", "entity": "person", **settings}


def create(data, **settings):
    return {"name": "create", "type": "create_record", "entity": "person", "data": data, **settings}


def update(source, data, **settings):
    return {"name": "update", "type": "update_record", "source": source, "data": data, **settings}


def add(tenant, record_id, data, **fields):
    return expect(tenant.post("/records/person", json={"id": record_id, "data": data, **fields}), 201)


def jobs_started(tenant, response):
    return sorted(batch["job"] for batch in tenant.batches_of(response.headers["Hookline-Event"]))


def test_a_record_comes_back_as_it_went_in(tenant):
    data = {"z": 10**30, "a": "nul \0 half \ud83d", "名": [1.5, None]}
    add(tenant, "a/b ü", data)
    found = tenant.get("/records/person/a%2Fb ü")
    assert list(found.json()["data"].items()) == list(data.items())
    assert (found.json()["id"], found.headers["ETag"]) == ("a/b ü", '"1"')


def test_if_match_refuses_another_version(tenant):
    add(tenant, "p", {"n": 1})
    expect(tenant.patch("/records/person/p", json={"data": {"n": 2}}, headers={"If-Match": '"1"'}), 200)
    stale = expect(tenant.patch("/records/person/p", json={"data": {"n": 3}}, headers={"If-Match": '"1"'}), 412)
    assert '"2"' in stale["detail"]
    expect(tenant.delete("/records/person/p", headers={"If-Match": '"1"'}), 412)
    expect(tenant.delete("/records/person/p", headers={"If-Match": 'W/"2"'}), 204)
    expect(tenant.get("/records/person/p"), 404)


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ({"data": {"n": "x"}}, "data.n"),
        ({"data": {"seen": "soon"}}, "data.seen"),
        ({"data": []}, "data"),
        ({"id": "a\0"}, "id"),
    ],
)
def test_a_bad_record_is_refused_by_path(tenant, body, path):
    assert [error["path"] for error in expect(tenant.post("/records/person", json=body), 422)["errors"]] == [path]


@pytest.mark.parametrize("schema", [{"type": "person"}, {"pattern": "("}, {"$ref": "file:///schema.json"}, "object"])
def test_a_bad_schema_is_refused(tenant, schema):
    [error] = expect(tenant.put("/entities/other", json={"schema": schema}), 422)["errors"]
    assert error["path"].startswith("schema")


def test_of_many_who_want_one_unique_value_one_gets_it(tenant):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: tenant.post("/records/person", json={"data": {"email": "a"}}), range(16)))
    assert sorted(reply.status_code for reply in replies) == [201] + [409] * 15
    assert all("email" in reply.json()["detail"] for reply in replies if reply.status_code == 409)


def test_a_field_becomes_unique_only_if_it_is(tenant):
    add(tenant, "a", {"n": 1})
    add(tenant, "b", {"n": 1})
    expect(tenant.put("/entities/person", json={"unique": ["n"]}), 409)
    expect(tenant.patch("/records/person/b", json={"data": {"n": 2}}), 200)
    expect(tenant.put("/entities/person", json={"unique": ["n"]}), 200)
    expect(tenant.post("/records/person", json={"data": {"n": 2}}), 409)
    expect(tenant.delete("/entities/person"), 409)


def test_an_idempotency_key_creates_one_record(tenant):
    first, again = (tenant.post("/records/person", json={"data": {}}, headers={"Idempotency-Key": "k"}) for _ in "ab")
    assert (again.status_code, again.json()) == (201, first.json())
    assert again.headers["Hookline-Event"] == first.headers["Hookline-Event"]
    assert len(tenant.items("/records/person")) == 1


def test_queries_filter_order_and_page(tenant):
    for n in (3, 10, 1, 7, 2):
        add(tenant, f"p{n}", {"n": n})
    found = tenant.items("/records/person", criteria=json.dumps({"n": {"gt": 1}}), order="-n", limit=2)
    assert [record["id"] for record in found] == ["p10", "p7", "p3", "p2"]
    newest = tenant.items("/records/person", order="-created_at", limit=2)
    assert [record["id"] for record in newest] == ["p2", "p7", "p1", "p10", "p3"]
    assert expect(tenant.get("/records/person?criteria={"), 422)["errors"][0]["path"] == "criteria"


def test_one_write_is_one_event_that_starts_a_job_once(tenant):
    tenant.save("any", render("a"), trigger=on("created", "published", "updated", "unpublished"))
    tenant.save("on-n", render("a"), trigger=on("updated", fields=["n"]))
    assert jobs_started(tenant, tenant.post("/records/person", json={"id": "p", "data": {"n": 1}})) == ["any"]
    assert jobs_started(tenant, tenant.patch("/records/person/p", json={"data": {"x": 1}})) == ["any"]
    both = tenant.patch("/records/person/p", json={"data": {"n": 2}, "published": False})
    assert jobs_started(tenant, both) == ["any", "on-n"]
    unchanged = tenant.patch("/records/person/p", json={"data": {"n": 2}})
    assert "Hookline-Event" not in unchanged.headers and unchanged.json()["version"] == 3


def test_a_records_events_are_dispatched_in_the_order_of_its_writes(tenant):
    tenant.save("j", render("a", "{{ event.getData().n }}"), trigger=on("updated"))
    add(tenant, "p", {"n": 0})
    for n in range(1, 21):
        last = tenant.patch("/records/person/p", json={"data": {"n": n}})
    tenant.dispatched(last.headers["Hookline-Event"])
    batches = [tenant.ended(batch["id"]) for batch in reversed(tenant.items("/batches"))]
    assert [action(batch, "a")["result"]["content"] for batch in batches] == [str(n) for n in range(1, 21)]


def test_synchronous_jobs_run_in_order_inside_the_write_and_cannot_fail_it(tenant, remote):
    tenant.save("a", call("x", remote.url("/second")), trigger=on("created"), synchronous=True, order=2)
    tenant.save("b", call("x", remote.url("/first")), fail("y"), trigger=on("created"), synchronous=True, order=1)
    tenant.save("later", render("x"), trigger=on("created"))
    response = tenant.post("/records/person", json={"data": {}})
    assert response.status_code == 201 and [request.path for request in remote.requests] == ["/first", "/second"]
    assert jobs_started(tenant, response) == ["a", "b", "later"]


def test_a_jobs_write_runs_synchronous_jobs_before_its_next_action(tenant):
    tenant.save("stamp", update("event", {"n": 7}), trigger=on("created"), synchronous=True)
    batch = tenant.run(create({}, fire_events=True), find())
    assert action(batch, "find")["result"]["record"]["data"] == {"n": 7}
    [follower] = tenant.items("/batches", job="stamp")
    assert (follower["parent"], follower["depth"], follower["trace_id"]) == (batch["id"], 1, batch["trace_id"])


def test_an_asynchronous_write_is_silent_and_says_so_on_save(tenant):
    tenant.save("listener", render("a"), trigger=on("created"), synchronous=True)
    assert [warning["code"] for warning in tenant.save("main", create({}))["warnings"]] == ["silent_write"]
    assert tenant.ended(tenant.start("main"))["status"] == "success"
    assert tenant.items("/batches", job="listener") == []


def test_the_write_that_would_go_too_deep_writes_nothing(tenant):
    again = update("event", {"n": "{{ event.getData().n + 1 }}"}, fire_events=True)
    saved = tenant.save("j", again, trigger=on("created", "updated"))
    assert [warning["code"] for warning in saved["warnings"]] == ["recursion"]
    add(tenant, "p", {"n": 0})
    [deepest] = eventually(lambda: tenant.items("/batches", status="error"))
    assert deepest["depth"] == 16 and "depth" in deepest["error"]["message"] and "j > j" in deepest["error"]["message"]
    assert tenant.read("/records/person/p")["data"] == {"n": 16}


def test_elements_that_write_one_record_lose_nothing(tenant):
    add(tenant, "p", {})
    batch = tenant.run(
        loop("l", update({"entity": "person", "id": "p"}, {"f{{ loopElement }}": 1})), data=list(range(30))
    )
    record = tenant.read("/records/person/p")
    assert (batch["status"], len(record["data"]), record["version"]) == ("success", 30, 31)


def test_a_retry_does_not_repeat_a_write(tenant):
    failed = tenant.run(create({}), fail("later"))
    assert tenant.retry(failed["id"])["status"] == "error" and len(tenant.items("/records/person")) == 1


def test_a_loop_over_a_query_fixes_its_items_first(tenant):
    for n in range(5):
        add(tenant, f"p{n}", {"n": n}, published=n != 4)
    source = {"query": {"entity": "person", "criteria": {"n": {"gte": "{{ event.getData() }}"}}}}
    batch = tenant.run(loop("l", create({"n": 99}), source=source, collect="loopRecord.id"), data=2)
    assert action(batch, "l")["result"]["results"] == ["p2", "p3"]


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        ([find(entity="nobody")], "nobody"),
        ([find(criteria={"n": {"above": 1}})], "above"),
        ([create("{{ [1] }}")], "JSON object"),
        ([create({"n": "x"})], "data.n"),
        ([create({"email": "a"}), when("c", "true", create({"email": "a"}, name="twin"))], "email"),
        ([update("event", {})], "no source record"),
        ([update("loop", {})], "no source record"),
        ([update({"entity": "person", "id": "gone"}, {})], "gone"),
        ([find(), update({"action": "find", "index": 0}, {})], "Index 0 does not exist in collection with 0 elements"),
    ],
)
def test_a_failure_names_its_cause(tenant, actions, cause):
    assert cause in tenant.run(*actions)["error"]["message"]


def test_a_secret_in_a_write_stays_out_of_the_log(tenant):
    tenant.set("token", "s3cret-token", secret=True)
    secret = "{{ siteData.get('token') | upper }}"
    batch = tenant.run(create({"key": secret}), create({"n": secret}, name="refused"))
    assert batch["error"]["action"] == "refused" and "S3CRET" not in json.dumps(tenant.log(batch["id"]))


def test_a_patch_removes_the_fields_that_it_names_unless_the_schema_requires_them(tenant):
    tenant.put("/entities/member", json={"schema": {"required": ["name"]}})
    tenant.post("/records/member", json={"id": "a", "data": {"name": "Ada", "left": "2030-01-01"}})
    for refused in ({"remove": ["name"]}, {"remove": ["left"], "data": {"left": None}}):
        expect(tenant.patch("/records/member/a", json=refused), 422)
    changed = expect(tenant.patch("/records/member/a", json={"remove": ["left", "never-there"]}), 200)
    assert (changed["data"], changed["version"]) == ({"name": "Ada"}, 2)
