"""A short chaos run, a rolling restart and outages, on a cluster of its own with two of each service."""

import httpx2
import pytest
import uvloop

from chaos import Fault, chaos_cluster, exercise
from local_cluster.services import SERVICES
from tests.support.actions import render
from tests.support.client import Operator, cloud_event, expect
from tests.support.waiting import eventually

PATIENCE_S = 120


@pytest.fixture(scope="module")
def running():
    with chaos_cluster() as running:
        yield running


@pytest.fixture
def rig(running):
    return running[0]


@pytest.fixture
def tenant(rig):
    with Operator(rig.services.url, rig.services.operator_key) as operator, operator.new_tenant() as tenant:
        yield tenant


def wait_for_readiness(rig, status):
    for service in rig.services.processes:
        url = f"{service.url}/readyz"
        eventually(lambda url=url: httpx2.get(url, trust_env=False, timeout=30).status_code == status, PATIENCE_S)


def test_a_rolling_restart_repeats_nothing(running):
    faults = [Fault("term", SERVICES), Fault("term", [f"{kind}-2" for kind in SERVICES])]
    report = uvloop.run(exercise(*running, faults, events=0, per_s=20))
    assert report.events and (report.broken, report.repeated_calls, report.repeated_mails) == ([], 0, 0)


def test_kills_freezes_and_crashes_lose_and_double_nothing(running):
    faults = [
        Fault("kill", SERVICES),
        Fault("freeze", [f"{kind}-2" for kind in SERVICES]),
        Fault("crash", ["postgres", "kafka"]),
    ]
    report = uvloop.run(exercise(*running, faults, events=0, per_s=20))
    assert report.events and report.broken == []


def test_without_kafka_a_record_write_commits_and_its_event_follows(rig, tenant):
    expect(tenant.put("/entities/person"), 201)
    tenant.save("listener", render("a"), trigger={"type": "record", "entity": "person"})
    rig.kafka.kill()
    written = tenant.post("/records/person", json={"id": "p"})
    assert written.status_code == 201
    assert "Kafka" in expect(tenant.post("/events", json=cloud_event("x")), 503)["detail"]
    wait_for_readiness(rig, 503)
    rig.kafka.start()
    wait_for_readiness(rig, 200)
    assert [batch["status"] for batch in tenant.batches_of(written.headers["Hookline-Event"])] == ["success"]


def test_without_postgresql_the_api_says_so_and_then_goes_on(rig, tenant):
    rig.postgres.stop()
    assert "database" in expect(tenant.get("/hooks"), 503)["detail"]
    wait_for_readiness(rig, 503)
    rig.postgres.start()
    wait_for_readiness(rig, 200)
    assert tenant.run(render("a"))["status"] == "success"
