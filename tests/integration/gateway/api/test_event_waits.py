"""`wait_for_event`, as a tenant meets it."""

import pytest

from tests.support.actions import fail, loop, on_event, render
from tests.support.client import action, cloud_event, expect
from tests.support.waiting import eventually

ID = "{{ event.getData().id }}"


def wait(name="paid", **settings):
    return {"name": name, "type": "wait_for_event", "event_type": "payment", "match": {"order.id": ID}} | settings


def order(tenant, number):
    """Its batch, once that waits or has ended."""
    [batch] = tenant.dispatched(tenant.publish("order", {"id": number}))["batches"]
    return tenant.read(f"/batches/{batch}", wait=30)


def pay(tenant, number, **data):
    return tenant.dispatched(tenant.publish("payment", {"order": {"id": number}, **data}))["id"]


def result(tenant, batch, name="paid"):
    return action(tenant.ended(batch["id"]), name)["result"]


def test_an_event_wakes_each_batch_that_it_fits_and_still_starts_jobs(tenant):
    tenant.save("main", wait(), trigger=on_event("order"))
    tenant.save("books", render("note"), trigger=on_event("payment"))
    fitting, other = [order(tenant, 30), order(tenant, "30")], order(tenant, "30.0")
    assert other["reason"].startswith('an event: payment with order.id "30.0", until ')
    event = pay(tenant, "30", amount=5)
    left = {"received": True, "event_id": event, "event_type": "payment", "data": {"order": {"id": "30"}, "amount": 5}}
    assert [result(tenant, batch) for batch in fitting] == [left, left]
    shown = tenant.dispatched(event)
    assert (shown["woken"], shown["woken_count"], len(shown["batches"])) == ([each["id"] for each in fitting], 2, 1)
    assert tenant.read(f"/batches/{other['id']}")["status"] == "waiting"


def test_another_tenants_event_wakes_nothing(tenant, other_tenant):
    for each in (tenant, other_tenant):
        each.save("main", wait(), trigger=on_event("order"))
    batch = order(tenant, 1)
    pay(other_tenant, 1)
    own = pay(tenant, 1)
    assert result(tenant, batch)["event_id"] == own


def test_no_order_of_arrival_loses_an_event(tenant):
    tenant.save("main", wait(look_back=600), trigger=on_event("order"))
    pairs = [(cloud_event("order", {"id": n}), cloud_event("payment", {"order": {"id": n}})) for n in range(40)]
    expect(tenant.post("/events", json=[each for n, pair in enumerate(pairs) for each in pair[:: n % 2 or -1]]), 202)
    eventually(lambda: len(tenant.items("/batches", status="success")) == 40)


def test_an_earlier_event_counts_only_with_look_back_and_the_oldest_is_taken(tenant):
    tenant.save("main", wait("now", timeout=1, on_timeout="continue"), wait(look_back=600), trigger=on_event("order"))
    first, _ = pay(tenant, 1), pay(tenant, 1)
    tenant.dispatched(tenant.publish("time.passes"))
    batch = order(tenant, 1)
    assert result(tenant, batch, "now") == {"received": False, "event_id": None, "event_type": None, "data": None}
    assert result(tenant, batch)["event_id"] == first


def test_waits_take_one_event_each_and_not_the_batchs_own_after_the_job_is_gone(tenant):
    either = {"event_type": ["order", "amended"], "match": {"id": ID}}
    tenant.save("main", wait("a", sensitive=True, **either), wait("b", **either), trigger=on_event("order"))
    batch = order(tenant, 1)
    assert batch["status"] == "waiting" and "with" not in batch["reason"]
    expect(tenant.delete("/hooks/main"), 204)
    _, second = (tenant.dispatched(tenant.publish(kind, {"id": 1}))["id"] for kind in ("order", "amended"))
    assert (result(tenant, batch, "a"), result(tenant, batch, "b")["event_id"]) == ("***", second)


def test_each_element_waits_for_its_own_event(tenant):
    each = loop("parts", wait(match={"order.id": "{{ loopElement }}"}), collect="runData.get('paid').data.amount")
    tenant.save("main", each)
    batch = tenant.start("main", [1, 2, 3])
    for number in (3, 1, 2):
        pay(tenant, number, amount=10 * number)
    assert action(tenant.ended(batch), "parts")["result"]["results"] == [10, 20, 30]


def test_a_records_change_is_awaited_in_upstreams_shape(tenant):
    tenant.put("/entities/invoice", json={}).raise_for_status()
    match = {"entity": "invoice", "id": ID, "data.state": "paid"}
    tenant.save("main", wait(event_type="hookline.record.updated", match=match), trigger=on_event("order"))
    record = expect(tenant.post("/records/invoice", json={"data": {"state": "open"}}), 201)["id"]
    batch = order(tenant, record)
    for state in ("sent", "paid"):
        expect(tenant.patch(f"/records/invoice/{record}", json={"data": {"state": state}}), 200)
    data = result(tenant, batch)["data"]
    assert (data["id"], data["data"], data["previous"]) == (record, {"state": "paid"}, {"state": "sent"})


def test_a_retry_after_the_timeout_finds_the_event_that_came_late(tenant):
    tenant.save("main", wait(timeout=1), fail("never", published=False), trigger=on_event("order"))
    batch = tenant.ended(order(tenant, 1)["id"])
    message = "timeout: no payment event that fits came in time"
    assert batch["error"] == {"action": "paid", "message": message, "code": "timeout"}
    event = pay(tenant, 1)
    assert action(tenant.retry(batch["id"]), "paid")["result"]["event_id"] == event


@pytest.mark.parametrize(
    ("operand", "message"),
    [
        (ID, "must be text, a number or a boolean, but is missing or null"),
        ("{{ event.getData() }}", "must be text, a number or a boolean, but is a mapping"),
        ("{{ siteData.get('key') }}", "read a secret, which cannot be matched"),
    ],
)
def test_an_operand_that_cannot_be_matched_fails_the_action(tenant, operand, message):
    tenant.set("key", "s3cr3t-value", secret=True)
    error = tenant.run(wait(match={"order.id": operand}), data={})["error"]
    assert (error["message"], error["code"]) == (f"match.order.id: {message}", "invalid")
