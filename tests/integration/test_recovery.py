"""Processes are killed and messages are bad, on real Kafka and PostgreSQL, and no work is lost."""

import asyncio
import base64
import json
import uuid
from collections import Counter, defaultdict
from contextlib import closing

import asyncpg
import httpx2
import pytest

from hookline.adapters.bus.interface import Outgoing
from hookline.adapters.bus.kafka import KafkaBus
from hookline.adapters.database.compression import compress
from hookline.adapters.settings import KafkaSettings
from hookline.model.codec import encode
from hookline.model.events import Event, RecordChange
from hookline.model.messages import Wake
from hookline.model.topics import Topic
from local_cluster.services import SERVICES, Services
from tests.support.actions import call, loop, on_event, on_web, render
from tests.support.client import Operator, action, cloud_event, expect
from tests.support.dev_server import DevServer
from tests.support.recorder import Recorder
from tests.support.waiting import eventually

PATIENCE_S = 60
SYNCHRONOUS_S = 3


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, kafka_servers, new_postgres_database):
    """Each test that kills has victims of its own, and leaves a process of each kind for the others."""
    settings = {
        "HOOKLINE_KAFKA_PREFIX": f"test-{uuid.uuid4().hex[:12]}",
        "HOOKLINE_KAFKA_PARTITIONS": "4",
        "HOOKLINE_EGRESS_ALLOW": "127.0.0.1/32",
        "HOOKLINE_MAX_SYNCHRONOUS_SECONDS": str(SYNCHRONOUS_S),
    }
    folder, kinds = tmp_path_factory.mktemp("cluster"), (*SERVICES, "executor", "loop-worker", "gateway")
    with (
        new_postgres_database() as url,
        Services(folder, database_url=url, kafka_servers=kafka_servers, kinds=kinds, settings=settings) as services,
    ):
        yield services


def new_tenant(server):
    with closing(Operator(server.url, server.operator_key)) as operator:
        return closing(operator.new_tenant())


@pytest.fixture
def tenant(cluster):
    with new_tenant(cluster) as tenant:
        yield tenant


@pytest.fixture
def server():
    with Recorder() as server:
        yield server


def publish_numbers(tenant, event_type, numbers):
    events = [cloud_event(event_type, number) for number in numbers]
    headers = {"Content-Type": "application/cloudevents-batch+json"}
    return expect(tenant.post("/events", json=events, headers=headers), 202)["event_ids"]


def ended_batches(tenant, job, count):
    def probe():
        batches = tenant.items("/batches", job=job, limit=1_000)
        return len(batches) >= count and all(batch["finished_at"] for batch in batches) and batches

    return eventually(probe, PATIENCE_S)


def calls_by_number(server, path):
    """How often each number was sent, given that each has one idempotency key, and one of its own."""
    keys = defaultdict(list)
    for request in server.received(path):
        keys[int(request.query)].append(request.headers["Idempotency-Key"])
    assert all(len(set(sent)) == 1 for sent in keys.values())
    assert len({sent[0] for sent in keys.values()}) == len(keys)
    return {number: len(sent) for number, sent in keys.items()}


class TestOneOfTwoExecutorsIsKilled:
    @pytest.fixture(scope="class")
    @staticmethod
    def aftermath(cluster):
        """It dies with calls in flight, while other batches stream through."""
        with new_tenant(cluster) as tenant, Recorder() as server:
            for job, on_crash in (("held", "repeat"), ("fragile", "fail"), ("flowing", "repeat")):
                push = call("push", server.url(f"/{job}?{{{{ event.getData() }}}}"), on_crash=on_crash)
                tenant.save(job, render("before"), push, render("after"), trigger=on_event(job))
            with server.holding("/held"), server.holding("/fragile"):
                for number in range(30):  # one by one, so that they spread over the partitions
                    tenant.start("held", number)
                for number in range(30):
                    tenant.start("fragile", number)
                server.wait_for("/held", 30)
                server.wait_for("/fragile", 30)
                for first in range(0, 400, 50):
                    publish_numbers(tenant, "flowing", range(first, first + 50))
                    if first == 200:
                        server.wait_for("/flowing", 20)
                        cluster["executor-2"].kill()
            yield tenant, server

    @pytest.mark.parametrize(("job", "count"), [("held", 30), ("flowing", 400)])
    def test_no_batch_is_lost_and_a_repeated_call_has_the_same_key(self, aftermath, job, count):
        tenant, server = aftermath
        assert Counter(batch["status"] for batch in ended_batches(tenant, job, count)) == {"success": count}
        assert sorted(calls_by_number(server, f"/{job}")) == list(range(count))

    def test_only_the_dead_one_s_calls_are_repeated(self, aftermath):
        tenant, server = aftermath
        ended_batches(tenant, "held", 30)
        assert set(calls_by_number(server, "/held").values()) == {1, 2}

    def test_with_on_crash_fail_the_outcome_is_unknown_and_nothing_is_repeated(self, aftermath):
        tenant, server = aftermath
        errors = [batch["error"] for batch in ended_batches(tenant, "fragile", 30) if batch["status"] != "success"]
        assert 0 < len(errors) < 30
        assert all(error["action"] == "push" and "outcome unknown" in error["message"] for error in errors)
        assert calls_by_number(server, "/fragile") == dict.fromkeys(range(30), 1)


