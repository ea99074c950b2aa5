"""What the API tells of endings, events, loops and mail, beyond their status."""

from tests.support.actions import fail, loop, on_event, on_web, render
from tests.support.client import expect
from tests.support.smtp import new_email
from tests.support.waiting import eventually


def test_batches_are_listed_and_retried_by_how_and_when_they_ended(tenant):
    first, passed, second = (tenant.run(action) for action in (fail("a"), render("a"), fail("a")))

    def listed(**query):
        return [batch["id"] for batch in tenant.items("/batches", limit=1, **query)]

    assert listed(ended_since=passed["finished_at"]) == [second["id"], passed["id"]]
    assert listed(ended_until=passed["finished_at"], job="main") == [passed["id"], first["id"]]
    tenant.save("main", render("a"))
    assert tenant.retry(first["id"], latest_version=True)["status"] == "success"
    assert listed(ended_as="error") == [second["id"], first["id"]]
    assert listed(ended_as="error", status="error") == [second["id"]]
    assert tenant.read("/bulk/retry", ended_as="error")["count"] == 1
    assert tenant.read("/bulk/retry", ended_until=passed["finished_at"])["count"] == 0
    steps = tenant.read("/activity")["steps"]
    assert [sum(step[name] for step in steps) for name in ("created", "ended", "errors")] == [3, 4, 2]
    assert tenant.get("/batches", params={"ended_as": "running"}).status_code == 422


def test_an_event_has_its_request_without_the_headers_or_its_record(tenant):
    tenant.put("/entities/person", json={}).raise_for_status()
    tenant.save("by-web", trigger=on_web("orders/{number}"))
    tenant.save("by-record", trigger={"type": "record", "entity": "person"})
    tenant.web("orders/41?colour=red").raise_for_status()
    expect(tenant.post("/records/person", json={"id": "p-7", "data": {}}), 201)

    def event_of(job):
        [batch] = eventually(lambda: tenant.items("/batches", job=job))
        event = tenant.dispatched(batch["event_id"])
        return event["request"], event["record"]

    request = {"method": "POST", "path": "orders/41", "params": {"number": "41"}, "query": {"colour": "red"}}
    assert event_of("by-web") == (request, None)
    assert event_of("by-record") == (None, {"entity": "person", "id": "p-7"})


def test_failure_events_that_started_nothing_are_left_out_on_request(tenant):
    tenant.save("main", fail("a"), trigger=on_event("tick"))
    sent = [tenant.dispatched(tenant.publish("tick"))["id"] for _ in range(2)]
    eventually(lambda: len(tenant.items("/events")) == 4)
    assert [event["id"] for event in tenant.items("/events", hide_unused_failures=True, limit=1)] == sent[::-1]


def test_a_loop_counts_what_it_skipped(tenant):
    batch = tenant.run(loop("each", fail("a"), stop_on_error=True, max_parallel=1), data=[1, 2, 3])
    [found] = tenant.items(f"/batches/{batch['id']}/loops")
    assert [found[name] for name in ("total", "success", "error", "skipped", "cancelled")] == [3, 0, 1, 2, 0]


def test_mail_that_failed_for_some_is_told_apart(tenant, smtp):
    good, refused = new_email(), new_email()
    smtp.replies_to_rcpt[refused] = ["550 no"] * 2
    for recipients in ({"to": good}, {"to": good, "bcc": refused}, {"to": refused}):
        tenant.run({"name": "mail", "type": "send_email", "subject": "Hello", **recipients})
    eventually(lambda: not tenant.items("/messages", status="queued"))

    def listed(**query):
        return [(each["status"], each["delivery"]) for each in tenant.items("/messages", **query)]

    assert listed(has_failures=True) == [("failed", "failed"), ("sent", "partly_failed")]
    assert listed(has_failures=False) == [("sent", "sent")]
    [partly] = tenant.items("/messages", status="sent", has_failures=True)
    recipients = tenant.read(f"/messages/{partly['id']}")["recipients"]
    assert [(each["field"], each["delivery"]) for each in recipients] == [("to", "sent"), ("bcc", "failed")]
