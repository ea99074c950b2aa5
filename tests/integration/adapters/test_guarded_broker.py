"""A real broker behind TLS and SASL: getting in, being told why not, and reading it as a source's cluster."""

import asyncio
import json
import socket
import subprocess
import uuid

import httpx2
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from hookline.adapters.blobs.payloads import MOST_INLINE_BYTES
from hookline.adapters.bus.interface import Outgoing, OutletMessage, Upstream
from hookline.adapters.bus.kafka import KafkaBus
from hookline.adapters.bus.kafka.clients import Clients
from hookline.adapters.bus.kafka.doctor import check_up
from hookline.adapters.bus.kafka.probe import TIMEOUT_S, Probe
from hookline.adapters.bus.kafka.survey import survey
from hookline.adapters.bus.kafka.trouble import Cause
from hookline.adapters.checkup import Health
from hookline.adapters.settings.kafka import LEAST_REQUEST_BYTES, variable_of
from hookline.model.errors import LimitError, UnavailableError
from hookline.model.topics import Topic
from local_cluster.ports import HOST, free_port, is_listening
from local_cluster.services import HOOKLINE, Service, Services
from tests.support.actions import on_event, render
from tests.support.buses import (
    PATIENCE_S,
    migrated_bus,
    numbered,
    numbers_of,
    receive,
    receive_until,
    settings_for,
    until,
)
from tests.support.certificates import write_certificate
from tests.support.client import Operator, action, cloud_event, expect
from tests.support.fleet import set_suspended
from tests.support.guarded_kafka import PASSWORD, GuardedKafka, Issuer
from tests.support.recorder import Recorder
from tests.support.waiting import eventually

WRONG = "not-the-password"


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with Recorder() as recorder, GuardedKafka(tmp_path_factory.mktemp("kafka"), Issuer(recorder)) as kafka:
        yield kafka


async def create_topic(servers, name=None, **config):
    admin, name = AIOKafkaAdminClient(bootstrap_servers=servers), name or f"shop.{uuid.uuid4().hex}"
    await admin.start()
    await admin.create_topics([NewTopic(name, 4, 1, topic_configs=config)])
    await admin.close()
    return name


async def trouble_with(settings):
    """On a slow machine, a broker may not answer in time at first."""
    async with asyncio.timeout(PATIENCE_S):
        while True:
            access = Clients(settings).access
            trouble = (await survey(access)).trouble
            if not trouble or "no answer within" not in trouble.detail:
                return trouble and (trouble.cause, trouble.explained(access))


async def published(bus, messages):
    try:
        await bus.publish(messages)
    except UnavailableError:
        return False
    return True


@pytest.mark.parametrize(
    ("protocol", "mechanism"),
    [("SSL", None), ("SASL_SSL", "PLAIN"), ("SASL_SSL", "SCRAM-SHA-256"), ("SASL_PLAINTEXT", "SCRAM-SHA-512")],
)
async def test_a_guarded_listener_carries_messages(kafka, protocol, mechanism):
    async with migrated_bus(kafka.settings(protocol, mechanism)) as bus, bus.consume(Topic.EVENTS) as consumer:
        await bus.publish(numbered([1]))
        assert numbers_of(await receive(consumer, 1)) == [1]


@pytest.mark.parametrize(
    ("protocol", "mechanism", "mistake", "cause", "said"),
    [
        ("SASL_SSL", "PLAIN", {"sasl_password": WRONG}, Cause.PASSWORD, "HOOKLINE_KAFKA_SASL_PASSWORD"),
        ("SASL_SSL", "SCRAM-SHA-512", {"sasl_password": WRONG}, Cause.PASSWORD, "HOOKLINE_KAFKA_SASL_PASSWORD"),
        ("SASL_PLAINTEXT", "PLAIN", {}, Cause.MECHANISM, "it offers SCRAM-SHA-512"),
        ("SSL", "PLAIN", {}, Cause.MECHANISM, "no SASL on this port"),
        ("SASL_SSL", None, {}, Cause.SASL_NEEDED, "HOOKLINE_KAFKA_SASL_MECHANISM"),
        ("SSL", None, {"tls": False}, Cause.TLS_NEEDED, "HOOKLINE_KAFKA_TLS=true"),
        ("SASL_PLAINTEXT", None, {"tls": True}, Cause.NO_TLS, "unset HOOKLINE_KAFKA_TLS"),
        ("SSL", None, {"tls_ca_file": None}, Cause.BROKER_CERTIFICATE, "HOOKLINE_KAFKA_TLS_CA_FILE"),
        ("SSL", None, {"tls_cert_file": None}, Cause.CLIENT_CERTIFICATE, "HOOKLINE_KAFKA_TLS_CERT_FILE"),
        ("SASL_SSL", "OAUTHBEARER", {"sasl_password": WRONG}, Cause.NO_TOKEN, "invalid_client"),
        ("SASL_SSL", "OAUTHBEARER", {"oauth_scope": "another"}, Cause.TOKEN, "invalid_token"),
    ],
)
async def test_a_mistake_is_named_with_its_setting(kafka, protocol, mechanism, mistake, cause, said):
    found, explained = await trouble_with(kafka.settings(protocol, mechanism, **mistake))
    assert found is cause and said in explained
    assert WRONG not in explained and PASSWORD not in explained


