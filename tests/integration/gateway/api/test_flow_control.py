from datetime import datetime
from itertools import pairwise

import pytest

from tests.support.actions import call, fail, loop, on_event, on_web, render, trigger
from tests.support.client import cloud_event, expect
from tests.support.waiting import eventually

APPROVAL = {"name": "ask", "type": "approval"}
BY_DATA = "{{ event.getData() }}"


def read(tenant, batch, status):
    return eventually(lambda: (found := tenant.read(f"/batches/{batch}"))["status"] == status and found)


def test_a_waiting_batch_keeps_its_place_and_the_next_says_what_it_waits_for(tenant):
    tenant.save("j", APPROVAL, concurrency={"limit": 1, "key": BY_DATA})
    first, second, other_key = (tenant.start("j", key) for key in "aab")
    for batch in (first, other_key):
        read(tenant, batch, "waiting")
    assert read(tenant, second, "queued")["reason"] == "concurrency: one of the 1 places for the key 'a'"
    expect(tenant.post(f"/batches/{first}/resume", json={"approved": True}), 202)
    read(tenant, second, "waiting")


def test_a_retry_goes_to_the_end_of_the_line(tenant):
    tenant.save("j", APPROVAL, fail("a"), concurrency={"limit": 1})
    first, second = tenant.start("j"), tenant.start("j")
    expect(tenant.post(f"/batches/{read(tenant, first, 'waiting')['id']}/resume", json={"approved": True}), 202)
    read(tenant, second, "waiting")
    expect(tenant.post(f"/batches/{first}/retry"), 202)
    assert "concurrency" in tenant.read(f"/batches/{first}")["reason"]
    expect(tenant.post(f"/batches/{second}/cancel"), 202)
    assert tenant.ended(first)["error"]["action"] == "a"


def test_no_period_has_more_starts_than_the_throttle_allows(tenant):
    tenant.save("target", render("a"), throttle={"limit": 2, "per_seconds": 0.5}, concurrency={"limit": 3})
    tenant.run(loop("l", trigger("t", "target")), data=list(range(6)))
    ended = [tenant.ended(batch["id"]) for batch in tenant.items("/batches", job="target")]
    starts = sorted(datetime.fromisoformat(batch["started_at"]).timestamp() for batch in ended)
    assert len(starts) == 6
    assert all(later - earlier >= 0.49 for half in (starts[::2], starts[1::2]) for earlier, later in pairwise(half))


def test_of_each_keys_burst_the_last_runs(tenant):
    tenant.save("j", render("a"), trigger=on_event("x"), debounce={"seconds": 2, "key": "{{ event.getData()[0] }}"})
    ids = expect(tenant.post("/events", json=[cloud_event("x", data) for data in ("a1", "b1", "a2", "a3")]), 202)
    ended = [batch for event_id in ids["event_ids"] for batch in tenant.batches_of(event_id)]
    assert [batch["status"] for batch in ended] == ["skipped", "success", "skipped", "success"]
    assert "newer batch" in ended[0]["reason"]


DAILY = {"limit": 1, "per_seconds": 86_400}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"throttle": DAILY}, {}),
        ({"throttle": DAILY}, {"throttle": DAILY | {"limit": 3}}),
        ({"throttle": DAILY}, {"throttle": DAILY | {"per_seconds": 0.1}}),
        ({"concurrency": {"limit": 1}}, {"concurrency": {"limit": 3}}),
        ({"concurrency": {"limit": 1}, "throttle": DAILY}, {}),
    ],
)
def test_a_save_that_eases_a_limit_admits_the_line(tenant, before, after):
    tenant.save("j", APPROVAL, **before)
    first, *line = (tenant.start("j") for _ in range(3))
    read(tenant, first, "waiting")
    assert [tenant.read(f"/batches/{batch}")["status"] for batch in line] == ["queued"] * 2
    tenant.save("j", APPROVAL, **after)
    assert [read(tenant, batch, "waiting")["job_version"] for batch in line] == [1, 1]


def test_a_key_that_does_not_render_fails_its_batch_by_name(tenant):
    batch = tenant.run(render("a"), throttle={"limit": 1, "per_seconds": 1, "key": "{{ 1 / 0 }}"})
    assert "throttle.key" in batch["error"]["message"]


@pytest.mark.parametrize(
    "control",
    [{"concurrency": {"limit": 1}}, {"throttle": {"limit": 1, "per_seconds": 1}}, {"debounce": {"seconds": 1}}],
)
def test_a_synchronous_job_cannot_be_held_back(tenant, control):
    refusal = tenant.put("/hooks/j", json={"trigger": {"type": "job"}, "actions": [], "synchronous": True, **control})
    assert [error["path"] for error in expect(refusal, 422)["errors"]] == list(control)


def test_a_parent_that_waits_for_its_loop_takes_no_place(operator, remote):
    with operator.new_tenant(limits={"max_running": 1}) as tenant, remote.holding("/slow") as url:
        tenant.save("parent", loop("l", call("a", url)))
        tenant.start("parent", [1, 2, 3])
        remote.wait_for("/slow")
        assert tenant.run(render("a"))["status"] == "success" and len(remote.requests) == 1


def test_a_tenant_past_its_rate_is_told_when_to_come_back(operator):
    with operator.new_tenant(limits={"events_per_second": 1}) as tenant:
        tenant.save("j", trigger=on_web("j"))
        expect(tenant.post("/events", json=[cloud_event("x") for _ in range(100)]), 202)
        for refused in (tenant.web("j"), tenant.post("/hooks/j/run"), tenant.post("/events", json=cloud_event("x"))):
            assert "events_per_second" in expect(refused, 429)["detail"]
            assert 60 < int(refused.headers["Retry-After"]) <= 100
