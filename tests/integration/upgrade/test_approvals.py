"""The builds take turns at the same batches, as in a rolling upgrade, and the list of approvals stays right."""

import pytest

from tests.integration.upgrade.releases import MAIN
from tests.support.client import Operator, Tenant, expect
from tests.support.waiting import eventually

ASK = {"name": "ask", "type": "approval"}
NAP_S = 5  # to outlast the first build


def delay(seconds):
    return {"name": "sleep", "type": "delay", "seconds": seconds}


def asking(tenant):
    return {each["job"] for each in tenant.items("/approvals")}


@pytest.mark.parametrize("installation", ["embedded"], indirect=True)
def test_what_the_release_asked_or_answered_in_between_is_listed_rightly(release, installation):
    jobs = {"untouched": [ASK], "answered": [ASK, delay(999)], "woken": [delay(NAP_S), ASK]}
    with installation(MAIN) as server, Operator(server.url, server.operator_key) as operator:
        tenant = operator.new_tenant()
        for name, actions in {**jobs, "new": [ASK]}.items():
            tenant.save(name, *actions)
        batches = {name: tenant.start(name) for name in jobs}
        eventually(lambda: len(tenant.items("/batches", status="waiting")) == len(jobs))

    with installation(release) as server:
        tenant = Tenant(server.url, tenant.key, tenant.name)
        tenant.start("new")
        expect(tenant.post(f"/batches/{batches['answered']}/resume", json={"approved": True}), 202)
        eventually(lambda: asking(tenant) == {"untouched", "woken", "new"})
        eventually(lambda: len(tenant.items("/batches", status="waiting")) == len(jobs) + 1)

    with installation(MAIN) as server:
        tenant = Tenant(server.url, tenant.key, tenant.name)
        assert asking(tenant) == {"untouched", "woken", "new"}
        expect(tenant.post("/rebuild"), 200)
        assert asking(tenant) == {"untouched", "woken", "new"}