async def test_a_certificate_of_another_authority_is_named(kafka, tmp_path):
    _, stranger = write_certificate(tmp_path)
    assert (await trouble_with(kafka.settings("SSL", None, tls_cert_file=stranger)))[0] is Cause.CLIENT_CERTIFICATE


async def test_a_server_that_is_down_hides_neither_a_refusal_nor_a_way_in(kafka):
    down = f"{HOST}:{free_port()}"
    both = f"{down},{kafka.guarded['SASL_SSL']}"
    assert (await trouble_with(settings_for(down)))[0] is Cause.UNREACHABLE
    assert (await trouble_with(kafka.settings("SASL_SSL", "PLAIN", servers=both, sasl_password=WRONG)))[
        0
    ] is Cause.PASSWORD
    assert await trouble_with(kafka.settings("SASL_SSL", "PLAIN", servers=both)) is None


async def test_a_refusal_that_is_held_back_is_still_named(kafka, monkeypatch):
    sign_in = Probe._noting_mechanisms

    async def slowly(probe, coming):
        answer = await sign_in(probe, coming)
        await asyncio.sleep(TIMEOUT_S)
        return answer

    monkeypatch.setattr(Probe, "_noting_mechanisms", slowly)
    assert (await trouble_with(kafka.settings("SASL_SSL", "PLAIN", sasl_password=WRONG)))[0] is Cause.PASSWORD


async def test_a_silent_server_is_named(monkeypatch):
    monkeypatch.setattr("hookline.adapters.bus.kafka.probe.TIMEOUT_S", 0.1)
    with socket.create_server((HOST, 0)) as silent:
        [checkup] = await check_up(settings_for(f"{HOST}:{silent.getsockname()[1]}"))
    assert checkup.health is Health.FAULT and Cause.SILENT.value in checkup.found


async def test_messages_go_on_while_tokens_expire(kafka):
    settings = kafka.settings("SASL_SSL", "OAUTHBEARER")
    await KafkaBus(settings).create_topics()
    settings.oauth_token_url = kafka.issuer.url("/brief", lifetime_s=3)
    async with KafkaBus(settings) as bus, bus.consume(Topic.EVENTS) as consumer, asyncio.timeout(2 * PATIENCE_S):
        number = 0
        while kafka.issuer.count_asked("/brief") < 2:  # only a connection that the broker has ended asks again
            number += 1
            await until(lambda number=number: published(bus, numbered([number], "key")))
            await receive_until(consumer, number)
            await asyncio.sleep(0.2)
        await until(lambda: published(bus, numbered([0], "key")))
        assert 0 in await receive_until(consumer, 0)


async def test_no_request_is_larger_than_the_setting(kafka):
    values = [bytes([number]) * size for number, size in enumerate([MOST_INLINE_BYTES] * 6 + [70_000] * 20 + [5] * 99)]
    async with (
        migrated_bus(kafka.settings("SASL_PLAINTEXT", "SCRAM-SHA-512")) as bus,
        bus.consume(Topic.EVENTS) as consumer,
    ):
        await bus.publish([Outgoing(Topic.EVENTS, value, str(index % 7)) for index, value in enumerate(values)])
        assert sorted(each.value for each in await receive(consumer, len(values))) == values

        def emitted(size, key):
            return OutletMessage({"traceparent": "-"}, "x" * size, key)

        topics = [await create_topic(kafka.servers) for _ in range(2)]
        large = [emitted(200_000, str(key)) for key in range(8)]
        await asyncio.gather(*(bus.send_to_outlet(topic, large) for topic in topics))
        with pytest.raises(LimitError, match="HOOKLINE_KAFKA_MAX_REQUEST_BYTES"):
            await bus.send_to_outlet(topics[0], [emitted(LEAST_REQUEST_BYTES, "key")])


