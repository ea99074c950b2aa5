"""Retry and cancel of the elements of a loop that the batch has gone on from."""

import pytest

from tests.support.actions import call, fail, loop, render
from tests.support.client import action, expect
from tests.support.waiting import eventually

DIVIDE = render("divide", "{{ 6 // loopElement }}")
MENDED = render("divide", "{{ 6 // (loopElement or 1) }}")
PAUSE = {"name": "pause", "type": "delay", "seconds": 86_400}


def retry(tenant, batch, status=202, latest_version=True, **query):
    path = f"/batches/{batch}/elements/retry"
    return expect(tenant.post(path, params=query, json={"latest_version": latest_version}), status)


def until_elements(tenant, batch, wanted, **query):
    eventually(lambda: [each["status"] for each in tenant.elements(batch, **query)] == wanted)


def recounted(tenant, batch, times=1):
    eventually(lambda: [entry["type"] for entry in tenant.log(batch)].count("elements.recounted") == times)
    return tenant.read(f"/batches/{batch}")


def test_only_the_failed_run_again_and_the_result_follows(tenant, remote):
    def each(last):
        return loop("l", call("a", remote.url()), last, wait="done", collect="runData.get('divide').content")

    first = tenant.run(each(DIVIDE), call("after", remote.url()), data=[2, 0, 3])
    batch = first["id"]
    assert retry(tenant, batch, latest_version=False, action="l")["failed"] == 1
    assert action(recounted(tenant, batch), "l")["result"] == action(first, "l")["result"]

    tenant.save("main", each(MENDED))
    retry(tenant, batch)
    ended = recounted(tenant, batch, times=2)
    counts = {"total": 3, "success": 3, "error": 0, "skipped": 0}
    assert action(ended, "l")["result"] == counts | {"results": ["3", "6", "2"]}
    assert (ended["status"], ended["finished_at"], len(remote.requests)) == ("success", first["finished_at"], 4)
    assert "no loop with failed elements" in retry(tenant, batch, 409)["detail"]


@pytest.mark.parametrize(
    ("settings", "job"),
    [
        ({"wait": "none"}, {}),
        ({"wait": "none", "stop_on_error": True}, {}),
        ({"continue_on_error": True}, {}),
        ({"wait": "done"}, {"synchronous": True}),
    ],
)
def test_each_kind_of_loop_that_a_batch_goes_on_from(tenant, settings, job):
    tenant.save("main", loop("l", DIVIDE, processing="sequential", **settings), **job)
    batch = tenant.ended(tenant.start("main", [1, 0, 1]))["id"]
    until_elements(tenant, batch, ["error"], status="error")
    tenant.save("main", loop("l", MENDED, **settings), **job)
    retry(tenant, batch)
    until_elements(tenant, batch, ["success"] * 3)
    if settings.get("wait") != "none":
        ended = action(recounted(tenant, batch), "l")
        assert (ended["status"], ended["error"], ended["result"]["success"]) == ("success", None, 3)


def test_a_loop_that_is_not_waited_for_can_be_retried_while_it_runs(tenant, remote):
    with remote.holding("/") as url:
        batch = tenant.run(loop("l", DIVIDE, call("a", url), wait="none", max_parallel=1), data=[0, 1, 2])["id"]
        remote.wait_for("/")
        [going] = tenant.items(f"/batches/{batch}/loops", only="running")
        assert (going["id"], going["error"], going["finished"]) == ("l", 1, False)
        tenant.save("main", loop("l", MENDED, call("a", url), wait="none"))
        retry(tenant, batch)
    until_elements(tenant, batch, ["success"] * 3)
    assert tenant.items(f"/batches/{batch}/loops") == [going | {"round": 2, "finished": True, "success": 3, "error": 0}]
    assert len(remote.requests) == 3 and tenant.items(f"/batches/{batch}/loops", only="failing") == []


def test_a_loop_of_on_error_is_retried_as_of_the_last_failure(tenant):
    batch = tenant.run(fail("a"), on_error=[loop("l", DIVIDE, wait="done")], data=[0])["id"]
    tenant.retry(batch)
    retried = retry(tenant, batch)
    assert (retried["loops"], retried["skipped"]) == (1, [{"id": "l", "reason": "a retry has put it aside"}])
    assert recounted(tenant, batch)["status"] == "error"


