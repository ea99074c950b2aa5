"""Pause, unpause and rerun."""

import pytest

from tests.support.actions import fail, on_event, render
from tests.support.client import action, expect
from tests.support.waiting import eventually

PAUSED = "pause: the job is paused"


def pause(tenant):
    assert expect(tenant.post("/hooks/j/pause"), 200)["paused"] is True


def unpause(tenant):
    assert expect(tenant.post("/hooks/j/unpause"), 200)["paused"] is False


def stopped(tenant, batch):
    eventually(lambda: PAUSED in (tenant.read(f"/batches/{batch}")["reason"] or ""))
    return batch


def text(tenant, batch):
    return action(tenant.ended(batch), "a")["result"]["content"]


def test_a_pause_makes_no_version_and_a_save_neither_sets_nor_ends_it(tenant):
    tenant.save("j", render("a"))
    for _ in range(2):
        pause(tenant)
    job = tenant.read("/hooks/j")
    assert (job["paused"], job["version"], tenant.items("/hooks")[0]["paused"]) == (True, 1, True)
    saved = expect(tenant.put("/hooks/j", json=job | {"paused": False, "title": "T"}), 200)
    assert (saved["paused"], saved["version"]) == (True, 2)
    unpause(tenant)
    assert expect(tenant.put("/hooks/j", json=saved), 200)["paused"] is False


def test_all_that_was_queued_in_a_pause_takes_the_newest_version_and_its_conditions(tenant):
    gates = {"concurrency": {"limit": 1}, "throttle": {"limit": 9, "per_seconds": 1}}
    tenant.save("j", render("a", "old"), trigger=on_event("x"), **gates)
    pause(tenant)
    batches = [stopped(tenant, *tenant.dispatched(tenant.publish("x", {"n": n}))["batches"]) for n in (1, 0, 2)]
    tenant.save("j", render("a", "new"), trigger=on_event("x"), conditions=[{"criteria": {"n": {"gt": 0}}}], **gates)
    unpause(tenant)
    assert [(tenant.ended(batch)["status"], tenant.ended(batch)["job_version"]) for batch in batches] == [
        ("success", 2),
        ("skipped", 2),
        ("success", 2),
    ]
    assert text(tenant, batches[2]) == "new"


def test_a_batch_that_had_started_goes_on_and_a_retry_waits(tenant):
    tenant.save("j", {"name": "ask", "type": "approval"}, fail("a"))
    batch = tenant.start("j")
    eventually(lambda: tenant.read(f"/batches/{batch}")["status"] == "waiting")
    pause(tenant)
    expect(tenant.post(f"/batches/{batch}/resume", json={"approved": True}), 202)
    assert tenant.ended(batch)["status"] == "error"
    expect(tenant.post(f"/batches/{batch}/retry"), 202)
    stopped(tenant, batch)
    tenant.save("j", {"name": "ask", "type": "approval"}, render("a", "mended"))
    unpause(tenant)
    assert text(tenant, batch) == "mended"


def test_a_batch_that_is_cancelled_in_a_pause_gives_up_its_places(tenant):
    tenant.save("j", render("a"), concurrency={"limit": 1}, throttle={"limit": 1, "per_seconds": 3_600})
    pause(tenant)
    first, second = stopped(tenant, tenant.start("j")), tenant.start("j")
    eventually(lambda: tenant.read(f"/batches/{first}")["reason"] == PAUSED)
    expect(tenant.post(f"/batches/{first}/cancel"), 202)
    unpause(tenant)
    assert tenant.ended(second)["status"] == "success"


def test_a_cancel_on_that_is_saved_in_a_pause_is_heeded_before_any_action(tenant):
    tenant.save("j", render("a"))
    pause(tenant)
    batch = stopped(tenant, tenant.start("j"))
    tenant.save("j", render("a"), cancel_on=[{"event_type": "undo", "match": {"id": 1}}])
    tenant.dispatched(tenant.publish("undo", {"id": 1}))
    expect(tenant.post("/hooks/j/unpause", headers={"If-Match": '"1"'}), 412)
    unpause(tenant)
    assert (tenant.ended(batch)["status"], tenant.ended(batch)["actions"]) == ("cancelled", [])


