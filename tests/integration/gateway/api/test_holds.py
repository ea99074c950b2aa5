"""`concurrency.on_error: hold`."""

from tests.support.actions import render
from tests.support.client import expect

HOLD = {"limit": 1, "key": "{{ event.getData().key }}", "on_error": "hold"}
DIVIDE = render("a", "{{ 1 / event.getData().n }}")


def failed_and_behind(tenant, **settings):
    tenant.save("j", DIVIDE, concurrency=HOLD, **settings)
    failed, behind = tenant.start("j", {"key": "a", "n": 0}), tenant.start("j", {"key": "a", "n": 1})
    assert tenant.ended(failed)["holding"] is True
    return failed, behind


def test_those_behind_a_failed_batch_wait_and_name_it_until_it_is_released(tenant):
    failed, behind = failed_and_behind(tenant)
    assert tenant.ended(tenant.start("j", {"key": "b", "n": 1}))["status"] == "success"
    waiting = tenant.read(f"/batches/{behind}")
    assert waiting["status"] == "queued" and f"batch {failed} has failed" in waiting["reason"]
    assert [found["id"] for found in tenant.items("/batches", holding=True)] == [failed]
    assert len(tenant.items("/batches", holding=False)) == 2
    assert "this one is queued" in expect(tenant.post(f"/batches/{behind}/release"), 409)["detail"]
    expect(tenant.post(f"/batches/{failed}/release"), 202)
    assert tenant.ended(behind)["status"] == "success" and tenant.items("/batches", holding=True) == []
    assert tenant.log(failed)[-1]["type"] == "released"
    assert "holds none" in expect(tenant.post(f"/batches/{failed}/release"), 409)["detail"]


def test_a_retry_runs_in_the_place_that_it_held(tenant):
    failed, behind = failed_and_behind(tenant, throttle={"limit": 100, "per_seconds": 1})
    assert tenant.retry(failed)["holding"] is True and tenant.read(f"/batches/{behind}")["status"] == "queued"
    tenant.save("j", render("a"), concurrency=HOLD)
    mended = tenant.retry(failed, latest_version=True)
    assert mended["status"] == "success" and mended["finished_at"] <= tenant.ended(behind)["started_at"]


def test_a_released_batch_queues_again_when_it_is_retried(tenant):
    failed, behind = failed_and_behind(tenant)
    expect(tenant.post(f"/batches/{failed}/release"), 202)
    tenant.ended(behind)
    assert tenant.retry(failed)["holding"] is True
    expect(tenant.post(f"/batches/{failed}/release"), 202)
    assert tenant.ended(tenant.start("j", {"key": "a", "n": 1}))["status"] == "success"


def test_the_newest_version_says_whether_a_failure_holds(tenant):
    failed, _ = failed_and_behind(tenant)
    tenant.save("j", DIVIDE, concurrency=HOLD | {"on_error": "release"})
    assert tenant.retry(failed)["holding"] is False


def test_a_retry_whose_cancel_on_fails_goes_on_holding(tenant):
    failed, behind = failed_and_behind(tenant)
    tenant.save("j", DIVIDE, concurrency=HOLD, cancel_on=[{"event_type": "x", "match": {"id": "{{ 1 / 0 }}"}}])
    again = tenant.retry(failed, latest_version=True)
    assert again["holding"] and "cancel_on" in again["error"]["message"]
    assert tenant.read(f"/batches/{behind}")["status"] == "queued"
