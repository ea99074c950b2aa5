"""Retry and cancel by filter."""

from collections import Counter

import pytest

from tests.support.actions import call, fail, render
from tests.support.client import expect
from tests.support.recorder import Answer
from tests.support.waiting import eventually

ASK = {"name": "ask", "type": "approval", "message": "May I?"}


def failed(tenant, job, count):
    return [tenant.ended(batch)["id"] for batch in [tenant.start(job, number) for number in range(count)]]


def tally(tenant, **filters):
    return Counter(batch["status"] for batch in tenant.items("/batches", **filters))


def post(tenant, verb, body=None, **query):
    return expect(tenant.post(f"/bulk/{verb}", params=query, json=body), 200)


def test_a_count_changes_nothing_and_a_retry_keeps_to_its_filters(tenant, other_tenant):
    for owner, job in [(tenant, "one"), (tenant, "other"), (other_tenant, "one")]:
        owner.save(job, fail("a"))
        batches = failed(owner, job, 2)
        owner.save(job, render("a"))
    before = tenant.items("/batches")
    assert [tenant.read("/bulk/retry", **filters)["count"] for filters in ({}, {"job": "one"})] == [4, 2]
    assert tenant.read("/bulk/retry", since=other_tenant.ended(batches[0])["created_at"])["count"] == 0
    assert tenant.items("/batches") == before
    assert post(tenant, "retry", {"latest_version": True}, job="one") == {"done": 2, "skipped": [], "next": None}
    eventually(lambda: tally(tenant, job="one") == {"success": 2})
    assert tally(tenant, job="other") == tally(other_tenant) == {"error": 2}


def test_each_counted_batch_is_retried_once_though_it_fails_again_and_a_page_is_repeated(tenant, remote):
    tenant.save("main", call("a", remote.on("/down", Answer(500)) + "?n={{ batch.id }}"))
    counted = failed(tenant, "main", 5)
    cursor, done = tenant.read("/bulk/retry")["next"], []
    [later] = failed(tenant, "main", 1)
    while cursor:
        page = post(tenant, "retry", cursor=cursor, limit=2)
        eventually(lambda: tally(tenant) == {"error": 6})
        done.append(page["done"])
        if len(done) == 1:  # as if the answer had been lost
            continue
        cursor = page["next"]
    assert done == [2, 2, 1]
    retries = [sum(entry["type"] == "retried" for entry in tenant.log(batch)) for batch in [*counted, later]]
    assert retries == [1, 1, 1, 1, 1, 0] and len(remote.requests) == 11


@pytest.mark.parametrize(("filters", "limit"), [({"job": "main"}, 4), ({}, 500)])
def test_a_retry_sends_the_updates_of_a_key_in_their_first_order(tenant, remote, filters, limit):
    concurrency = {"limit": 1, "key": "{{ event.getData()[0] % 2 }}"}
    tenant.save("main", fail("a"), concurrency=concurrency)
    for number in range(10):  # the large ones take longer to read
        tenant.ended(tenant.start("main", [number, "x" * 300_000 * (number % 3 == 0)]))
    tenant.save("main", call("a", remote.url("/{{ event.getData()[0] }}")), concurrency=concurrency)
    page = tenant.read("/bulk/retry", **filters)
    while page["next"]:
        page = post(tenant, "retry", {"latest_version": True}, **filters, cursor=page["next"], limit=limit)
    eventually(lambda: tally(tenant) == {"success": 10})
    sent = [int(request.path[1:]) for request in remote.requests]
    assert sorted(sent, key=lambda number: number % 2) == [0, 2, 4, 6, 8, 1, 3, 5, 7, 9]


def test_a_retry_that_began_newest_first_on_an_older_gateway_leaves_none_out(tenant):
    tenant.save("main", fail("a"))
    *older, newest = failed(tenant, "main", 3)
    cursor = tenant.read("/bulk/retry")["next"] + newest
    tenant.retry(newest)
    assert post(tenant, "retry", cursor=cursor) == {"done": len(older), "skipped": [], "next": None}


def test_a_batch_that_cannot_be_retried_is_told_and_stops_no_other(tenant):
    for job in ("kept", "deleted"):
        tenant.save(job, fail("a"))
        [batch] = failed(tenant, job, 1)
    expect(tenant.delete("/hooks/deleted"), 204)
    page = post(tenant, "retry", {"latest_version": True})
    assert page["done"] == 1
    assert page["skipped"] == [{"id": batch, "reason": "job 'deleted' has been deleted, so it has no latest version"}]


def test_a_cancel_takes_the_queued_and_the_waiting_and_starts_none(tenant, remote):
    tenant.run(fail("a"))
    tenant.save("main", call("first", remote.url("/")), ASK, concurrency={"limit": 1})
    for _ in range(4):
        tenant.start("main")
    eventually(lambda: tally(tenant) == {"error": 1, "waiting": 1, "queued": 3})
    assert tenant.read("/bulk/cancel", status="queued")["count"] == 3
    page = tenant.read("/bulk/cancel")
    assert page["count"] == 4
    while page["next"]:
        page = post(tenant, "cancel", cursor=page["next"], limit=3)
    assert tally(tenant) == {"error": 1, "cancelled": 4} and len(remote.requests) == 1


@pytest.mark.parametrize(
    ("query", "body", "told"),
    [
        ("jobs=other", None, "did you mean 'job'"),
        ("job=", None, "job: "),
        ("job=other&job=main", None, "more than once"),
        ("status=success", None, "must be queued or waiting or running"),
        ("cursor=abc", None, "cursor: "),
        ("", {"job": "other"}, "query parameters"),
    ],
)
def test_a_mistaken_filter_is_refused_and_never_stands_for_all(tenant, query, body, told):
    tenant.save("main", ASK)
    batch = tenant.start("main")
    assert told in expect(tenant.post(f"/bulk/cancel?{query}", json=body), 422)["detail"]
    assert tenant.read(f"/batches/{batch}", wait=10)["status"] == "waiting"
