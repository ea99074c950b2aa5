import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.actions import call, fail, loop, on_event, render, stop, when
from tests.support.client import action, expect
from tests.support.recorder import Answer
from tests.support.waiting import eventually

AFTER = {"type": "operation", "name": "publish"}
BEFORE = AFTER | {"when": "before"}
AFTER_WRITE = {"type": "record", "entity": "page"}
BEFORE_WRITE = AFTER_WRITE | {"when": "before"}
APPROVAL = {"name": "editor", "type": "approval", "message": "Publish?"}
CREATE = {"name": "create", "type": "create_record", "entity": "page", "data": {"n": "{{ event.getData() }}"}}


@pytest.fixture(autouse=True)
def declared(tenant):
    expect(tenant.put("/entities/page"), 201)
    expect(tenant.put("/operations/publish", json={"description": "A page goes live"}), 201)


def verdict(status, **settings):
    return {"name": status, "type": "verdict", "status": status, **settings}


def ask(tenant, status=200, data=None, **options):
    return expect(tenant.post("/operations/publish", json={"data": data}, **options), status)


def settled(tenant, process):
    return eventually(lambda: (found := tenant.read(f"/processes/{process['id']}", wait=5))["finished_at"] and found)


@pytest.mark.parametrize(
    ("actions", "settings", "status", "reason"),
    [
        ([render("a")], {}, "accepted", None),
        ([stop(status="skipped")], {}, "accepted", None),
        ([verdict("accepted"), fail("never")], {}, "accepted", None),
        ([when("c", "true", verdict("rejected", reason="No {{ 1 + 1 }}"), fail("never"))], {}, "rejected", "No 2"),
        ([stop(status="error", message="Halt")], {}, "rejected", "Halt"),
        ([fail("a")], {}, "rejected", "'check' failed"),
        ([verdict("accepted", reason="{% if %}")], {}, "rejected", "reason"),
        ([render("a")], {"conditions": [{"expression": "1 / 0"}]}, "rejected", "conditions.0"),
        ([fail("a")], {"conditions": [{"expression": "false"}]}, "accepted", None),
        ([fail("a")], {"active": False}, "accepted", None),
        ([fail("a")], {"on_error": [verdict("accepted")]}, "accepted", None),
        ([fail("a")], {"on_error": [verdict("rejected", reason="{{ error.action }}!")]}, "rejected", "a!"),
        ([verdict("rejected", reason="Gone")], {"persistence": "none"}, "rejected", "Gone"),
    ],
)
def test_what_decides(tenant, actions, settings, status, reason):
    tenant.save("check", *actions, trigger=BEFORE, **settings)
    process = ask(tenant)
    assert process["status"] == status and (reason in process["reason"] if reason else process["reason"] is None)


def test_a_verdict_in_a_loop_ends_the_whole_job(tenant, remote):
    check = when("c", "loopElement == 2", verdict("rejected", reason="Line {{ loopIndex }}"))
    inner = loop("inner", check, call("seen", remote.url("/seen")), source={"body": "0"})
    tenant.save("check", loop("outer", inner), fail("never"), trigger=BEFORE)
    assert ask(tenant, data=[[1, 2, 3], []])["reason"] == "Line 1" and len(remote.requests) == 1


def test_after_jobs_start_once_when_upstream_is_done(tenant):
    tenant.save("after", render("a", "{{ event.getType() }} {{ event.getData() }}"), trigger=AFTER)
    tenant.save("every-event", render("a"), trigger=on_event("*"))
    process = ask(tenant, data=7)
    first, again = (expect(tenant.post(f"/processes/{process['id']}/complete"), 202) for _ in "ab")
    [batch] = tenant.batches_of(first["event_id"])
    assert first == again and action(batch, "a")["result"]["content"] == "publish 7"


def test_an_idempotency_key_asks_once(tenant, remote):
    tenant.save("check", call("a", remote.url("/ask")), trigger=BEFORE)
    first, again = (ask(tenant, headers={"Idempotency-Key": "k"}) for _ in "ab")
    assert first == again and len(remote.requests) == 1


def test_a_deferred_job_begins_again_and_the_next_one_follows(tenant, remote):
    tenant.save("watch", render("a", "{{ event.getData().status }}"), trigger=on_event("hookline.process.ended"))
    tenant.save(
        "first",
        call("submit", remote.on("/submit", Answer(body={"ticket": 5})), once=True),
        loop("l", call("poll", remote.url("/poll?round={{ process.round }}")), source={"body": ""}),
        when(
            "c", "process.round < 3", verdict("deferred", retry_after=1, reason="Wait", redirect="https://pay.example")
        ),
        trigger=BEFORE,
    )
    tenant.save("second", verdict("rejected", reason="{{ process.id }}"), trigger=BEFORE)
    process = ask(tenant, 202, data=[1])
    assert (process["status"], process["reason"], process["redirect"]) == ("deferred", "Wait", "https://pay.example")
    ended = settled(tenant, process)
    assert (ended["status"], ended["reason"], len(ended["batches"])) == ("rejected", process["id"], 2)
    assert [request.query for request in remote.requests] == ["", "round=1", "round=2", "round=3"]
    assert len({request.headers["Idempotency-Key"] for request in remote.requests}) == 4
    [watcher] = eventually(lambda: tenant.items("/batches", job="watch"))
    assert action(tenant.ended(watcher["id"]), "a")["result"]["content"] == "rejected"