async def test_the_doctor_says_what_to_change(kafka):
    settings = settings_for(
        kafka.servers, clusters={"shop": kafka.access("SASL_SSL", "PLAIN") | {"sasl_password": WRONG}}
    )
    unsafe = {"unclean.leader.election.enable": "true", "retention.ms": "3600000", "retention.bytes": "1000000"}
    await create_topic(kafka.servers, f"{settings.prefix}.events", **unsafe)
    await create_topic(kafka.servers, f"{settings.prefix}.mail", **{"max.message.bytes": "100000"})
    await create_topic(kafka.servers, f"{settings.prefix}.batches", **{"cleanup.policy": "compact"})
    wanted = [
        "Run `hookline migrate`",
        "Run 3 brokers (1 up now)",
        "unclean.leader.election.enable=false",
        "retention.ms=604800000",
        "retention.bytes=-1",
        "max.message.bytes=524288",
        "cleanup.policy=delete",
        f"HOOKLINE_KAFKA_MAX_REQUEST_BYTES={LEAST_REQUEST_BYTES}",
        "HOOKLINE_KAFKA_CLUSTERS__SHOP__SASL_PASSWORD",
    ]

    async def says_all():
        advice = [each.advice for each in await check_up(settings) if each.health is not Health.OK]
        return len(advice) == len(wanted) and all(text in " ".join(advice) for text in wanted)

    await until(says_all)
    async with KafkaBus(settings) as bus:
        with pytest.raises(UnavailableError, match=r"max\.message\.bytes"):
            await bus.publish([Outgoing(Topic.MAIL, b"x" * 200_000)])


def variables(cluster, settings):
    return {variable_of(cluster, name): str(value) for name, value in settings.items()}


def logged(service, event):
    lines = [json.loads(line) for line in service.log_file.read_text().splitlines() if line.endswith("}")]
    return [line for line in lines if line["event"] == event]


@pytest.fixture(scope="module")
def services(kafka, kafka_servers, new_postgres_database, tmp_path_factory):
    """Hookline's own topics are behind TLS and SCRAM. Its sources are on a second Kafka."""
    own = kafka.access("SASL_SSL", "SCRAM-SHA-512") | {"partitions": 2, "max_request_bytes": LEAST_REQUEST_BYTES}
    settings = (
        variables("", own | {"prefix": f"test-{uuid.uuid4().hex[:12]}"})
        | variables("shop", {"servers": kafka_servers})
        | variables("by_token", kafka.access("SASL_SSL", "OAUTHBEARER"))
        | variables("locked", kafka.access("SASL_SSL", "PLAIN") | {"sasl_password": WRONG})
        | variables("down", {"servers": f"{HOST}:{free_port()}"})
    )
    with (
        new_postgres_database() as url,
        Services(
            tmp_path_factory.mktemp("cluster"),
            database_url=url,
            kafka_servers=own["servers"],
            kinds=["gateway", "dispatcher", "executor"],
            settings=settings,
            with_metrics=True,
        ) as services,
    ):
        yield services


@pytest.fixture
def operator(services):
    with Operator(services.url, services.operator_key) as client:
        yield client


def test_a_wrong_password_is_named_by_every_service_and_by_migrate(services, tmp_path):
    mistaken = services.environment | {"HOOKLINE_KAFKA_SASL_PASSWORD": WRONG}
    refusing = [Service(kind, kind, tmp_path, free_port(), mistaken) for kind in ("gateway", "executor")]
    try:
        for service in refusing:
            service.launch()
        refused = subprocess.run([HOOKLINE, "migrate"], env=mistaken, capture_output=True, text=True, check=False)
        assert refused.returncode == 3
        assert "HOOKLINE_KAFKA_SASL_PASSWORD" in refused.stderr and WRONG not in refused.stderr
        for service in refusing:
            eventually(
                lambda it=service: "password" in [line["cause"] for line in logged(it, "kafka.trouble")], PATIENCE_S
            )
            eventually(lambda it=service: is_listening(it.port), PATIENCE_S)
            reply = httpx2.get(f"{service.url}/readyz", trust_env=False, timeout=PATIENCE_S)
            assert (reply.status_code, reply.json()["reasons"]) == (503, {"bus": Cause.PASSWORD.value})
            assert WRONG not in service.log_file.read_text()
    finally:
        for service in refusing:
            service.kill()