def test_a_debounced_batch_is_not_lost_in_a_pause(tenant):
    tenant.save("j", render("a"), debounce={"seconds": 0.05})
    pause(tenant)
    batch = tenant.start("j")
    eventually(lambda: tenant.read(f"/batches/{batch}")["reason"] == PAUSED)
    unpause(tenant)
    assert tenant.ended(batch)["status"] == "success"


def test_deleting_a_paused_job_runs_none_of_its_batches_and_ends_the_pause(tenant):
    tenant.save("j", render("a"))
    pause(tenant)
    batch = stopped(tenant, tenant.start("j"))
    expect(tenant.delete("/hooks/j"), 204)
    assert tenant.ended(batch)["status"] == "skipped" and "deleted" in tenant.ended(batch)["reason"]
    assert tenant.save("j", render("a"))["paused"] is False


def test_a_job_is_never_both_synchronous_and_paused(tenant):
    tenant.save("j", synchronous=True)
    assert "synchronous" in expect(tenant.post("/hooks/j/pause"), 409)["detail"]
    tenant.save("j")
    pause(tenant)
    refusal = tenant.put("/hooks/j", json={"trigger": {"type": "job"}, "actions": [], "synchronous": True})
    assert "unpause it" in expect(refusal, 409)["detail"]
    expect(tenant.post("/hooks/nothing/pause"), 404)


def test_a_paused_job_can_be_tested(tenant):
    job = tenant.save("j", render("a"), trigger=on_event("x"), debounce={"seconds": 1})
    tenant.save("caller", {"name": "t", "type": "trigger_job", "job": "j"})
    pause(tenant)
    test = {
        "name": "t",
        "run": {},
        "expect": {"batches": [{"job": "caller"}, {"job": job["name"], "status": "success"}]},
    }
    assert (
        expect(tenant.post("/dry-runs/tests", json={"job": tenant.read("/hooks/caller"), "tests": [test]}), 200)[
            "failed"
        ]
        == 0
    )


def test_a_rerun_is_a_new_batch_of_the_newest_version(tenant):
    tenant.save("j", render("a", "old"), trigger=on_event("x"), labels={"n": "{{ event.getData() }}"})
    [first] = tenant.batches_of(tenant.publish("x", 5))
    tenant.save("j", render("a", "{{ event.getData() }}"), trigger=on_event("x"), labels={"m": "{{ event.getData() }}"})
    once = {"headers": {"Idempotency-Key": "k"}}
    [again] = {expect(tenant.post(f"/batches/{first['id']}/rerun", **once), 202)["batch"] for _ in range(2)}
    found = tenant.ended(again)
    assert (text(tenant, again), found["rerun_of"], found["event_id"]) == ("5", first["id"], first["event_id"])
    assert found["labels"] == {"m": "5"}


@pytest.mark.parametrize("batch_size", [1, 2])
def test_a_rerun_of_a_schedules_batch_has_its_items_and_leaves_the_run_alone(tenant, batch_size):
    source = {"type": "list", "items": [1, 2]}
    schedule = {"type": "schedule", "frequency": "ignore", "source": source, "batch_size": batch_size}
    tenant.save("j", render("a", "{{ run.id }}"), trigger=schedule)
    run = tenant.read(f"/runs/{expect(tenant.post('/hooks/j/run'), 202)['run']}", wait=20)
    first = tenant.items("/batches", run=run["id"])[0]["id"]
    again = tenant.ended(expect(tenant.post(f"/batches/{first}/rerun"), 202)["batch"])
    assert (again["status"], again["run"]) == ("success", None) and tenant.read(f"/runs/{run['id']}") == run


def test_what_cannot_be_run_again_says_why(tenant):
    tenant.save("j", {"name": "ask", "type": "approval"})
    batch = tenant.start("j")
    assert "has ended" in expect(tenant.post(f"/batches/{batch}/rerun"), 409)["detail"]
    expect(tenant.post(f"/batches/{batch}/cancel"), 202)
    tenant.save("j", active=False)
    assert "inactive" in expect(tenant.post(f"/batches/{batch}/rerun"), 409)["detail"]
    expect(tenant.delete("/hooks/j"), 204)
    assert "deleted" in expect(tenant.post(f"/batches/{batch}/rerun"), 409)["detail"]
