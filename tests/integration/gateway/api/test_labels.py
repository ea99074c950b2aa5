"""A job's labels, and the batches that they find."""

import pytest

from tests.support.actions import fail, on_event, on_web, render, trigger
from tests.support.client import expect
from tests.support.waiting import eventually

ORDER = {"order": "{{ event.getData().id }}"}


def labelled(tenant, label, **query):
    return [batch["id"] for batch in tenant.items("/batches", label=label, **query)]


def test_a_label_finds_its_batches_newest_first_and_with_other_filters(tenant, other_tenant):
    for each in (tenant, other_tenant):
        each.save("good", render("a"), labels=ORDER | {"shop": "1"})
    tenant.save("bad", fail("a"), labels=ORDER)
    other_tenant.start("good", {"id": 1})
    first, second, failed, another = (
        tenant.ended(tenant.start(job, {"id": order}))["id"]
        for job, order in (("good", 1), ("good", "1"), ("bad", 1), ("good", 2))
    )
    assert labelled(tenant, "order:1", limit=1) == [failed, second, first]
    assert labelled(tenant, "order:1", job="good", status="success") == [second, first]
    assert labelled(tenant, "shop:1") == labelled(tenant, "shop: 1") == [another, second, first]
    assert labelled(tenant, "order:3") == labelled(tenant, "shop:2") == []
    assert tenant.items("/batches", label="order:2")[0]["labels"] == {"order": "2", "shop": "1"}


def test_the_bulk_routes_take_a_label(tenant):
    tenant.save("bad", fail("a"), labels=ORDER)
    batches = [tenant.ended(tenant.start("bad", {"id": order}))["id"] for order in (1, 1, 2)]
    counted = tenant.read("/bulk/retry", label="order:1")
    assert counted["count"] == 2
    expect(tenant.post("/bulk/retry", params={"label": "order:1", "cursor": counted["next"]}), 200)
    assert ["retried" in [entry["type"] for entry in tenant.log(batch)] for batch in batches] == [True, True, False]


@pytest.mark.parametrize("value", ["a:b c", "Zoë 🎉", "a\x00b", "x" * 200])
def test_a_value_may_be_any_text(tenant, value):
    batch = tenant.run(render("a"), data={"id": value}, labels=ORDER)
    assert batch["labels"] == {"order": value}
    assert labelled(tenant, f"order:{value}") == [batch["id"]]


def test_a_faulty_label_is_left_out_and_the_batch_says_why(tenant):
    tenant.set("key", "hunter22", secret=True)
    labels = {
        "kept": " 7 ",
        "empty": "{{ event.getData().nothing }}",
        "fails": "{{ event.getData().nothing | required }}",
        "long": "{{ 'x' * 201 }}",
        "secret": "{{ siteData.get('key') | length }}",
    }
    batch = tenant.run(render("a"), data={}, labels=labels)
    assert (batch["status"], batch["labels"]) == ("success", {"kept": "7"})
    fails, long, secret = (warning["message"] for warning in batch["warnings"])
    assert "labels.fails" in fails
    assert "labels.long is left out, as it is over 200 characters" in long
    assert "labels.secret is left out, as it read a secret" in secret


def test_labels_pass_to_the_batches_that_a_batch_starts(tenant):
    expect(tenant.put("/entities/note", json={}), 201)
    write = {"name": "write", "type": "create_record", "entity": "note", "data": {}, "fire_events": True}
    tenant.save("noted", trigger={"type": "record", "entity": "note"})
    tenant.save("child", write, labels={"step": "child"})
    tenant.save("main", trigger("call", "child"), trigger=on_event("order"), labels=ORDER | {"step": "main"})
    tenant.publish("order", {"id": 5})
    found = eventually(lambda: len(batches := tenant.items("/batches", label="order:5")) == 3 and batches)
    assert {batch["job"]: batch["labels"]["step"] for batch in found} == {
        "main": "main",
        "child": "child",
        "noted": "child",
    }


def test_a_synchronous_job_and_each_batch_of_a_run_have_labels(tenant):
    tenant.save("now", trigger=on_web("now"), synchronous=True, labels=ORDER)
    assert tenant.web("now", json={"id": 1}).is_success
    source = {"type": "list", "items": [{"id": 2}, {"id": 3}]}
    daily = {"type": "schedule", "frequency": "daily", "starts_at": "2998-01-01T00:00:00Z", "source": source}
    tenant.save("daily", render("a"), trigger=daily, labels=ORDER)
    expect(tenant.post("/hooks/daily/run"), 202)
    eventually(lambda: all(labelled(tenant, f"order:{order}") for order in (1, 2, 3)))


@pytest.mark.parametrize(
    ("labels", "path", "message"),
    [
        (dict.fromkeys("abcdefghi", "x"), "labels", "up to 8 labels, not 9"),
        ({"order:id": "x"}, "labels.order:id", "a label's name must be"),
        ({"order": {"id": 1}}, "labels.order", "put quotes around"),
        (["order"], "labels", "must be a mapping"),
    ],
)
def test_wrong_labels_are_refused(tenant, labels, path, message):
    refusal = tenant.put("/hooks/main", json={"trigger": {"type": "job"}, "actions": [], "labels": labels})
    [fault] = expect(refusal, 422)["errors"]
    assert fault["path"] == path
    assert message in fault["message"]


def test_a_slip_in_a_label_gets_a_warning_on_save(tenant):
    [warning] = tenant.save("main", labels={"order": "{{ event.getdata().id }}"})["warnings"]
    assert warning["path"] == "labels.order"


@pytest.mark.parametrize("label", ["1234", "order:", ":1234", ""])
def test_a_filter_needs_a_name_and_a_value(tenant, label):
    assert "such as order:1234" in expect(tenant.get("/batches", params={"label": label}), 422)["detail"]