def test_a_loop_outlives_one_of_two_loop_workers(cluster, tenant, server):
    steps = [call(name, server.url(f"/{name}?{{{{ loopElement }}}}")) for name in ("first", "second")]
    tenant.save("main", loop("each", *steps, max_parallel=4, collect="loopElement"))
    with server.holding("/second"):
        # A range's partition follows from its batch's id, so it takes many to be sure that both workers have some.
        for first in range(0, 288, 12):
            tenant.start("main", list(range(first, first + 12)))
        server.wait_for("/second", 24 * 4)
        cluster["loop-worker-2"].kill()

    results = [action(tenant.ended(batch["id"]), "each")["result"] for batch in ended_batches(tenant, "main", 24)]
    assert {(result["success"], result["error"], result["skipped"]) for result in results} == {(12, 0, 0)}
    assert [number for result in reversed(results) for number in result["results"]] == list(range(288))
    assert calls_by_number(server, "/first") == dict.fromkeys(range(288), 1)
    second = calls_by_number(server, "/second")
    assert (len(second), set(second.values())) == (288, {1, 2})


async def test_a_synchronous_batch_whose_gateway_was_killed_is_closed_as_an_error(cluster, tenant, server):
    doomed = cluster["gateway-2"]
    with server.holding("/slow") as url:
        tenant.save(
            "main", call("slow", url), call("next", server.url("/next")), trigger=on_web("ask"), synchronous=True
        )
        request = asyncio.create_task(asyncio.to_thread(tenant.post, f"{doomed.url}/web/{tenant.name}/ask"))
        await asyncio.to_thread(server.wait_for, "/slow")
        doomed.kill()
    with pytest.raises(httpx2.TransportError):
        await request
    [batch] = ended_batches(tenant, "main", 1)
    assert (batch["status"], batch["error"]["action"]) == ("error", "slow")
    assert "timeout" in batch["error"]["message"]
    assert [request.path for request in server.requests] == ["/slow"]


async def test_bad_messages_are_set_aside_with_their_reason_and_the_partition_moves_on(cluster, tenant):
    tenant.save("main", render("a"), trigger=on_event("good"))
    good = Event(tenant.name, "event", "good", 1, "0" * 32, id=uuid.uuid4().hex)
    nameless = Event(tenant.name, "record", "bad", 1, "0" * 32, id="1", change=RecordChange(("created",), {}))
    stream = uuid.uuid4().hex
    bad = {
        "can't decode byte 0xff": (Topic.EVENTS, b"\xff"),
        "format version 1 only": (Topic.EVENTS, b'{"v": 2}'),
        "the file store has no": (Topic.EVENTS, b"@nobody/0a"),
        "belongs on the batches topic": (Topic.EVENTS, encode(Wake(tenant.name, stream)).encode()),
        "KeyError: 'entity'": (Topic.EVENTS, encode(nameless).encode()),
        "not a readable log entry": (Topic.BATCHES, encode(Wake(tenant.name, stream)).encode()),  # fails every time
    }
    environment = cluster.environment
    database = await asyncpg.connect(environment["HOOKLINE_DATABASE_URL"])
    kafka = KafkaSettings(servers=environment["HOOKLINE_KAFKA_SERVERS"], prefix=environment["HOOKLINE_KAFKA_PREFIX"])
    letters = []
    async with asyncio.timeout(PATIENCE_S), KafkaBus(kafka) as bus, bus.consume(Topic.DEAD_LETTERS) as dead:
        await database.execute("INSERT INTO entries VALUES ($1, $2, 1, $3)", tenant.name, stream, compress("torn"))
        messages = [*bad.values(), (Topic.EVENTS, encode(good).encode())]
        await bus.publish([Outgoing(topic, value, "one partition") for topic, value in messages])
        while len(letters) < len(bad):
            letters += [json.loads(delivery.value) for delivery in await dead.receive(10)]
    kept = await database.fetchval("SELECT count(*) FROM dead_letters")
    await database.close()

    assert kept == len(bad)
    for reason, message in bad.items():
        [letter] = [letter for letter in letters if reason in letter["reason"]]
        assert (letter["topic"], base64.b64decode(letter["value_base64"])) == message
    assert [batch["status"] for batch in tenant.batches_of(good.id)] == ["success"]
    assert tenant.run(render("a"))["status"] == "success"


def test_a_slow_call_holds_up_no_other_batch_or_element(tenant, server):
    tenant.save("slow", call("slow", server.url("/slow")))
    tenant.save("mixed", loop("each", call("push", server.url("/{{ loopElement }}")), max_parallel=2))
    tenant.save("quick", render("a"), trigger=on_event("quick"))
    with server.holding("/slow"):
        slow = [tenant.start("slow") for _ in range(16)] + [tenant.start("mixed", ["slow"] + ["quick"] * 20)]
        server.wait_for("/slow", 17)
        publish_numbers(tenant, "quick", range(100))
        assert {batch["status"] for batch in ended_batches(tenant, "quick", 100)} == {"success"}
        server.wait_for("/quick", 20)
        assert {tenant.read(f"/batches/{batch}")["status"] for batch in slow} == {"running"}
    assert {tenant.ended(batch)["status"] for batch in slow} == {"success"}


def test_in_the_embedded_mode_an_event_answered_202_survives_a_kill(tmp_path, server):
    with DevServer(tmp_path) as dev, new_tenant(dev) as tenant:
        tenant.save("main", call("push", server.url("/push?{{ event.getData() }}")), trigger=on_event("number"))
        with server.holding("/push"):
            publish_numbers(tenant, "number", range(5))
            server.wait_for("/push", 5)
            publish_numbers(tenant, "number", range(5, 200))
            dev.kill()
        dev.start()
        assert Counter(batch["status"] for batch in ended_batches(tenant, "main", 200)) == {"success": 200}
    calls = calls_by_number(server, "/push")
    assert (sorted(calls), [calls[number] for number in range(5)]) == (list(range(200)), [2] * 5)
