"""The routes that sum things up: whose key it is, activity, approvals and the list of events."""

from hookline.features.waiting.approvals import READ_AT_ONCE
from hookline_gateway.queries import events
from tests.support.actions import fail, on_event, on_web, render
from tests.support.client import cloud_event, expect
from tests.support.waiting import eventually


def test_any_key_may_ask_whose_it_is(operator, tenant):
    key = expect(tenant.post("/keys", json={"name": "shop", "scope": "web"}), 201)
    me = tenant.get("/me", headers={"Authorization": f"Bearer {key['api_key']}"}).json()
    assert me == {"tenant": tenant.name, "key_id": key["id"], "name": "shop", "scope": "web"}
    assert operator.read("/me") == {"tenant": None, "key_id": None, "name": "operator", "scope": "operator"}
    assert tenant.get("/me", headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_activity_counts_what_ended_failed_and_still_waits(tenant):
    ended = [tenant.run(render("a"))["id"], tenant.run(fail("a"))["id"]]
    tenant.save("slow", {"name": "a", "type": "delay", "seconds": 999})
    tenant.read(f"/batches/{tenant.start('slow')}", wait=10)
    activity = tenant.read("/activity", steps=3, step_seconds=600)
    assert [sum(step[name] for step in activity["steps"]) for name in ("created", "ended", "errors")] == [3, 2, 1]
    assert (activity["steps"][-1]["backlog"], activity["counted_since"]) == (1, None)
    assert activity["unended"] == {"queued": 0, "running": 0, "waiting": 1}
    main, slow = tenant.items("/activity/jobs", limit=1)
    assert ([batch["id"] for batch in main["batches"]], slow["job"]) == (ended[::-1], "slow")


def test_approvals_are_the_batches_that_wait_for_a_person(tenant):
    tenant.save("ask", {"name": "may", "type": "approval", "message": "{{ event.getData() }}"})
    tenant.save("slow", {"name": "a", "type": "delay", "seconds": 999})
    messages = ["answered", "short", "long " * 60_000]  # the last one's entry is kept in the file store
    batches = [*(tenant.start("ask", message) for message in messages), tenant.start("slow")]
    assert {tenant.read(f"/batches/{batch}", wait=10)["status"] for batch in batches} == {"waiting"}
    expect(tenant.post(f"/batches/{batches[0]}/resume", json={"approved": True}), 202)
    found = tenant.items("/approvals", limit=1)
    assert [(each["batch"], each["action"], each["message"][:5]) for each in found] == [
        (batches[2], "may", "long "),
        (batches[1], "may", "short"),
    ]


def test_an_approval_is_found_behind_many_batches_that_wait_for_something_else(tenant):
    tenant.save("ask", {"name": "may", "type": "approval"})
    tenant.save("slow", {"name": "a", "type": "delay", "seconds": 999}, trigger=on_event("tick"))
    batch = tenant.start("ask")
    expect(tenant.post("/events", json=[cloud_event("tick") for _ in range(READ_AT_ONCE)]), 202)
    eventually(lambda: tenant.read("/activity")["unended"]["waiting"] == READ_AT_ONCE + 1)
    page = tenant.read("/approvals")
    assert ([each["batch"] for each in page["items"]], page["next"]) == ([batch], None)


def test_events_are_listed_newest_first_with_why_each_job_ran(tenant):
    tenant.save("large", trigger=on_event("order.*"), conditions=[{"criteria": {"total": {"gt": 5}}}])
    kinds = [("order.paid", 9), ("user.seen", 0), ("order.paid", 1)]
    sent = [tenant.dispatched(tenant.publish(kind, {"total": total})) for kind, total in kinds]
    listed = tenant.items("/events", limit=2)
    assert listed == [{name: event[name] for name in listed[0]} for event in reversed(sent)]
    assert [event["jobs"][0]["matched"] for event in tenant.items("/events", type="order", limit=1)] == [False, True]


def test_a_page_of_events_is_read_in_pieces_and_misses_none(tenant):
    sent = [tenant.publish("order.paid") for _ in range(events.READ_AT_ONCE + 2)]
    eventually(lambda: len(tenant.items("/events", limit=7)) == len(sent))
    page = tenant.read("/events", limit=len(sent))
    assert (sorted(event["id"] for event in page["items"]), page["next"]) == (sorted(sent), None)


def test_a_check_says_what_a_save_would_and_saves_nothing(tenant):
    tenant.save("first", trigger=on_web("in"))
    broken = {"trigger": {"type": "job"}, "actions": [render("a", "{{ x")]}
    assert expect(tenant.post("/hooks/new/check", json=broken), 200)["warnings"][0]["code"] == "template_syntax"
    assert expect(tenant.post("/hooks/new/check", json={"actions": []}), 422)["errors"][0]["path"] == "trigger"
    assert tenant.post("/hooks/new/check", json={"trigger": on_web("in"), "actions": []}).status_code == 409
    assert [job["name"] for job in tenant.items("/hooks")] == ["first"]
