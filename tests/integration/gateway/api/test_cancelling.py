"""`cancel_on` and `on_cancel`, as a tenant meets them."""

from tests.support.actions import call, fail, loop, on_event, render
from tests.support.client import action, expect, statuses
from tests.support.recorder import Answer
from tests.support.waiting import eventually

CANCEL_ON = [{"event_type": "undo", "match": {"id": "{{ event.getData().id }}"}}]
LONG = {"name": "long", "type": "delay", "seconds": 3_600}


def save(tenant, *actions, **settings):
    tenant.save("main", *actions, trigger=on_event("order"), cancel_on=CANCEL_ON, **settings)


def order(tenant, number):
    return tenant.dispatched(tenant.publish("order", {"id": number}))["batches"][0]


def waiting(tenant, batch):
    found = tenant.read(f"/batches/{batch}", wait=30)
    assert found["status"] == "waiting"
    return found


def test_an_event_cancels_a_waiting_and_a_queued_batch_and_only_the_started_one_is_undone(tenant, remote):
    save(tenant, LONG, concurrency={"limit": 1}, on_cancel=[call("release", remote.url("/release"))])
    started = waiting(tenant, order(tenant, 1))["id"]
    queued, spared = order(tenant, 2), order(tenant, 3)
    for number, batch, actions in ((2, queued, {}), (1, started, {"long": "cancelled", "release": "success"})):
        event = tenant.publish("undo", {"id": number})
        ended = tenant.ended(batch)
        assert (ended["status"], ended["cancelling"], statuses(ended)) == ("cancelled", False, actions)
        assert ended["reason"] == f"cancelled by the event {event}, of type undo"
        assert tenant.dispatched(event)["cancelled"] == [batch]
    assert waiting(tenant, spared) and len(remote.requests) == 1


def test_an_event_from_before_the_batchs_own_cancels_nothing(tenant):
    save(tenant, render("a"))
    tenant.dispatched(tenant.publish("undo", {"id": 1}))
    tenant.dispatched(tenant.publish("time.passes"))
    assert tenant.ended(order(tenant, 1))["status"] == "success"


def test_a_call_in_flight_ends_first_and_the_batch_keeps_its_place_until_it_is_undone(tenant, remote):
    reserve = call("reserve", remote.on("/reserve", Answer(body={"hold": "h7"})))
    release = call("release", remote.url("/release/{{ runData.get('reserve').responseData.hold }}"))
    save(tenant, reserve, call("ship", remote.url("/ship")), on_cancel=[release], concurrency={"limit": 1})
    with remote.holding("/reserve"):
        batch = order(tenant, 1)
        remote.wait_for("/reserve")
        behind = order(tenant, 2)
        tenant.publish("undo", {"id": 1})
        eventually(lambda: tenant.read(f"/batches/{batch}")["cancelling"])
        assert tenant.read(f"/batches/{batch}")["reason"].endswith("what is in flight ends first")
        expect(tenant.post(f"/batches/{batch}/cancel"), 202)
    assert statuses(tenant.ended(batch)) == {"reserve": "success", "release": "success"}
    assert tenant.ended(behind)["status"] == "success"
    assert [each.path for each in remote.requests] == ["/reserve", "/release/h7", "/reserve", "/ship"]


def test_a_call_that_fails_meanwhile_is_not_tried_again_and_on_error_does_not_run(tenant, remote):
    flaky = call("flaky", remote.on("/flaky", Answer(503)), retries=3)
    tenant.save("main", flaky, on_error=[render("handle")], on_cancel=[render("undo")])
    with remote.holding("/flaky"):
        batch = tenant.start("main")
        remote.wait_for("/flaky")
        expect(tenant.post(f"/batches/{batch}/cancel"), 202)
    assert statuses(tenant.ended(batch)) == {"flaky": "cancelled", "undo": "success"} and len(remote.requests) == 1


def test_elements_end_before_on_cancel_whose_own_loop_runs(tenant, remote):
    work = loop("work", call("slow", remote.url("/slow")), LONG, max_parallel=2)
    tenant.save("main", work, on_cancel=[loop("undo", call("release", remote.url("/release")))])
    with remote.holding("/slow"):
        batch = tenant.start("main", [1, 2, 3])
        remote.wait_for("/slow", 2)
        expect(tenant.post(f"/batches/{batch}/cancel"), 202)
    ended = tenant.ended(batch)
    assert (statuses(ended), action(ended, "undo")["result"]["success"]) == (
        {"work": "cancelled", "undo": "success"},
        3,
    )
    assert [each.path for each in remote.requests] == ["/slow"] * 2 + ["/release"] * 3


