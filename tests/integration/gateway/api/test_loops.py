import pytest

from tests.support.actions import call, fail, loop, render, stop, when
from tests.support.client import action, statuses
from tests.support.recorder import Answer
from tests.support.waiting import eventually

FAIL_ON_ZERO = render("divide", "{{ 1 // loopElement }}")


def test_sources(tenant, remote):
    tenant.set("sizes", ["S", "M"])
    sources = {
        "response": ({"action": "fetch", "path": "page.items"}, [1, 2]),
        "template": ({"template": "{% for n in 'ab' %}{{ loopHelper.add(n) }}{% endfor %}"}, ["a", "b"]),
        "site": ({"site_data": "sizes"}, ["S", "M"]),
        "single": ({"body": "one"}, [{"a": 1}]),
        "null": ({"body": "none.below"}, []),
    }
    batch = tenant.run(
        call("fetch", remote.on("/", Answer(body={"page": {"items": [1, 2]}}))),
        *(loop(name, source=source, collect="loopElement") for name, (source, _) in sources.items()),
        loop("missing", source={"body": "one.b"}),
        data={"one": {"a": 1}, "none": None},
    )
    for name, (_, items) in sources.items():
        assert action(batch, name)["result"]["results"] == items
    assert "one.b" in batch["error"]["message"]


@pytest.mark.parametrize(
    ("settings", "status", "elements"),
    [
        ({}, "error", ["success", "error", "success"]),
        ({"wait": "done"}, "success", ["success", "error", "success"]),
        ({"wait": "done", "stop_on_error": True}, "error", ["success", "error", "skipped"]),
        ({"wait": "none"}, "success", ["success", "error", "success"]),
    ],
)
def test_what_a_failed_element_does_to_its_loop(tenant, settings, status, elements):
    batch = tenant.run(loop("each", FAIL_ON_ZERO, processing="sequential", **settings), data=[1, 0, 1])
    assert batch["status"] == status
    eventually(lambda: [each["status"] for each in tenant.elements(batch["id"])] == elements)


def test_nested_elements_see_what_came_before_and_a_stop_ends_only_its_element(tenant):
    total = render("sum", "{{ runData.get('base').content }}{{ runData.get('row').content }}{{ loopIndex }}")
    inner = loop(
        "inner", total, source={"template": "{{ loopHelper.add(0) }}" * 2}, collect="runData.get('sum').content"
    )
    skip = when("skip", "loopElement == 'b'", stop(status="skipped"))
    outer = loop("outer", skip, render("row", "{{ loopElement }}"), inner, collect="runData.get('inner').results")
    batch = tenant.run(render("base", "-"), outer, data=["a", "b", "c"])
    counts = {"total": 3, "success": 2, "error": 0, "skipped": 1}
    assert action(batch, "outer")["result"] == counts | {"results": [["-a0", "-a1"], ["-c0", "-c1"]]}
    assert list(statuses(batch)) == ["base", "outer"]


def test_max_parallel_bounds_the_running_elements(tenant, remote):
    with remote.holding("/") as url:
        tenant.save("main", loop("each", call("a", url), max_parallel=3))
        batch = tenant.start("main", list(range(7)))
        remote.wait_for("/", 3)
        assert [each["index"] for each in tenant.elements(batch, status="running")] == [0, 1, 2]
        assert [each["element"] for each in tenant.elements(batch, status="queued", limit=3)] == [3, 4, 5, 6]
    assert action(tenant.ended(batch), "each")["result"]["success"] == 7


def test_an_elements_retry_resumes_at_its_failed_action(tenant, remote):
    flaky = remote.on("/flaky", Answer(500), Answer())
    batch = tenant.run(loop("each", call("once", remote.url("/once")), call("flaky", flaky), retries=1), data=[1])
    assert [request.path for request in remote.requests] == ["/once", "/flaky", "/flaky"]
    assert [(each["status"], each["attempts"]) for each in tenant.elements(batch["id"])] == [("success", 2)]


def test_elements_are_paged_and_filtered(tenant):
    batch = tenant.run(loop("a", FAIL_ON_ZERO, wait="done"), loop("b", fail("no")), data=[0, 1] * 6)["id"]
    everything = [f"{name}/{index}" for name in "ab" for index in range(12)]
    assert [each["id"] for each in tenant.elements(batch, limit=5)] == everything
    assert [each["id"] for each in tenant.elements(batch, action="b", limit=12)] == everything[12:]
    assert [each["index"] for each in tenant.elements(batch, action="a", status="error", limit=2)] == [
        0,
        2,
        4,
        6,
        8,
        10,
    ]
    assert tenant.elements(batch, action="unknown") == []
    assert tenant.log(batch, element="a/2")[-1]["data"]["error"]["action"] == "divide"


def test_nested_elements_are_listed_by_index_of_the_outer_loop(tenant):
    inner = loop("inner", source={"template": "{{ loopHelper.add(loopElement) }}"})
    batch = tenant.run(loop("outer", inner), data=list(range(210)))["id"]
    for limit in (9, 1000):
        assert [each["element"] for each in tenant.elements(batch, action="inner", limit=limit)] == list(range(210))


def test_a_loop_in_on_error_runs_afresh_for_each_failure(tenant, remote):
    failed = tenant.run(fail("a"), on_error=[loop("tell", call("b", remote.url("/alarm")))], data=[1, 2])
    tenant.retry(failed["id"])
    assert len({request.headers["Idempotency-Key"] for request in remote.received("/alarm")}) == 4


def test_a_cancel_ends_the_elements_that_wait(tenant):
    pause = {"name": "pause", "type": "delay", "seconds": 86_400}
    tenant.save("main", loop("outer", loop("inner", pause, source={"body": ""})))
    batch = tenant.start("main", [1, 2])
    eventually(lambda: len(tenant.elements(batch, status="waiting", action="inner")) == 4)
    tenant.post(f"/batches/{batch}/cancel").raise_for_status()
    eventually(lambda: [each["status"] for each in tenant.elements(batch)] == ["cancelled"] * 6)


@pytest.mark.parametrize("synchronous", [False, True])
def test_until_skips_the_rest_and_a_retry_does_not_bring_them_back(tenant, remote, synchronous):
    url = remote.on("/", Answer(500), Answer(body="no"), Answer(body="yes"), Answer(body="no"))
    found = "runData.get('ask').responseData == 'yes' and loopIndex"
    each = loop("each", call("ask", url), processing="sequential", until=found, collect="loopElement")
    assert tenant.save("main", each, synchronous=synchronous)["warnings"] == []
    batch = tenant.ended(tenant.start("main", list("abcde")))
    assert batch["error"]["code"] == "elements_failed"
    result = action(tenant.retry(batch["id"]), "each")["result"]
    assert result == {"total": 5, "success": 3, "error": 0, "skipped": 2, "results": ["a", "b", "c"]}
    assert [each["status"] for each in tenant.elements(batch["id"])] == ["success"] * 3 + ["skipped"] * 2


def test_an_until_that_fails_fails_its_element(tenant):
    batch = tenant.run(loop("each", until="1 // loopElement > 1"), data=[1, 0])
    assert batch["error"]["message"].startswith("1 of 2 elements failed; the first is element 1: until")
