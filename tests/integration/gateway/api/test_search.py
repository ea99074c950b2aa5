"""Finding an event or a batch when all that is known is an order's number."""

import pytest

from tests.support.actions import on_event, on_web
from tests.support.client import cloud_event, expect
from tests.support.waiting import eventually

ORDER = {"order": "{{ event.getData().id }}"}


def found(tenant, q, **query):
    reply = tenant.read("/search", q=q, **query)
    return [[each["id"] for each in reply[kind]] for kind in ("events", "batches")]


def sent(tenant, data=None, event_type="order", **attributes):
    return tenant.dispatched(tenant.publish(event_type, data, **attributes))


def test_a_label_finds_an_event_whether_or_not_its_job_ran(tenant, other_tenant):
    for each in (tenant, other_tenant):
        each.save("large", trigger=on_event("order"), conditions=[{"criteria": {"total": {"gt": 9}}}], labels=ORDER)
    tenant.save("unlabelled", trigger=on_event("order"), order=1)
    sent(other_tenant, {"id": 1234, "total": 10})
    small, large, _ = (sent(tenant, {"id": n, "total": total}) for n, total in ((1234, 1), (1234, 10), (12345, 10)))
    assert found(tenant, "1234") == [[large["id"], small["id"]], large["batches"][:1]]
    listed = tenant.read("/search", q="1234")["events"][1]
    assert listed["labels"] == small["labels"] == {"order": "1234"}
    assert "total" in listed["jobs"][0]["reason"]
    assert found(tenant, "123") == [[], []]


def test_a_subject_a_record_s_id_and_an_id_need_no_labels(tenant):
    expect(tenant.put("/entities/person", json={}), 201)
    tenant.save("main", trigger=on_event("order"))
    about = sent(tenant, subject="Zoë\x00/7")
    written = tenant.post("/records/person", json={"id": "p-1", "data": {}}).headers["Hookline-Event"]
    change = {"entity": "person", "id": 77, "data": {}}
    upstream = sent(tenant, change, "hookline.record.created", subject="both")["id"]
    tenant.dispatched(written)
    assert found(tenant, "Zoë\x00/7") == [[about["id"]], about["batches"]]
    assert found(tenant, "p-1") == [[written], []]
    assert found(tenant, "77") == found(tenant, "both") == [[upstream], []]
    assert found(tenant, about["id"]) == [[about["id"]], []]
    assert found(tenant, about["batches"][0]) == [[], about["batches"]]


def test_a_search_says_when_there_is_more(tenant):
    tenant.save("main", trigger=on_event("order"), labels=ORDER | {"again": ORDER["order"]})
    events = [sent(tenant, {"id": 1}, **attributes) for attributes in ({}, {"subject": "1"}, {})]
    assert found(tenant, "1", limit=2)[1] == events[2]["batches"] + events[1]["batches"]
    assert [tenant.read("/search", q="1", limit=limit)["has_more"] for limit in (2, 3)] == [True, False]
    assert sorted(found(tenant, "1")[0]) == sorted(event["id"] for event in events)


@pytest.mark.parametrize(
    ("data", "text", "path", "excerpt"),
    [
        ({"order": {"id": 1234567}}, "1234567", "data.order.id", "1234567"),
        ({"lines": [{}, {"note": 'for "Zoë" 🎉\n'}]}, '"Zoë" 🎉\n', "data.lines.1.note", 'for "Zoë" 🎉\n'),
        ({"by-order": {"k-1234567": True}}, "k-1234567", "data.by-order", "k-1234567"),
        (["x" * 300_000 + "a.*b"], "a.*b", "data.0", "x" * 40 + "a.*b"),
    ],
    ids=["number", "escaped", "key", "large"],
)
def test_reading_finds_a_text_in_the_data_and_says_where(tenant, data, text, path, excerpt):
    wanted, _ = sent(tenant, data), sent(tenant, {"other": "axxb"})
    [event] = tenant.items("/events", text=text)
    assert (event["id"], event["found"]) == (wanted["id"], {"path": path, "excerpt": excerpt})


def test_reading_covers_attributes_and_a_request_but_nothing_else(tenant):
    tenant.save("the-job", trigger=on_web("orders/{id}"))
    tenant.web("orders/ORD-9", params={"shop": "oslo"}, headers={"X-Token": "hunter22"})
    sent(tenant, region="north")
    eventually(lambda: len(tenant.items("/events")) == 2)

    def paths(text):
        return [event["found"]["path"] for event in tenant.items("/events", text=text)]

    assert [paths(text) for text in ("/orders/ORD-9", "oslo", "north")] == [
        ["request.path"],
        ["request.query.shop"],
        ["attributes.region"],
    ]
    assert paths("hunter22") == paths("trace_id") == []


def test_reading_can_keep_to_whole_words_and_to_a_period(tenant):
    events = [sent(tenant, {"id": value}) for value in ("ORD-1234567", 12345678, 1234567)]

    def ids(**query):
        return {event["id"] for event in tenant.items("/events", text="1234567", limit=1, **query)}

    assert ids() == {event["id"] for event in events}
    assert ids(whole=True) == {events[0]["id"], events[2]["id"]}
    middle = events[1]["accepted_at"]
    assert ids(since=middle, until=middle) == {event["id"] for event in events if event["accepted_at"] == middle}


def test_reading_goes_a_page_at_a_time_and_says_how_far_back_it_is(tenant):
    oldest = sent(tenant, "the needle")
    for count in (1_000, 1):
        ids = expect(tenant.post("/events", json=[cloud_event("hay") for _ in range(count)]), 202)["event_ids"]
    tenant.dispatched(ids[0])
    eventually(lambda: len(tenant.items("/events", limit=1_000)) == 1_002)
    first = tenant.read("/events", text="needle")
    last = tenant.read("/events", text="needle", cursor=first["next"])
    assert (first["items"], [event["id"] for event in last["items"]], last["next"]) == ([], [oldest["id"]], None)
    assert first["searched_to"] >= last["searched_to"] == oldest["accepted_at"]
