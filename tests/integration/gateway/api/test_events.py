"""CloudEvents, record events from upstream, and Hookline's own."""

from tests.support.actions import call, fail, on_event, render, trigger
from tests.support.client import action, cloud_event, expect
from tests.support.waiting import eventually

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


def test_an_event_says_why_each_job_ran_or_not(tenant):
    tenant.save("big", trigger=on_event("order.*"), conditions=[{"criteria": {"total": {"gt": 100}}}])
    tenant.save("broken", trigger=on_event("*"), conditions=[{"expression": "1 / 0"}])
    tenant.save("off", trigger=on_event("order.paid"), active=False)
    tenant.save("small", trigger=on_event("*.paid"), conditions=[{"template": "{{ setMatching(true) }}"}])
    tenant.save("unrelated", trigger=on_event("user.*"))
    event = tenant.publish("order.paid", {"total": 5})
    jobs = {each["job"]: each for each in tenant.dispatched(event)["jobs"]}
    assert {name: each["matched"] for name, each in jobs.items()} == {"big": 0, "broken": 1, "off": 0, "small": 1}
    assert "total" in jobs["big"]["reason"] and "inactive" in jobs["off"]["reason"]
    assert [batch["status"] for batch in tenant.batches_of(event)] == ["error", "success"]


def test_the_same_event_in_any_mode_starts_one_batch(tenant):
    tenant.save("main", trigger=on_event("a"))
    event = cloud_event("a", {"n": 1}, source="/é")
    binary = {"ce-specversion": "1.0", "ce-id": event["id"], "ce-source": "/%C3%A9", "ce-type": "a"}
    [first] = expect(tenant.post("/events", json=event["data"], headers=binary), 202)["event_ids"]
    assert tenant.dispatched(first)["data"] == {"n": 1}
    again, other = expect(tenant.post("/events", json=[event, event | {"source": "b"}]), 202)["event_ids"]
    tenant.batches_of(other)
    assert again == first != other and len(tenant.items("/batches")) == 2


def test_a_batch_of_events_is_checked_whole(tenant):
    tenant.save("main", trigger=on_event("*"))
    events = [cloud_event("a"), cloud_event("a", id=None), cloud_event("hookline.batch.failed"), 3]
    assert [each["path"] for each in expect(tenant.post("/events", json=events), 422)["errors"]] == [
        "1.id",
        "2.type",
        "3",
    ]
    tenant.batches_of(tenant.publish("a"))
    assert len(tenant.items("/batches")) == 1


def test_encoded_data_is_read_by_its_type(tenant):
    for content_type, data in [("application/json", [1]), ("text/plain", "[1]"), ("image/png", "WzFd")]:
        assert tenant.dispatched(tenant.publish("a", data_base64="WzFd", datacontenttype=content_type))["data"] == data


def test_record_events(tenant):
    watch = {"type": "record", "entity": "person", "events": ["updated"], "fields": ["email"], "imports": False}
    show = "{{ event.getRecordId() }} {{ event.getPrevious().data.email }} {{ event.getChangedFields() | join }}"
    tenant.save("main", render("a", show), trigger=watch)

    def started_by(kind, data, **more):
        change = {"entity": "person", "id": 7, "data": data, "previous": {"email": "a"}} | more
        return tenant.batches_of(tenant.publish(f"hookline.record.{kind}", change))

    [batch] = started_by("updated", {"email": "b"})
    assert (batch["trigger"], action(batch, "a")["result"]) == ("record", {"content": "7 a email"})
    assert not started_by("updated", {"email": "a", "age": 3})
    assert not started_by("created", {"email": "b"})
    assert not started_by("updated", {"email": "b"}, entity="order")
    assert not started_by("updated", {"email": "b"}, **{"import": True})


def test_a_failed_batch_raises_an_event_whose_own_batches_raise_none(tenant, remote):
    tell = call("tell", remote.url("/"), method="POST", json="{{ event.getData() }}")
    tenant.save("alarm", tell, fail("too"), trigger=on_event("hookline.batch.*"))
    tenant.save("everything", trigger=on_event("*"))
    failed = tenant.run(fail("a"))
    [alarm] = eventually(lambda: tenant.items("/batches", job="alarm", status="error"))
    told = remote.requests[0].json()
    assert (told["batch"], told["job"]) == (failed["id"], "main")
    assert [each["job"] for each in tenant.dispatched(alarm["event_id"])["jobs"]] == ["alarm"]
    tenant.batches_of(tenant.publish("later"))
    assert len(remote.requests) == 1


def test_a_trace_follows_a_chain_and_its_calls(tenant, remote):
    tenant.save("child", call("a", remote.url("/")))
    tenant.save("main", trigger("a", "child"), trigger=on_event("a"))
    tenant.publish("a", traceparent=f"00-{TRACE}-00f067aa0ba902b7-01")
    assert remote.wait_for("/")[0].headers["traceparent"].startswith(f"00-{TRACE}-")
    assert {batch["trace_id"] for batch in tenant.items("/batches")} == {TRACE}
