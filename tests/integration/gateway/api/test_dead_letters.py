"""Listing, re-driving and discarding dead letters."""

import base64
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from hookline.adapters.bus.interface import Upstream
from hookline.adapters.clock import Clock
from hookline.core.worker.dead_letters import count_dead_letters
from hookline.model.codec import encode
from hookline.model.events import Event
from hookline.model.topics import Topic
from tests.support.actions import on_event, render
from tests.support.client import action, cloud_event, expect
from tests.support.dead_letters import database_of, plant
from tests.support.dev_server import DevServer
from tests.support.waiting import eventually

CLOCK = Clock()


@pytest.fixture
async def database(server):
    opened = database_of(server)
    yield opened
    await opened.close()


@pytest.fixture
def topic(tenant):
    tenant.save("heard", render("say", "{{ event.getData().n }}"), trigger=on_event("tick"))
    return f"shop.{uuid.uuid4().hex}"


def put_source(operator, tenant, topic, source_format):
    operator.put(f"/tenants/{tenant.name}/sources/{topic}", json={"format": source_format}).raise_for_status()


def said(tenant, count):
    found = eventually(lambda: len(batches := tenant.items("/batches")) >= count and batches)
    return sorted(action(tenant.ended(batch["id"]), "say")["result"]["content"] for batch in found)


async def test_a_letter_is_sent_once_however_often_it_is_re_driven(operator, tenant, topic, database):
    event = Event(tenant.name, "event", "tick", CLOCK.now_ms(), "1" * 32, id=CLOCK.new_id(), data={"n": 1})
    before = await count_dead_letters(database)
    letter = await plant(database, Topic.MAIL, encode(event).encode())  # it goes to the topic where it belongs
    assert await count_dead_letters(database) == before + 1
    shown = operator.read(f"/dead-letters/{letter}")
    assert (shown["topic"], shown["offset"], shown["reason"]) == ("mail", 7, "a fault since mended")
    assert base64.b64decode(shown["value_base64"]).decode() == encode(event)
    with ThreadPoolExecutor() as threads:
        answers = threads.map(lambda _: operator.post(f"/dead-letters/{letter}/redrive").status_code, range(4))
    assert sorted(answers) == [202, 404, 404, 404]
    assert said(tenant, 1) == ["1"] and await count_dead_letters(database) == before


async def test_in_bulk_what_cannot_be_sent_stays_until_it_is_discarded(operator, tenant, topic, database):
    put_source(operator, tenant, topic, "cloudevents")
    origin, tick = Upstream(topic, tenant.name), lambda n: json.dumps(cloud_event("tick", {"n": n})).encode()
    await plant(database, origin, tick(1))
    torn = await plant(database, origin, b"{torn")
    lost = await plant(database, origin, b"", body="@-dead-letters/0123")
    await plant(database, origin, tick(2))
    bystander = await plant(database, Topic.BATCHES, b"\xff")
    page, done, skipped = operator.read("/bulk/redrive", topic=topic), 0, []
    assert page["count"] == 4
    while page["next"]:
        page = expect(operator.post("/bulk/redrive", params={"topic": topic, "limit": 3, "cursor": page["next"]}), 200)
        done, skipped = done + page["done"], skipped + page["skipped"]
    assert (done, said(tenant, 2), [each["id"] for each in skipped]) == (2, ["1", "2"], [torn, lost])
    assert "not valid JSON" in skipped[0]["reason"]
    assert [each["id"] for each in operator.items("/dead-letters", topic=topic, limit=1)] == [lost, torn]

    expect(operator.post("/bulk/discard", params={"topics": topic}), 422)
    assert expect(operator.post("/bulk/discard", params={"topic": topic}), 200)["done"] == 2
    assert "not a readable message" in expect(operator.post(f"/dead-letters/{bystander}/redrive"), 409)["detail"]
    assert [operator.delete(f"/dead-letters/{bystander}").status_code for _ in range(2)] == [204, 404]


async def test_upstream_letters_reach_their_tenant_once_its_source_is_mended(server, operator, tenant, topic, database):
    small, large = (json.dumps(cloud_event("tick", {"n": n, "pad": "x" * n})).encode() for n in (1, 400_000))
    put_source(operator, tenant, topic, "debezium")
    if isinstance(server, DevServer):  # it reads no Kafka
        for value in (small, large):
            await plant(database, Upstream(topic, tenant.name), value)
    else:
        await publish(server.environment["HOOKLINE_KAFKA_SERVERS"], topic, small, large)
    eventually(lambda: len(operator.items("/dead-letters", topic=topic)) == 2, 60)
    assert {each["tenant"] for each in operator.items("/dead-letters", topic=topic)} == {tenant.name}
    assert expect(operator.post("/bulk/redrive", params={"topic": topic}), 200)["done"] == 0

    put_source(operator, tenant, topic, "cloudevents")
    assert expect(operator.post("/bulk/redrive", params={"topic": topic}), 200)["done"] == 2
    assert said(tenant, 2) == ["1", "400000"] and operator.items("/dead-letters", topic=topic) == []
    expect(operator.delete(f"/tenants/{tenant.name}/sources/{topic}"), 204)
    if not isinstance(server, DevServer):
        async with AIOKafkaConsumer(topic, bootstrap_servers=server.environment["HOOKLINE_KAFKA_SERVERS"]) as reader:
            assert list((await reader.end_offsets([TopicPartition(topic, 0)])).values()) == [2]


async def publish(servers, topic, *values):
    admin = AIOKafkaAdminClient(bootstrap_servers=servers)
    await admin.start()
    await admin.create_topics([NewTopic(topic, 1, 1)])
    await admin.close()
    async with AIOKafkaProducer(bootstrap_servers=servers) as producer:
        for value in values:
            await producer.send_and_wait(topic, value)