def test_an_event_of_any_size_runs_under_the_limit_and_an_outlets_is_refused(operator, tenant):
    tenant.save("size", render("say", "{{ event.getData() | length }}"), trigger=on_event("big"))
    sizes = [MOST_INLINE_BYTES - 2_000] * 3 + [2 * LEAST_REQUEST_BYTES]
    events = expect(tenant.post("/events", json=[cloud_event("big", "x" * size) for size in sizes]), 202)["event_ids"]
    assert [int(action(tenant.batches_of(event)[0], "say")["result"]["content"]) for event in events] == sizes

    expect(operator.put(f"/tenants/{tenant.name}/outlets/out"), 201)
    emit = {"name": "tell", "type": "emit_event", "event_type": "x", "topic": "out", "data": "{{ event.getData() }}"}
    tenant.save("tell", emit, trigger=on_event("tell"))
    [batch] = tenant.batches_of(tenant.publish("tell", "x" * (LEAST_REQUEST_BYTES - 100)))
    assert batch["status"] == "error" and "limit of 260,000" in json.dumps(action(batch, "tell"))


async def test_sources_on_other_clusters(kafka, kafka_servers, services, operator, tenant):
    def save(topic, cluster):
        return operator.put(
            f"/tenants/{tenant.name}/sources/{topic}", json={"format": "cloudevents", "cluster": cluster}
        )

    async def send(servers, topic, value):
        async with AIOKafkaProducer(bootstrap_servers=servers) as producer:
            await producer.send_and_wait(topic, json.dumps(value).encode(), partition=0)

    def said(count):
        found = eventually(lambda: len(batches := tenant.items("/batches")) >= count and batches, PATIENCE_S)
        return sorted(action(tenant.ended(batch["id"]), "say")["result"]["content"] for batch in found)

    def failing():
        url = f"http://{HOST}:{services['dispatcher'].metrics_port}/metrics"
        lines = httpx2.get(url, trust_env=False, timeout=PATIENCE_S).text.splitlines()
        return {line.split('"')[1] for line in lines if line.startswith("hookline_source_cl") and line.endswith(" 1.0")}

    tenant.save("all", render("say", "{{ event.getData() }}"), trigger=on_event("tick"))
    assert "HOOKLINE_KAFKA_CLUSTERS__NOWHERE__SERVERS" in str(expect(save("orders", "nowhere"), 422))
    for topic, cluster in (("a", "down"), ("b", "down"), ("c", "locked")):
        expect(save(topic, cluster), 201)
    eventually(lambda: failing() == {"down", "locked"}, PATIENCE_S)

    orders, people = await create_topic(kafka_servers), await create_topic(kafka.servers)
    await create_topic(kafka.servers, orders)
    await send(kafka.servers, orders, cloud_event("tick", "its namesake in Hookline's own cluster"))
    await send(kafka_servers, orders, "not an event")
    await send(kafka_servers, orders, cloud_event("tick", "order"))
    await send(kafka.servers, people, cloud_event("tick", "person"))
    assert expect(save(orders, "shop"), 201)["cluster"] == "shop"
    expect(save(people, "by_token"), 201)
    assert said(2) == ["order", "person"]
    eventually(services["dispatcher"].is_ready)
    [letter] = eventually(lambda: operator.items("/dead-letters", topic=orders))
    assert letter["tenant"] == tenant.name
    prefix = services.environment["HOOKLINE_KAFKA_PREFIX"]
    dead = AIOKafkaConsumer(f"{prefix}.dead-letters", bootstrap_servers=kafka.servers, auto_offset_reset="earliest")
    async with asyncio.timeout(PATIENCE_S), dead:
        assert json.loads((await dead.getone()).value)["topic"] == orders
    troubles = {(line.get("cluster"), line["cause"]) for line in logged(services["dispatcher"], "kafka.trouble")}
    assert troubles >= {("down", "unreachable"), ("locked", "password")}

    for topic in "abc":
        expect(operator.delete(f"/tenants/{tenant.name}/sources/{topic}"), 204)
    eventually(lambda: not failing(), PATIENCE_S)
    set_suspended(operator, tenant, True)
    archive = operator.post(f"/tenants/{tenant.name}/export").content
    expect(operator.delete(f"/tenants/{tenant.name}"), 204)
    upstream = Upstream(orders, tenant.name, "shop")
    settings = settings_for(kafka.servers, clusters={"shop": {"servers": kafka_servers}})
    async with KafkaBus(settings.model_copy(update={"prefix": prefix})) as bus:
        assert (await bus.offsets(upstream, {}))[0] == 2
        assert await bus.go_on_from(upstream, {0: 0})  # as in an installation that has never read it
        assert expect(operator.post("/fleet/imports", content=archive), 201)["warnings"] == []
        assert (await bus.offsets(upstream, {}))[0] == 2
    await send(kafka_servers, orders, cloud_event("tick", "later"))
    set_suspended(operator, tenant, False)
    assert said(3) == ["later", "order", "person"]
    assert len(operator.items("/dead-letters", topic=orders)) == 1
    for service in services.processes:
        assert PASSWORD not in service.log_file.read_text() and WRONG not in service.log_file.read_text()