def test_a_loop_that_failed_its_batch_is_retried_with_the_batch(tenant):
    batch = tenant.run(loop("l", DIVIDE), data=[0])["id"]
    assert "retry the batch" in retry(tenant, batch, 409)["detail"]


def test_a_batch_that_waits_keeps_its_question_and_then_sees_the_new_result(tenant):
    rest = {"name": "ask", "type": "approval"}, render("tell", "{{ runData.get('l').error }} failed")
    tenant.save("main", loop("l", DIVIDE, wait="done"), *rest)
    batch = tenant.start("main", [0])
    questions = eventually(lambda: tenant.items("/approvals"))
    tenant.save("main", loop("l", MENDED, wait="done"), *rest)
    retry(tenant, batch)
    assert recounted(tenant, batch)["status"] == "waiting" and tenant.items("/approvals") == questions
    expect(tenant.post(f"/batches/{batch}/resume", json={"approved": True}), 202)
    assert action(tenant.ended(batch), "tell")["result"]["content"] == "0 failed"


def test_nested_loops_are_retried_a_page_at_a_time(tenant):
    def nested(last):
        return loop("outer", loop("inner", last, source={"template": "{{ loopHelper.add(0) }}"}, wait="done"))

    batch = tenant.run(nested(DIVIDE), data=list(range(203)))["id"]
    tenant.save("main", nested(MENDED))
    first = retry(tenant, batch, action="inner")
    last = retry(tenant, batch, action="inner", cursor=first["next"])
    assert (first["loops"], last["loops"], last["next"]) == (200, 3, None)

    def successes():
        return sum(action(each, "inner")["result"]["success"] for each in tenant.elements(batch, action="outer"))

    eventually(lambda: successes() == 203)


def test_a_cancel_stops_the_calls_of_a_loop_that_outlasts_its_batch(tenant, remote):
    with remote.holding("/") as url:
        batch = tenant.run(loop("l", call("a", url), call("b", url), wait="none", max_parallel=2), data=[1] * 5)["id"]
        remote.wait_for("/", 2)
        expect(tenant.post(f"/batches/{batch}/cancel"), 202)
    until_elements(tenant, batch, ["cancelled"] * 5)
    ended = tenant.read(f"/batches/{batch}")
    assert (ended["status"], len(remote.requests)) == ("success", 2)
    assert ended["warnings"] == [{"action": "l", "message": "its unfinished elements were cancelled"}]
    expect(tenant.post(f"/batches/{batch}/cancel"), 409)


def test_a_cancel_reaches_nested_elements_that_wait_and_announces_no_second_failure(tenant):
    tenant.save("alarm", render("a"), trigger={"type": "event", "event_type": "hookline.batch.failed"})
    batch = tenant.run(loop("outer", loop("inner", PAUSE), wait="none"), fail("last"), data=[1, 2])["id"]
    until_elements(tenant, batch, ["waiting"] * 4, action="inner")
    expect(tenant.post(f"/batches/{batch}/cancel"), 202)
    until_elements(tenant, batch, ["cancelled"] * 6)
    assert len(eventually(lambda: tenant.items("/batches", job="alarm"))) == 1


def test_a_retry_of_elements_can_be_cancelled(tenant):
    batch = tenant.run(loop("l", DIVIDE, wait="done"), data=[1, 0])["id"]
    tenant.save("main", loop("l", PAUSE, wait="done"))
    retry(tenant, batch)
    until_elements(tenant, batch, ["success", "waiting"])
    expect(tenant.post(f"/batches/{batch}/cancel"), 202)
    counts = {"total": 2, "success": 1, "error": 0, "skipped": 0, "cancelled": 1}
    assert action(recounted(tenant, batch), "l")["result"] == counts


def test_a_loop_that_timed_out_and_was_cancelled_does_not_succeed_on_a_retry(tenant):
    batch = tenant.run(loop("l", PAUSE, timeout=1), data=[1])["id"]
    expect(tenant.post(f"/batches/{batch}/cancel"), 202)
    assert "cancelled" in tenant.retry(batch)["error"]["message"]
