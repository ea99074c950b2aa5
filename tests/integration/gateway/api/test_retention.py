import pytest

from tests.support.actions import call, fail, loop, render, stop, trigger
from tests.support.waiting import eventually


def is_gone(tenant, batch):
    return all(tenant.get(f"/batches/{batch}{part}").status_code == 404 for part in ("", "/log", "/elements"))


def after_a_sweep(tenant):
    tenant.save("marker", render("a"), persistence="none")
    marker = tenant.start("marker")
    eventually(lambda: is_gone(tenant, marker))


@pytest.mark.parametrize(
    ("last", "settings"),
    [
        (fail("a"), {"persistence": "none"}),
        (render("a"), {"persistence": "errors"}),
        (render("a"), {"keep_days": 0}),
        (stop(clean_up=True), {}),
    ],
)
def test_a_batch_that_is_not_wanted_is_deleted(tenant, last, settings):
    tenant.save("j", loop("l", render("inner")), last, **settings)
    batch = tenant.start("j", [1, 2])
    eventually(lambda: is_gone(tenant, batch))
    assert tenant.items("/batches") == []


def test_a_failed_batch_is_kept_until_a_retry_mends_it(tenant):
    failed = tenant.run(fail("a"), persistence="errors")
    after_a_sweep(tenant)
    tenant.save("main", render("a"))
    assert tenant.post(f"/batches/{failed['id']}/retry", json={"latest_version": True}).status_code == 202
    eventually(lambda: is_gone(tenant, failed["id"]))


def test_a_batch_stays_while_its_elements_run(tenant, remote):
    with remote.holding("/slow") as url:
        each = loop("l", call("a", url), wait="none", processing="sequential")
        batch = tenant.run(each, data=[1, 2, 3], persistence="none")["id"]
        after_a_sweep(tenant)
        assert not is_gone(tenant, batch)
    eventually(lambda: is_gone(tenant, batch))
    assert len(remote.received("/slow")) == 3


def test_a_target_goes_once_its_caller_has_read_its_end(tenant, remote):
    tenant.save("target", render("a"), synchronous=True, persistence="none")
    with remote.holding("/slow") as url:
        tenant.save("caller", trigger("t", "target"), call("a", url))
        caller = tenant.start("caller")
        remote.wait_for("/slow")
        eventually(lambda: tenant.items("/batches", job="target") == [])
    assert tenant.ended(caller)["status"] == "success"
