import threading

import pytest

from tests.support.actions import call, fail, loop, on_web, parallel, render, respond, stop, trigger, when
from tests.support.client import action, expect, statuses
from tests.support.recorder import Answer
from tests.support.waiting import TIMEOUT_S, eventually


def content(name):
    return f"{{{{ runData.get('{name}').content }}}}"


def meeting(remote, count):
    """A URL that answers only once that many requests are in flight."""
    together = threading.Barrier(count, timeout=TIMEOUT_S)
    return remote.on("/meet", lambda _: Answer(body={"place": together.wait()}))


@pytest.mark.parametrize("synchronous", [False, True])
def test_branches_run_at_once(tenant, remote, synchronous):
    url = meeting(remote, 3)
    total = "".join(f"{{{{ runData.get('{name}').responseCode }}}}" for name in "abc")
    fork = parallel("all", *([call(name, url)] for name in "abc"))
    batch = tenant.run(fork, render("after", total), synchronous=synchronous)
    assert action(batch, "after")["result"] == {"content": "200200200"}
    assert action(batch, "all")["result"] == {"total": 3, "success": 3, "error": 0, "skipped": 0}
    assert [each["id"] for each in tenant.elements(batch["id"])] == ["all/0", "all/1", "all/2"]


def test_a_reply_is_made_of_branches_that_ran_inside_the_request(tenant, remote):
    url = meeting(remote, 2)
    places = "{{ runData.get('a').responseData.place + runData.get('b').responseData.place }}"
    fork = parallel("both", [call("a", url)], [call("b", url)])
    tenant.save("main", fork, respond(json={"sum": places}), trigger=on_web("in"), synchronous=True)
    assert expect(tenant.web("in"), 200) == {"sum": 1}


def test_a_branch_sees_what_came_before_and_the_loop_around_it_but_not_its_sibling(tenant):
    inner = parallel("inner", [render("deep", "{{ loopElement }}{{ loopIndex }}")], [])
    fork = parallel("both", [render("a", content("first")), inner], [render("b", "[" + content("a") + "]")])
    seen = "runData.get('a').content ~ runData.get('deep').content ~ runData.get('b').content"
    job = tenant.save("main", render("first", "1"), loop("each", fork, collect=seen))
    assert [each["message"] for each in job["warnings"] if "another branch of 'both'" not in each["message"]] == []
    assert len(job["warnings"]) == 1
    batch = tenant.ended(tenant.start("main", ["x", "y"]))
    assert action(batch, "each")["result"]["results"] == ["1x0[]", "1y1[]"]


@pytest.mark.parametrize("synchronous", [False, True])
def test_it_fails_once_all_have_ended_and_a_retry_runs_only_the_failed(tenant, remote, synchronous):
    flaky = remote.on("/flaky", Answer(500), Answer())
    fork = parallel("all", [call("a", flaky)], [call("b", remote.url("/b")), render("c", "kept")], [stop()])
    last = call("last", remote.on("/last", Answer(500), Answer()), method="POST", body=content("c"))
    batch = tenant.run(fork, last, on_error=[render("undo", content("c"))], synchronous=synchronous)
    assert batch["error"]["code"] == "elements_failed"
    assert batch["error"]["message"].startswith("1 of 3 branches failed; the first is branch 0, at a: HTTP status 500")
    assert action(batch, "undo")["result"] == {"content": "kept"}
    assert tenant.retry(batch["id"])["error"]["action"] == "last"
    assert tenant.retry(batch["id"])["status"] == "success"
    assert [len(remote.received(path)) for path in ("/flaky", "/b")] == [2, 1]
    assert [each.body for each in remote.received("/last")] == [b"kept"] * 2


def test_a_retry_on_a_version_with_other_branches_is_refused(tenant):
    batch = tenant.run(parallel("all", [fail("a")], [], []))
    tenant.save("main", parallel("all", [render("a")], []))
    assert "began with 3 branches" in tenant.retry(batch["id"], latest_version=True)["error"]["message"]
    tenant.save("main", parallel("all", [render("a")], [], []))
    assert tenant.retry(batch["id"], latest_version=True)["status"] == "success"


def test_branches_that_the_job_went_on_from_are_retried_as_elements(tenant, remote):
    fork = parallel("both", [call("a", remote.on("/", Answer(500), Answer()))], [], continue_on_error=True)
    batch = tenant.run(fork)
    assert (batch["status"], statuses(batch)) == ("success", {"both": "error"})
    expect(tenant.post(f"/batches/{batch['id']}/elements/retry", json={}), 202)
    eventually(lambda: statuses(tenant.read(f"/batches/{batch['id']}")) == {"both": "success"})


def test_a_branchs_secret_stays_one_and_its_bytes_are_kept(tenant, remote):
    tenant.set("key", "the-secret-value", secret=True)
    fork = parallel(
        "both", [render("a", "{{ siteData.get('key') }}")], [call("b", remote.on("/", Answer(body=b"\xff\0")))]
    )
    save = {"name": "save", "type": "create_file", "filename": "/b.bin", "source": "b"}
    batch = tenant.run(fork, call("tell", remote.url("/tell"), method="POST", body=content("a")), save)
    assert remote.received("/tell")[0].body == b"the-secret-value"
    assert action(batch, "tell")["request"]["body"] == "***"
    assert tenant.get("/files/b.bin").content == b"\xff\0"
    [ended] = [each["data"] for each in tenant.log(batch["id"]) if "joined" in each["data"]]
    assert {key for each in ended["joined"] for key in each} == {"name", "type", "status", "result"}
    assert ended["joined"][0]["result"] == {"content": "***"}


def test_a_cancel_ends_a_branch_that_waits(tenant):
    tenant.save("main", parallel("both", [{"name": "nap", "type": "delay", "seconds": 86_400}], []))
    batch = tenant.start("main")
    eventually(lambda: [each["status"] for each in tenant.elements(batch)] == ["waiting", "success"])
    expect(tenant.post(f"/batches/{batch}/cancel"), 202)
    eventually(lambda: [each["status"] for each in tenant.elements(batch)] == ["cancelled", "success"])


def test_a_branchs_verdict_decides(tenant):
    expect(tenant.put("/entities/note", json={}), 201)
    no = when("bad", "event.getData().bad", {"name": "no", "type": "verdict", "status": "rejected", "reason": "bad"})
    tenant.save(
        "main", parallel("checks", [], [no], []), trigger={"type": "record", "entity": "note", "when": "before"}
    )
    expect(tenant.post("/records/note", json={"data": {"bad": True}}), 409)
    expect(tenant.post("/records/note", json={"data": {}}), 201)


def test_on_cancel_sees_what_the_branches_had_done(tenant):
    tenant.save("asks", {"name": "ask", "type": "approval"})
    inner = parallel("inner", [render("b", "2")], [trigger("call", "asks", wait="success")])
    fork = parallel("both", [render("a", "1")], [inner])
    tenant.save("main", fork, on_cancel=[render("undo", content("a") + content("b"))])
    batch = tenant.start("main")
    eventually(lambda: tenant.items("/batches", job="asks") and len(tenant.elements(batch, status="success")) == 2)
    expect(tenant.post(f"/batches/{batch}/cancel"), 202)
    assert action(tenant.ended(batch), "undo")["result"] == {"content": "12"}