@pytest.mark.parametrize(("how", "body"), [("cancel", None), ("resume", {"approved": False})])
def test_a_cancel_or_a_refusal_rejects(tenant, how, body):
    tenant.save("check", APPROVAL, trigger=BEFORE_WRITE)
    process = expect(tenant.post("/records/page", json={"id": "p"}), 202)
    assert process["reason"] == "Publish?"
    expect(tenant.post(f"/batches/{process['batches'][0]}/{how}", json=body), 202)
    assert settled(tenant, process)["status"] == "rejected" and tenant.items("/records/page") == []


def test_an_approved_write_happens_and_starts_its_after_jobs(tenant):
    tenant.save("check", APPROVAL, trigger=BEFORE_WRITE)
    tenant.save("after", render("a"), trigger=AFTER_WRITE, synchronous=True)
    process = expect(tenant.post("/records/page", json={"id": "p", "data": {"n": 1}}), 202)
    assert tenant.items("/processes", entity="page", record="p", status="deferred") == [process]
    expect(tenant.post(f"/batches/{process['batches'][0]}/resume", json={"approved": True}), 202)
    ended = settled(tenant, process)
    assert (ended["operation"], tenant.read("/records/page/p")["data"]) == ("record.created", {"n": 1})
    assert [batch["job"] for batch in tenant.batches_of(ended["event_id"])] == ["after"]
    expect(tenant.post(f"/processes/{process['id']}/complete"), 409)


def test_a_before_job_sees_the_record_as_it_would_be(tenant):
    expect(tenant.post("/records/page", json={"id": "p", "data": {"n": 1}}), 201)
    reason = "{{ event.getPrevious().data.n }} to {{ event.getRecord().data.n }}"
    tenant.save("check", verdict("rejected", reason=reason), trigger=BEFORE_WRITE)
    assert expect(tenant.patch("/records/page/p", json={"data": {"n": 2}}), 409)["detail"] == "1 to 2"
    expect(tenant.delete("/records/page/p"), 409)
    assert tenant.read("/records/page/p")["version"] == 1


def test_patches_that_come_at_once_are_each_asked_about_afresh(tenant):
    expect(tenant.post("/records/page", json={"id": "p"}), 201)
    tenant.save("check", render("a"), trigger=BEFORE_WRITE)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: expect(tenant.patch("/records/page/p", json={"data": {f"f{n}": n}}), 200), range(8)))
    assert len(tenant.read("/records/page/p")["data"]) == 8


@pytest.mark.parametrize("how", [{"synchronous": True}, {"fire_events": True}])
def test_a_jobs_write_is_asked_about_too(tenant, how):
    rejected = when("no", "event.getData().n == 2", verdict("rejected", reason="Not two"))
    tenant.save("check", rejected, when("later", "event.getData().n == 3", APPROVAL), trigger=BEFORE_WRITE)
    create, settings = (CREATE | how, {}) if "fire_events" in how else (CREATE, how)
    accepted, refused, deferred = (tenant.run(create, data=n, **settings) for n in (1, 2, 3))
    assert "Not two" in refused["error"]["message"] and "deferred" in deferred["error"]["message"]
    [record] = tenant.items("/records/page")
    assert action(accepted, "create")["result"] == {"id": record["id"], "data": {"n": 1}}
    assert tenant.items("/processes", status="deferred") == []


def test_each_imported_row_is_asked_about(tenant):
    rejected = when("no", "event.getData().n == 2", verdict("rejected", reason="Not two"))
    tenant.save("check", rejected, when("later", "event.getData().n == 3", APPROVAL), trigger=BEFORE_WRITE)
    report = expect(tenant.post("/records/page/import", json=[{"n": n} for n in (1, 2, 3)]), 200)
    assert (report["created"], report["deferred"]) == (1, 1)
    assert [(failure["row"], failure["message"]) for failure in report["failed"]] == [(2, "Not two")]
    assert "Not two" in json.dumps(tenant.items("/processes", status="rejected"))


def test_a_before_job_that_changes_its_own_record_is_not_asked_for_ever(tenant):
    expect(tenant.post("/records/page", json={"id": "p"}), 201)
    touch = {"name": "touch", "type": "update_record", "source": "event", "data": {"mark": "{{ uuid() }}"}}
    tenant.save("check", touch, trigger=BEFORE_WRITE | {"events": ["deleted"]})
    assert "limit of 25" in expect(tenant.delete("/records/page/p"), 409)["detail"]
    delete = {"name": "delete", "type": "delete_record", "source": {"entity": "page", "id": "p"}}
    assert "limit of 25" in tenant.run(delete, synchronous=True)["error"]["message"]
    assert tenant.read("/records/page/p")["version"] == 1 + 2 * 25


def test_a_deferred_write_has_the_time_at_which_it_is_made(tenant):
    expect(tenant.post("/records/page", json={"id": "changed"}), 201)
    tenant.save("check", when("c", "event.getData().later", APPROVAL), trigger=BEFORE_WRITE)
    later = {"data": {"later": True}}
    processes = [
        expect(tenant.patch("/records/page/changed", json=later), 202),
        expect(tenant.post("/records/page", json={"id": "new"} | later), 202),
    ]
    between = expect(tenant.post("/records/page", json={"id": "between"}), 201)
    for process in processes:
        expect(tenant.post(f"/batches/{process['batches'][0]}/resume", json={"approved": True}), 202)
        assert settled(tenant, process)["status"] == "accepted"
    assert [record["id"] for record in tenant.items("/records/page")] == ["changed", "between", "new"]
    since = json.dumps({"updated_at": {"gt": between["updated_at"]}})
    assert [record["id"] for record in tenant.items("/records/page", criteria=since)] == ["changed", "new"]