def test_a_failure_in_on_cancel_is_the_cancelled_batchs_error(tenant):
    tenant.save("main", LONG, on_cancel=[fail("undo"), render("never")])
    batch = waiting(tenant, tenant.start("main"))["id"]
    expect(tenant.post(f"/batches/{batch}/cancel"), 202)
    ended = tenant.ended(batch)
    assert (ended["status"], ended["error"]["action"], list(statuses(ended))) == ("cancelled", "undo", ["long", "undo"])
    expect(tenant.post(f"/batches/{batch}/retry"), 409)


def test_only_force_ends_an_on_cancel_that_waits(tenant):
    tenant.save("main", LONG, on_cancel=[LONG | {"name": "longer"}])
    batch = waiting(tenant, tenant.start("main"))["id"]
    for _ in range(2):
        expect(tenant.post(f"/batches/{batch}/cancel"), 202)
        assert waiting(tenant, batch)["cancelling"]
    expect(tenant.post(f"/batches/{batch}/cancel", json={"forse": True}), 422)
    expect(tenant.post(f"/batches/{batch}/cancel", json={"force": True}), 202)
    assert statuses(tenant.ended(batch)) == {"long": "cancelled", "longer": "cancelled"}
    assert [entry["type"] for entry in tenant.log(batch)].count("cancelling") == 1


def test_a_synchronous_batch_is_undone_too(tenant, remote):
    save(tenant, call("slow", remote.url("/slow")), render("never"), on_cancel=[render("undo")], synchronous=True)
    with remote.holding("/slow"):
        batch = order(tenant, 1)
        remote.wait_for("/slow")
        tenant.publish("undo", {"id": 1})
        eventually(lambda: tenant.read(f"/batches/{batch}")["cancelling"])
    assert statuses(tenant.ended(batch)) == {"slow": "success", "undo": "success"}


def test_a_synchronous_job_that_an_emitted_event_started_is_not_cancelled_with_its_parent(tenant, remote):
    tenant.save("told", call("slow", remote.url("/slow")), trigger=on_event("news"), synchronous=True)
    tenant.save("main", {"name": "tell", "type": "emit_event", "event_type": "news"}, LONG)
    with remote.holding("/slow"):
        batch = tenant.start("main")
        remote.wait_for("/slow")
        expect(tenant.post(f"/batches/{batch}/cancel"), 202)
    [child] = tenant.items("/batches", parent=batch)
    assert tenant.ended(child["id"])["status"] == "success"


def test_on_cancel_cannot_leave_a_loop_behind(tenant):
    job = {"trigger": {"type": "job"}, "actions": [], "on_cancel": [loop("undo", render("a"), wait="none")]}
    assert [each["path"] for each in expect(tenant.put("/hooks/main", json=job), 422)["errors"]] == ["on_cancel.0.wait"]


def test_a_match_that_does_not_render_ends_the_batch(tenant):
    save(tenant, render("never"))
    [batch] = tenant.batches_of(tenant.publish("order", {}))
    assert batch["error"]["message"].startswith("cancel_on.0.match.id: must be text") and batch["actions"] == []


def test_elements_are_not_retried_while_on_cancel_undoes_their_work(tenant):
    tenant.save("main", loop("each", fail("broken"), wait="done"), LONG, on_cancel=[LONG | {"name": "longer"}])
    batch = waiting(tenant, tenant.start("main", [1]))["id"]
    expect(tenant.post(f"/batches/{batch}/cancel"), 202)
    assert waiting(tenant, batch)["cancelling"]
    assert "being cancelled" in expect(tenant.post(f"/batches/{batch}/elements/retry", json={}), 409)["detail"]


def test_an_element_whose_call_has_a_large_answer_ends_when_it_is_cancelled(tenant, remote):
    fetch = call("fetch", remote.on("/large", Answer(body={"text": "x" * 300_000})))
    tenant.save("main", loop("each", fetch, render("after")), on_cancel=[render("undo")])
    with remote.holding("/large"):
        batch = tenant.start("main", [1])
        remote.wait_for("/large")
        expect(tenant.post(f"/batches/{batch}/cancel"), 202)
    assert statuses(tenant.ended(batch)) == {"each": "cancelled", "undo": "success"}
    assert len(remote.requests) == 1
