"""Branches, polls and called jobs, where they meet waits, cancels, pauses and holds."""

from tests.support.actions import call, fail, on_event, parallel, render, trigger
from tests.support.client import action, expect, statuses
from tests.support.waiting import eventually

UNDO = [{"event_type": "undo", "match": {"id": 1}}]


def wait(name):
    return {"name": name, "type": "wait_for_event", "event_type": name, "match": {"id": 1}}


def test_branches_wait_for_their_own_events_and_the_output_has_both(tenant):
    output = ["{{ runData.get('paid').data.n }}", "{{ runData.get('packed').data.n }}"]
    tenant.save("main", parallel("both", [wait("paid")], [wait("packed")]), trigger=on_event("order"), output=output)
    [batch] = tenant.dispatched(tenant.publish("order"))["batches"]
    for n, name in enumerate(("packed", "paid")):
        tenant.publish(name, {"id": 1, "n": n})
    assert tenant.ended(batch)["output"] == [1, 0]


def test_an_event_cancels_branches_that_poll_wait_and_await_a_job(tenant, remote):
    tenant.save("target", wait("never"))
    polls = call("ask", remote.url(), poll={"until": "false", "every": 600})
    every = parallel("all", [render("done", "x"), polls], [wait("paid")], [trigger("call", "target", wait="success")])
    undo = render("undo", "{{ runData.get('done').content }}")
    tenant.save("main", every, trigger=on_event("order"), cancel_on=UNDO, on_cancel=[undo], output=1)
    [batch] = tenant.dispatched(tenant.publish("order"))["batches"]
    eventually(lambda: sum(bool(each["reason"]) for each in tenant.elements(batch)) == 3)
    tenant.publish("undo", {"id": 1})
    ended = tenant.ended(batch)
    assert (ended["status"], ended["output"], statuses(ended)["all"]) == ("cancelled", None, "cancelled")
    assert (action(ended, "undo")["result"]["content"], len(remote.requests)) == ("x", 1)
    assert [each["status"] for each in tenant.elements(batch)] == ["cancelled"] * 3


def test_a_caller_gets_the_output_of_a_target_that_was_paused_and_mended(tenant):
    tenant.save("target", fail("no"), group={"size": 9, "seconds": 600})
    expect(tenant.post("/hooks/target/pause"), 200)
    tenant.save("main", trigger("call", "target", wait="success"), output="{{ runData.get('call').output }}")
    batch = tenant.start("main")
    eventually(lambda: tenant.items("/batches", job="target"))
    tenant.save("target", output=["mended"])
    expect(tenant.post("/hooks/target/unpause"), 200)
    assert tenant.ended(batch)["output"] == ["mended"]


def test_an_output_that_fails_holds_the_line(tenant):
    tenant.save("main", output="{{ 1 // event.getData() }}", concurrency={"limit": 1, "on_error": "hold"})
    bad, behind = tenant.start("main", 0), tenant.start("main", 1)
    assert (tenant.ended(bad)["holding"], tenant.read(f"/batches/{behind}")["status"]) == (True, "queued")
    expect(tenant.post(f"/batches/{bad}/release"), 202)
    assert tenant.ended(behind)["output"] == 1
