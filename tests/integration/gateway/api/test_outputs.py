"""A job's `output`, and those who wait for it: a calling job, or whoever sent the event."""

import pytest

from tests.support.actions import call, fail, loop, on_event, render, stop, trigger
from tests.support.client import Tenant, action, expect
from tests.support.waiting import eventually

ASK = {"name": "ask", "type": "approval"}


def test_it_is_rendered_only_after_success_and_can_fail_the_batch(tenant):
    output = {"said": "{{ runData.get('a').content }}", "n": "{{ 6 // event.getData() }}"}
    assert tenant.save("main", render("a", "hi"), stop(), output=output)["warnings"] == []
    good, bad = (tenant.ended(tenant.start("main", data)) for data in (2, 0))
    assert good["output"] == {"said": "hi", "n": 3}
    assert (bad["status"], bad["output"], bad["error"]["action"]) == ("error", None, None)
    assert bad["error"]["message"].startswith("output")
    assert tenant.run(stop(status="skipped"), output=1)["output"] is None


@pytest.mark.parametrize(("caller_sync", "target_sync"), [(False, False), (False, True), (True, False)])
def test_a_caller_gets_the_output_and_a_secret_stays_one(tenant, remote, caller_sync, target_sync):
    tenant.set("key", "the-secret-value", secret=True)
    tenant.save("target", output={"key": "{{ siteData.get('key') }}"}, synchronous=target_sync)
    tell = call("tell", remote.url(), method="POST", body="{{ runData.get('call').output.key }}")
    waits = {} if target_sync else {"wait": "success"}
    batch = tenant.run(trigger("call", "target", **waits), tell, synchronous=caller_sync)
    called = action(batch, "call")["result"]
    target = tenant.ended(called["targetBatch"])
    assert (called["output"], target["output"], remote.requests[0].body) == ("***", "***", b"the-secret-value")
    assert "the-secret-value" not in str([batch, tenant.log(batch["id"]), tenant.log(target["id"])])


def test_elements_wait_for_their_own_batches_which_are_kept_until_then(tenant):
    tenant.save("double", output="{{ event.getData() * 2 }}", persistence="none", concurrency={"limit": 1})
    ask = trigger("call", "double", data="{{ loopElement }}", wait="success")
    batch = tenant.run(loop("each", ask, collect="runData.get('call').output"), data=[1, 2, 3])
    assert action(batch, "each")["result"]["results"] == [2, 4, 6]


def test_a_caller_says_what_it_waits_for_and_fails_when_that_is_cancelled(tenant):
    tenant.save("target", ASK)
    tenant.save("main", trigger("call", "target", wait="success"))
    batch = tenant.start("main")
    [child] = eventually(lambda: tenant.items("/batches", job="target", status="waiting"))
    assert tenant.read(f"/batches/{batch}")["reason"] == f"call waits for the end of batch {child['id']}"
    expect(tenant.post(f"/batches/{child['id']}/cancel"), 202)
    assert "exited with cancelled status" in tenant.ended(batch)["error"]["message"]


@pytest.mark.parametrize("how", [{"type": "job"}, {"type": "schedule", "frequency": "ignore"}])
def test_only_a_targets_success_will_do(tenant, how):
    for name, actions in {"good": [], "bad": [fail("no")]}.items():
        tenant.save(name, *actions, trigger=how)
    tenant.save("unmet", conditions=[{"expression": "false"}])
    batch = tenant.run(
        *(trigger(name, name, wait="success", continue_on_error=True) for name in ("good", "bad", "unmet"))
    )
    assert [each["error_code"] for each in batch["actions"]] == [None, "child_failed", "child_failed"]


@pytest.fixture
def publisher(tenant):
    key = expect(tenant.post("/keys", json={"name": "shop", "scope": "publish"}), 201)["api_key"]
    with Tenant(tenant.url, key, tenant.name, tenant.event_hooks) as client:
        yield client


def test_a_publisher_waits_for_an_outcome_through_a_delay(tenant, publisher):
    nap = {"name": "nap", "type": "delay", "seconds": 1}
    tenant.save("main", nap, trigger=on_event("quote"), output=[7], publish_output=True)
    [batch] = publisher.read(f"/events/{publisher.publish('quote')}", wait=30)["batches"]
    assert publisher.read(f"/batches/{batch}/outcome", wait=30) == {"id": batch, "status": "success", "output": [7]}
    expect(publisher.get(f"/events/{'0' * 32}", params={"wait": 0.05}), 404)


def test_a_publisher_needs_the_batchs_version_and_the_newest_to_allow_it(tenant, publisher):
    def codes(*batches):
        return [publisher.get(f"/batches/{each['id']}/outcome").status_code for each in batches]

    private, public = tenant.run(output=1), tenant.run(output=2, publish_output=True)
    assert codes(private, public) == [403, 200]
    tenant.save("main")
    assert codes(public) == [403]
    assert tenant.read(f"/batches/{private['id']}/outcome")["output"] == 1
