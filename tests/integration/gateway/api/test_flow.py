"""Failures, branches, stops and chains of jobs."""

import pytest

from tests.support.actions import fail, render, stop, trigger, when
from tests.support.client import action, expect, statuses


def test_a_failure_ends_the_batch_after_on_error(tenant):
    batch = tenant.run(
        render("off", published=False),
        fail("tolerated", continue_on_error=True),
        render("broken", "\n{{ x "),
        render("never"),
        on_error=[render("report", "{{ error.action }}: {{ error.message }}"), fail("worse")],
    )
    assert statuses(batch) == {
        "off": "skipped",
        "tolerated": "error",
        "broken": "error",
        "report": "success",
        "worse": "error",
    }
    assert (batch["status"], batch["error"]["action"]) == ("error", "broken")
    assert "line 2" in batch["error"]["message"]
    assert action(batch, "report")["result"]["content"] == f"broken: {batch['error']['message']}"


def test_the_first_branch_that_holds_runs(tenant):
    branches = [
        {"criteria": {"n": 1}, "actions": [render("one")]},
        {"expression": "event.getData().n < 3", "actions": [render("few")]},
    ]
    pick = {"name": "pick", "type": "condition", "branches": branches, "else": [render("many", published=False)]}
    for number, branch, child in [(1, 0, "one"), (2, 1, "few"), (3, "else", "many")]:
        batch = tenant.run(pick, when("none", "false"), data={"n": number})
        assert action(batch, "pick")["result"] == {"branch": branch}
        assert statuses(batch) == {"pick": "success", child: "success", "none": "skipped"}


@pytest.mark.parametrize("status", ["success", "error", "skipped"])
def test_a_stop_takes_hold_after_its_top_level_action(tenant, status):
    batch = tenant.run(when("check", "true", stop(status=status, message="why"), render("still")), render("never"))
    assert (batch["status"], list(statuses(batch))) == (status, ["check", "stop", "still"])
    assert (batch["error"]["message"] if status == "error" else batch["reason"]) == "why"


def test_a_manual_run_checks_conditions_and_is_idempotent(tenant):
    tenant.save("main", conditions=[{"criteria": {"n": 1}}])
    first, again = (expect(tenant.post("/hooks/main/run", headers={"Idempotency-Key": "k"}), 202) for _ in range(2))
    assert first == again and len(tenant.items("/batches", trigger="manual")) == 1
    assert tenant.ended(first["batch"])["status"] == "skipped"
    tenant.save("main", active=False)
    expect(tenant.post("/hooks/main/run"), 409)


@pytest.mark.parametrize("synchronous", [False, True])
def test_a_target_knows_its_caller_and_only_a_synchronous_one_fails_it(tenant, synchronous):
    show = "{{ event.getSourceHook().name }} {{ event.getSourceAction().name }} {{ event.getData().n + 1 }}"
    tenant.save("child", render("show", show), fail("a"), synchronous=synchronous)
    parent = tenant.run(trigger("hand", "child", data={"n": "{{ 1 }}"}))
    child = tenant.ended(tenant.items("/batches", parent=parent["id"])[0]["id"])
    assert (child["trigger"], child["depth"], action(child, "show")["result"]["content"]) == ("job", 1, "main hand 2")
    if synchronous:
        assert "Triggered hook exited with error status" in parent["error"]["message"]
    else:
        assert action(parent, "hand")["result"] == {"targetBatch": child["id"]}


def test_bad_data_is_a_warning_and_a_bad_target_an_error(tenant):
    tenant.save("child")
    tenant.save("off", active=False)
    batch = tenant.run(
        trigger("data", "child", data="{not json"),
        trigger("off", "off", continue_on_error=True),
        trigger("gone", "gone"),
    )
    assert [warning["action"] for warning in batch["warnings"]] == ["data"]
    assert "inactive" in action(batch, "off")["error"] and "'gone'" in batch["error"]["message"]


def test_a_chain_ends_at_the_depth_limit(tenant):
    assert "depth" in tenant.run(trigger("again", "main"), synchronous=True)["error"]["message"]
    assert [batch["depth"] for batch in tenant.items("/batches")] == list(range(16, -1, -1))
