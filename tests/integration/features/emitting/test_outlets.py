"""Emitted events on their way to a topic: in real Kafka, as the CloudEvents SDK reads them, and in dev's files."""

import asyncio
import json
import uuid
from collections import defaultdict

import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from cloudevents.core.bindings.kafka import KafkaMessage, from_binary_event
from cloudevents.core.formats.json import JSONFormat

from local_cluster.services import Services
from tests.support.actions import loop
from tests.support.client import Operator, action, expect
from tests.support.dev_server import DevServer
from tests.support.waiting import TIMEOUT_S, eventually

PREFIX = f"outlets-{uuid.uuid4().hex[:8]}"


@pytest.fixture(scope="module")
def operator(tmp_path_factory, kafka_servers, new_postgres_database):
    settings = {"HOOKLINE_KAFKA_PREFIX": PREFIX, "HOOKLINE_KAFKA_PARTITIONS": "1"}
    folder, kinds = (
        tmp_path_factory.mktemp("cluster"),
        ("gateway", "dispatcher", "dispatcher", "executor", "loop-worker"),
    )
    with (
        new_postgres_database() as url,
        Services(folder, database_url=url, kafka_servers=kafka_servers, kinds=kinds, settings=settings) as services,
        Operator(services.url, services.operator_key) as client,
    ):
        yield client


class Outlet:
    """Another system's topic, which the tenant is granted."""

    def __init__(self, servers, operator, tenant):
        self.topic, self._servers, self._operator = f"shop.{uuid.uuid4().hex}", servers, operator
        self.path = f"/tenants/{tenant.name}/outlets/{self.topic}"
        expect(operator.put(self.path), 201)

    def emit(self, **settings):
        return {"name": "tell", "type": "emit_event", "event_type": "order.ready", "topic": self.topic, **settings}

    def state(self):
        return self._operator.read(self.path)

    async def create(self, configs=None):
        admin = AIOKafkaAdminClient(bootstrap_servers=self._servers)
        await admin.start()
        await admin.create_topics([NewTopic(self.topic, 3, 1, topic_configs=configs)])
        await admin.close()

    async def read(self, count):
        """The first copy of each of that many events."""
        records = {}
        consumer = AIOKafkaConsumer(self.topic, bootstrap_servers=self._servers, auto_offset_reset="earliest")
        async with consumer, asyncio.timeout(TIMEOUT_S):
            while len(records) < count:
                record = await consumer.getone()
                records.setdefault(dict(record.headers)["ce_id"], record)
        return list(records.values())


@pytest.fixture
def new_outlet(kafka_servers, operator, tenant):
    return lambda: Outlet(kafka_servers, operator, tenant)


async def test_the_cloud_events_sdk_reads_an_emitted_event(tenant, new_outlet):
    await (outlet := new_outlet()).create()
    tenant.set("token", "hunter22", secret=True)
    tenant.save("listener", trigger={"type": "event", "event_type": "order.ready"})
    data = {"id": 2**70, "name": "Zoë", "token": "{{ siteData.get('token') }}"}
    batch = tenant.run(outlet.emit(data=data, subject="Zoë's order", key="customer-9"))
    [record] = await outlet.read(1)

    event = from_binary_event(KafkaMessage(dict(record.headers), record.key, record.value))

    assert (event.get_specversion(), event.get_type(), event.get_subject()) == ("1.0", "order.ready", "Zoë's order")
    assert event.get_id() == action(batch, "tell")["result"]["event_id"]
    assert event.get_source() == f"/tenants/{tenant.name}/jobs/main"
    assert event.get_data() == data | {"token": "hunter22"}
    assert event.get_time().tzinfo
    assert (event.get_extension("partitionkey"), record.key) == ("customer-9", b"customer-9")
    assert event.get_extension("traceparent").split("-")[1] == batch["trace_id"]
    assert dict(record.headers)["traceparent"].decode() == event.get_extension("traceparent")
    assert tenant.items("/events") == []


async def test_a_missing_topic_holds_up_nothing_and_gets_its_events_in_order_once_it_is_there(tenant, new_outlet):
    late, ready = new_outlet(), new_outlet()
    await ready.create()
    numbered = late.emit(key="{{ loopElement % 5 }}", data={"n": "{{ loopElement }}", "pad": "x" * 1000})
    assert tenant.run(loop("each", numbered, processing="sequential"), data=list(range(120)))["status"] == "success"
    stuck = eventually(lambda: (state := late.state())["error"] and state)
    assert (stuck["waiting"], stuck["error"]) == (120, f"the topic {late.topic} does not exist in Kafka")
    tenant.run(ready.emit())
    assert [record.value for record in await ready.read(1)] == [b"null"]

    await late.create()

    by_key = defaultdict(list)
    for record in await late.read(120):
        by_key[int(record.key)].append(json.loads(record.value)["n"])
    assert by_key == {key: list(range(key, 120, 5)) for key in range(5)}
    eventually(lambda: (late.state()["waiting"], late.state()["error"]) == (0, None))


async def test_nothing_overtakes_a_refused_event_until_the_operator_discards_it(operator, tenant, new_outlet):
    await (outlet := new_outlet()).create({"max.message.bytes": "20000"})
    tenant.save("main", outlet.emit(key="k", data={"text": "{{ 'x' * event.getData() }}"}))
    for size in (50_000, 1):
        tenant.ended(tenant.start("main", size))
    eventually(lambda: "MessageSizeTooLarge" in (outlet.state()["error"] or ""))

    expect(operator.delete(outlet.path), 204)
    assert expect(operator.put(outlet.path), 201)["waiting"] == 2
    expect(operator.delete(outlet.path, params={"discard": True}), 204)
    assert expect(operator.put(outlet.path), 201)["waiting"] == 0

    tenant.ended(tenant.start("main", 2))
    assert [json.loads(record.value) for record in await outlet.read(1)] == [{"text": "xx"}]


def test_one_of_hookline_s_own_topics_cannot_be_granted(operator, tenant):
    assert "own topics" in expect(operator.put(f"/tenants/{tenant.name}/outlets/{PREFIX}.events"), 422)["detail"]


def test_the_embedded_mode_appends_to_a_file(tmp_path):
    tell = {"name": "tell", "type": "emit_event", "event_type": "ready", "topic": "orders", "data": [1], "key": "k"}
    file = tmp_path / "state/outlets/orders.ndjson"
    with DevServer(tmp_path) as dev, Operator(dev.url, dev.operator_key) as operator, operator.new_tenant() as tenant:
        expect(operator.put(f"/tenants/{tenant.name}/outlets/orders"), 201)
        ids = [action(tenant.run(tell), "tell")["result"]["event_id"] for _ in range(2)]
        eventually(lambda: tenant.items("/outlets")[0]["waiting"] == 0)
    events = [JSONFormat().read(None, line) for line in file.read_text().splitlines()]
    assert [(event.get_id(), event.get_data()) for event in events] == [(each, [1]) for each in ids]
