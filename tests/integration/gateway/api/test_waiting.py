from datetime import UTC, datetime, timedelta

import pytest

from tests.support.actions import call, loop, render
from tests.support.client import action, expect


def delay(**settings):
    return {"name": "pause", "type": "delay", **settings}


def approval(name="ask", **settings):
    return {"name": name, "type": "approval", **settings}


def waiting(tenant, *actions, data=None):
    tenant.save("main", *actions)
    batch = tenant.read(f"/batches/{tenant.start('main', data)}", wait=30)
    assert batch["status"] == "waiting"
    return batch


def test_a_delay_says_what_it_waits_for_and_then_goes_on(tenant):
    until = (datetime.now(UTC) + timedelta(seconds=3)).isoformat(timespec="milliseconds")
    batch = waiting(tenant, delay(until="{{ event.getData() }}"), render("after"), data=until)
    assert batch["retry_at"] == until.replace("+00:00", "Z") and "delay" in batch["reason"]
    expect(tenant.post(f"/batches/{batch['id']}/resume", json={"approved": True}), 409)
    ended = tenant.ended(batch["id"])
    assert action(ended, "after")["started_at"] >= batch["retry_at"] == action(ended, "pause")["result"]["until"]


def test_a_time_that_is_past_is_no_wait_and_one_that_is_none_fails(tenant):
    assert tenant.run(delay(until="2001-01-01"))["status"] == "success"
    assert "'soon'" in tenant.run(delay(until="{{ 'soon' }}"))["error"]["message"]


def test_elements_wait_side_by_side(tenant):
    batch = tenant.run(loop("l", delay(seconds=1)), data=[1, 2, 3])
    assert [(each["status"], each["attempts"]) for each in tenant.elements(batch["id"])] == [("success", 1)] * 3


def test_a_cancel_ends_the_wait(tenant, remote):
    batch = waiting(tenant, delay(seconds=3600), call("never", remote.url()))
    expect(tenant.post(f"/batches/{batch['id']}/cancel"), 202)
    assert action(tenant.ended(batch["id"]), "pause")["status"] == "cancelled"


def test_each_approval_takes_one_answer(tenant):
    batch = waiting(tenant, approval(message="Pay {{ event.getData() }}?"), approval("second"), data=5)
    resume = f"/batches/{batch['id']}/resume"
    assert batch["reason"] == "Pay 5?"
    expect(tenant.post(resume, json={}), 422)
    expect(tenant.post(resume, json={"approved": True, "data": {"note": "ok"}}), 202)
    assert action(tenant.read(f"/batches/{batch['id']}", wait=30), "second")["status"] == "waiting"
    expect(tenant.post(resume, json={"approved": False}), 202)
    ended = tenant.ended(batch["id"])
    assert action(ended, "ask")["result"] == {"approved": True, "data": {"note": "ok"}, "by": "admin", "comment": None}
    assert ended["error"] == {"action": "second", "message": "the approval was refused by admin", "code": "refused"}
    expect(tenant.post(resume, json={"approved": True}), 409)


def test_an_approval_that_timed_out_asks_again_on_a_retry(tenant):
    failed = tenant.run(approval(timeout=1))
    assert "timeout" in failed["error"]["message"]
    tenant.save("main", approval())
    expect(tenant.post(f"/batches/{failed['id']}/retry", json={"latest_version": True}), 202)
    assert tenant.read(f"/batches/{failed['id']}", wait=30)["status"] == "waiting"


@pytest.mark.parametrize(
    ("bad", "settings", "path"),
    [
        (delay(seconds=1), {"synchronous": True}, "actions.0.type"),
        (delay(seconds=1), {"trigger": {"type": "operation", "name": "o", "when": "before"}}, "actions.0.type"),
        (delay(until="soon"), {}, "actions.0.until"),
        (delay(), {}, "actions.0"),
        (approval(), {"synchronous": True}, "actions.0.type"),
        (loop("l", approval()), {}, "actions.0.actions.0.type"),
        ({"name": "v", "type": "verdict", "status": "accepted"}, {}, "actions.0.type"),
    ],
)
def test_an_action_where_it_may_not_run_is_refused_by_path(tenant, bad, settings, path):
    refusal = expect(tenant.put("/hooks/j", json={"trigger": {"type": "job"}, "actions": [bad], **settings}), 422)
    assert [error["path"] for error in refusal["errors"]] == [path]
