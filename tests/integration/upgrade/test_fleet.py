"""The first release knows no suspension, scope or bundle, and keeps no count of what it stores."""

import pytest

from tests.integration.upgrade.releases import MAIN, gateway_beside
from tests.support.client import Operator, Tenant, expect
from tests.support.fleet import Fleet
from tests.support.waiting import eventually

NEWER_SETTINGS = [
    {"suspended": True},
    {"labels": {"plan": "pro"}},
    {"roles": {"staff": "read"}},
    {"limits": {"max_records": 5}},
]


@pytest.mark.parametrize("installation", ["cluster"], indirect=True)
def test_the_fleet_waits_for_the_release_to_stop_and_counts_what_it_stored(release, installation, tmp_path):
    with installation(MAIN) as server, Operator(server.url, server.operator_key) as operator:
        tenant = operator.new_tenant()
        path = f"/tenants/{tenant.name}"
        expect(tenant.put("/entities/person", json={}), 201)
        expect(tenant.post("/records/person", json={"data": {}}), 201)
        with gateway_beside(server, release, tmp_path / "old") as beside:
            old = Tenant(beside.url, tenant.key, tenant.name)
            expect(old.post("/records/person", json={"data": {}}), 201)
            refused = [
                *(operator.patch(path, json=each) for each in NEWER_SETTINGS),
                *(tenant.post("/keys", json={"name": "a", "scope": scope}) for scope in ("operate", "approve")),
                Fleet(operator).put(),
                operator.post("/fleet/imports", content=b"{}"),
            ]
            assert all("older release" in expect(reply, 409)["detail"] for reply in refused)
            eventually(lambda: tenant.read("/activity")["counted_since"])  # a dispatcher has noticed the release
        eventually(lambda: operator.read(path)["stored"]["records"] == 2, timeout_s=90)
        expect(operator.patch(path, json=NEWER_SETTINGS[0]), 200)
