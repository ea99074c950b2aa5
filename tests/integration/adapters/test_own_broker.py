"""Kafka when it is killed, frozen or guarded by TLS and SASL."""

import asyncio
import datetime
import ipaddress
import os
import signal
import subprocess

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hookline.adapters.bus.interface import Outgoing
from hookline.adapters.bus.kafka import KafkaBus
from hookline.adapters.settings import KafkaSettings
from hookline.model.errors import UnavailableError
from hookline.model.topics import Topic
from local_cluster.kafka import Kafka
from local_cluster.ports import free_port
from local_cluster.services import HOOKLINE, Services
from tests.support.actions import render
from tests.support.buses import (
    migrated_bus,
    numbered,
    numbers_of,
    receive,
    receive_until,
    settings_for,
    until,
)
from tests.support.client import Operator


def write_certificate(folder):
    """A self-signed certificate for 127.0.0.1, alone and together with its key."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "certificate.pem").write_bytes(certificate)
    (folder / "identity.pem").write_bytes(private + certificate)
    return folder / "certificate.pem", folder / "identity.pem"


class GuardedKafka(Kafka):
    """Beside the open listener, one for each protocol that guards. TLS demands a client certificate."""

    PASSWORD = "the-right-password"

    def __init__(self, folder):
        self._certificate, self._identity = write_certificate(folder)
        self._guarded = {protocol: f"127.0.0.1:{free_port()}" for protocol in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")}
        plain = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_hookline="{self.PASSWORD}";'
        scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        logins = {"PLAIN": plain, "SCRAM-SHA-256": scram, "SCRAM-SHA-512": scram}
        protocols = ["CLIENTS:PLAINTEXT", "CONTROLLER:PLAINTEXT", *(f"{name}:{name}" for name in self._guarded)]
        properties = {
            "listener.security.protocol.map": ",".join(protocols),
            "sasl.enabled.mechanisms": ",".join(logins),
            "listener.name.ssl.ssl.client.auth": "required",
            "listener.name.sasl_ssl.ssl.client.auth": "required",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(self._identity),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": str(self._certificate),
        } | {
            f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config": login
            for listener in ("sasl_ssl", "sasl_plaintext")
            for mechanism, login in logins.items()
        }
        listeners = [f"{protocol}://{address}" for protocol, address in self._guarded.items()]
        super().__init__(folder, properties, listeners, scram_passwords={"hookline": self.PASSWORD})

    def settings(self, protocol, mechanism):
        tls = {"tls": True, "tls_ca_file": self._certificate, "tls_cert_file": self._identity}
        sasl = {"sasl_mechanism": mechanism, "sasl_username": "hookline", "sasl_password": self.PASSWORD}
        return settings_for(
            self._guarded[protocol], **(tls if "SSL" in protocol else {}), **(sasl if mechanism else {})
        )


class TestOwnBroker:
    """These stop the broker or change its set-up, so it is always a local process."""

    @pytest.fixture(scope="class")
    @staticmethod
    def kafka(tmp_path_factory):
        with GuardedKafka(tmp_path_factory.mktemp("kafka")) as kafka:
            yield kafka

    async def test_missing_topics_are_named_and_a_consumer_waits_for_them(self, kafka):
        async with KafkaBus(settings_for(kafka.servers)) as bus, bus.consume(Topic.EVENTS) as consumer:
            assert not await bus.is_reachable()
            with pytest.raises(UnavailableError, match="hookline migrate"):
                await bus.publish(numbered([1]))
            await asyncio.gather(bus.create_topics(), bus.create_topics())
            await bus.publish(numbered([2]))
            assert await receive_until(consumer, 2) == {2}

    async def test_a_topic_that_the_broker_refuses_is_explained(self, kafka):
        async with KafkaBus(settings_for(kafka.servers, replication=3)) as bus:
            with pytest.raises(UnavailableError, match="replication factor"):
                await bus.create_topics()

    async def test_running_and_new_buses_recover_from_a_killed_broker(self, kafka):
        settings = settings_for(kafka.servers)
        async with migrated_bus(settings) as bus, bus.consume(Topic.EVENTS) as consumer:
            await bus.publish(numbered([1], "key"))
            await receive(consumer, 1)
            kafka.kill()
            async with KafkaBus(settings) as late_bus, late_bus.consume(Topic.BATCHES) as late_consumer:
                try:
                    for error in await asyncio.gather(
                        bus.publish(numbered([2], "key")),
                        late_bus.publish(numbered([2], "key")),
                        late_bus.create_topics(),
                        return_exceptions=True,
                    ):
                        assert isinstance(error, UnavailableError)
                    assert not await bus.is_reachable()
                    assert not late_consumer.ready
                    await until(lambda: not consumer.ready)
                finally:
                    await asyncio.to_thread(kafka.start)
                await until(bus.is_reachable)
                await bus.publish([Outgoing(Topic.BATCHES, b"3")])
                await late_bus.publish(numbered([4], "key"))
                assert await receive_until(late_consumer, 3) == {3}
                assert await receive_until(consumer, 4) >= {1, 4}

    async def test_a_quick_restart_leaves_no_partition_silent(self, kafka):
        async with migrated_bus(settings_for(kafka.servers)) as bus, bus.consume(Topic.EVENTS) as consumer:
            await until(lambda: consumer.ready)
            await until(bus.is_reachable)
            await asyncio.to_thread(kafka.stop)
            await asyncio.to_thread(kafka.start)
            await until(bus.is_reachable)
            await bus.publish(numbered(range(256)))
            assert sorted(numbers_of(await receive(consumer, 256))) == list(range(256))

    async def test_a_frozen_broker_holds_up_no_call_and_leaves_no_task_behind(self, kafka):
        tasks_before = asyncio.all_tasks()
        try:
            async with migrated_bus(settings_for(kafka.servers)) as bus, bus.consume(Topic.EVENTS) as consumer:
                await bus.publish(numbered([1]))
                [delivery] = await receive(consumer, 1)
                os.kill(kafka.pid, signal.SIGSTOP)
                consumer.done(delivery)
                with pytest.raises(UnavailableError):
                    await bus.publish(numbered([2]))
                assert not await bus.is_reachable()
        finally:
            os.kill(kafka.pid, signal.SIGCONT)
        await until(lambda: asyncio.all_tasks() <= tasks_before)

    @pytest.mark.parametrize(
        ("protocol", "mechanism"),
        [("SSL", None), ("SASL_SSL", "PLAIN"), ("SASL_SSL", "SCRAM-SHA-256"), ("SASL_PLAINTEXT", "SCRAM-SHA-512")],
    )
    async def test_a_guarded_listener_carries_messages(self, kafka, protocol, mechanism):
        async with migrated_bus(kafka.settings(protocol, mechanism)) as bus, bus.consume(Topic.EVENTS) as consumer:
            await bus.publish(numbered([1]))
            assert numbers_of(await receive(consumer, 1)) == [1]

    @pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
    async def test_a_wrong_password_or_certificate_is_kept_out(self, kafka, mechanism):
        settings = kafka.settings("SASL_SSL", mechanism)

        async def gets_in(**mistake):
            async with KafkaBus(KafkaSettings(**settings.model_dump() | mistake)) as bus:
                return await bus.is_reachable()

        async with migrated_bus(settings):
            await until(gets_in)
        mistakes = gets_in(sasl_password="wrong"), gets_in(tls_ca_file=None), gets_in(tls_cert_file=None)
        assert await asyncio.gather(*mistakes) == [False] * 3

    def test_a_cluster_migrates_and_runs_a_job_through_tls_and_scram(self, kafka, fresh_postgres_url, tmp_path):
        settings = kafka.settings("SASL_SSL", "SCRAM-SHA-512")
        given = settings.model_dump(exclude_unset=True) | {"sasl_password": kafka.PASSWORD}
        services = Services(
            tmp_path,
            database_url=fresh_postgres_url,
            kafka_servers=settings.servers,
            kinds=["gateway", "dispatcher", "executor"],
            settings={f"HOOKLINE_KAFKA_{name.upper()}": str(value) for name, value in given.items()},
        )
        mistaken = services.environment | {"HOOKLINE_KAFKA_SASL_PASSWORD": "not-the-password"}
        refused = subprocess.run([HOOKLINE, "migrate"], env=mistaken, capture_output=True, text=True, check=False)
        assert refused.returncode == 3
        assert settings.servers in refused.stderr
        assert "not-the-password" not in refused.stderr

        with services, Operator(services.url, services.operator_key) as operator, operator.new_tenant() as tenant:
            tenant.save("greet", render("greeting", "hello"), trigger={"type": "event", "event_type": "knock"})
            assert [batch["status"] for batch in tenant.batches_of(tenant.publish("knock"))] == ["success"]
