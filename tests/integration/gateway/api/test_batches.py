"""Reading, retrying and cancelling batches."""

from collections import Counter

import pytest

from tests.support.actions import call, fail, loop, on_event, render, trigger
from tests.support.client import action, expect, statuses
from tests.support.recorder import Answer
from tests.support.waiting import eventually

ITEMS = {"template": "{% for item in loopElement %}{{ loopHelper.add(item) }}{% endfor %}"}


def visit(remote, name="visit"):
    return call(name, remote.url("/{{ loopElement }}"))


def visits(remote):
    return Counter(request.path[1:] for request in remote.requests)


def test_listing_filters_and_pages(tenant):
    tenant.save("other", fail("a"), trigger=on_event("a"))
    first = tenant.run()
    [second] = tenant.batches_of(tenant.publish("a"))
    third = tenant.run()

    def listed(**query):
        return [batch["id"] for batch in tenant.items("/batches", limit=1, **query)]

    assert listed() == [third["id"], second["id"], first["id"]]
    assert listed(job="main") == listed(status="success") == listed(trigger="manual") == [third["id"], first["id"]]
    assert listed(event_id=second["event_id"]) == [second["id"]]
    assert listed(since=second["created_at"]) == [third["id"], second["id"]]
    assert listed(until=second["created_at"]) == [second["id"], first["id"]]


def test_the_log_pages_and_shows_the_batch_at_any_entry(tenant, remote):
    batch = tenant.run(call("a", remote.url("/")), render("b"))
    path, log = f"/batches/{batch['id']}", tenant.log(batch["id"], limit=2)
    assert [entry["seq"] for entry in log] == list(range(1, len(log) + 1))
    calling = next(entry["seq"] for entry in log if entry["type"] == "action.started")
    assert tenant.read(path, at=1)["status"] == "queued"
    assert statuses(tenant.read(path, at=calling)) == {"a": "running"}
    assert tenant.read(path, at=len(log)) == batch
    expect(tenant.get(path, params={"at": len(log) + 1}), 404)


def test_a_retry_goes_on_from_the_failed_action(tenant, remote):
    flaky = remote.on("/flaky", Answer(500), Answer())
    failed = tenant.run(call("once", remote.url("/once")), call("flaky", flaky), on_error=[render("report")])
    before = tenant.log(failed["id"])
    batch = tenant.retry(failed["id"])
    assert (batch["error"], statuses(batch)) == (None, {"once": "success", "flaky": "success"})
    assert visits(remote) == {"once": 1, "flaky": 2} and tenant.log(batch["id"])[: len(before)] == before
    expect(tenant.post(f"/batches/{batch['id']}/retry"), 409)
    expect(tenant.post(f"/batches/{batch['id']}/cancel"), 409)


@pytest.mark.parametrize("synchronous", [False, True])
def test_a_retry_of_a_halted_loop_runs_the_failed_and_the_unstarted(tenant, remote, synchronous):
    remote.on("/b", Answer(500), Answer())
    each = loop("each", visit(remote), processing="sequential", stop_on_error=True, collect="loopElement")
    batch = tenant.retry(tenant.run(each, data=["a", "b", "c"], synchronous=synchronous)["id"])
    assert action(batch, "each")["result"] == {"total": 3, "success": 3, "error": 0, "skipped": 0, "results": [*"abc"]}
    assert visits(remote) == {"a": 1, "b": 2, "c": 1}


def test_a_retry_reaches_into_nested_loops(tenant, remote):
    remote.on("/d", Answer(500), Answer(500), Answer())
    batch = tenant.run(loop("outer", loop("inner", visit(remote), source=ITEMS)), data=[["a", "b"], ["c", "d"]])["id"]
    assert [tenant.retry(batch)["status"] for _ in range(2)] == ["error", "success"]
    assert visits(remote) == {"a": 1, "b": 1, "c": 1, "d": 3}


def test_a_retry_of_a_loop_that_timed_out_repeats_nothing(tenant, remote):
    with remote.holding("/a"):
        batch = tenant.run(loop("each", visit(remote), processing="sequential", timeout=1), data=["a", "b"])
        assert "timeout" in batch["error"]["message"]
        assert tenant.elements(batch["id"])[1]["status"] == "skipped"
        tenant.save("main", loop("each", visit(remote), processing="sequential"))
    assert tenant.retry(batch["id"], latest_version=True)["status"] == "success"
    assert visits(remote) == {"a": 1, "b": 1}


def test_a_retry_moves_to_the_latest_version_only_when_asked(tenant, remote):
    batch = tenant.run(call("first", remote.url("/first")), loop("each", visit(remote), fail("last")), data=["a"])["id"]
    tenant.save("main", call("first", remote.url("/first")), loop("each", visit(remote), render("last")), render("new"))
    assert tenant.retry(batch)["status"] == "error"
    mended = tenant.retry(batch, latest_version=True)
    assert (mended["status"], mended["job_version"], list(statuses(mended))) == ("success", 2, ["first", "each", "new"])
    assert visits(remote) == {"first": 1, "a": 1}


def test_a_cancel_reaches_nested_loops(tenant, remote):
    inner = loop("inner", visit(remote), call("after", remote.url("/after")), source=ITEMS, processing="sequential")
    tenant.save("main", loop("outer", inner, processing="sequential"), render("never"))
    with remote.holding("/a"):
        batch = tenant.start("main", [["a", "b"], ["c"]])
        remote.wait_for("/a")
        assert tenant.read(f"/batches/{batch}", wait=0.05)["status"] == "running"
        expect(tenant.post(f"/batches/{batch}/cancel"), 202)
        assert tenant.read(f"/batches/{batch}")["status"] == "cancelled"
    eventually(lambda: [each["status"] for each in tenant.elements(batch)] == ["cancelled"] * 4)
    assert visits(remote) == {"a": 1}


@pytest.mark.parametrize("in_loop", [False, True])
def test_a_cancel_reaches_synchronous_children(tenant, remote, in_loop):
    with remote.holding("/slow") as url:
        tenant.save("child", call("slow", url), call("after", remote.url("/after")), synchronous=True)
        tenant.save("main", loop("each", trigger("a", "child")) if in_loop else trigger("a", "child"))
        batch = tenant.start("main", [1])
        remote.wait_for("/slow")
        expect(tenant.post(f"/batches/{batch}/cancel"), 202)
    assert [tenant.ended(each["id"])["status"] for each in tenant.items("/batches")] == ["cancelled"] * 2
    assert visits(remote) == {"slow": 1}


def test_rebuild_leaves_the_listings_as_they_were(tenant):
    batch = tenant.run(loop("each", fail("a")), data=[1, 2])["id"]
    before = tenant.items("/batches"), tenant.elements(batch, status="error")
    assert expect(tenant.post("/rebuild"), 200)["next"] is None
    assert (tenant.items("/batches"), tenant.elements(batch, status="error")) == before
