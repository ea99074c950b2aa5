"""Makes aiokafka's clients from the settings, and closes them whatever state the brokers are in."""

import asyncio
import ssl
from collections.abc import Coroutine
from typing import Any

import structlog
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient

from hookline.adapters.bus.interface import Upstream
from hookline.adapters.settings import KafkaSettings
from hookline.model.errors import MalformedError
from hookline.model.topics import Topic

BATCH_BYTES = 512 * 1024
FETCH_BYTES = 4 * 1024 * 1024
SESSION_TIMEOUT_MS = 6_000  # the least that brokers allow by default; a dead member's partitions move after it
CLOSE_TIMEOUT_S = 2.0

log = structlog.get_logger()


class Producer(AIOKafkaProducer):  # type: ignore[misc]
    async def abort(self) -> None:
        """Close without flushing. `stop` flushes, which for an idempotent producer has no deadline."""
        self._closed = True
        try:
            await self._sender.close()
        finally:
            await self.client.close()


class GroupClient(AIOKafkaConsumer):  # type: ignore[misc]
    def count_unread(self) -> int:
        """Messages in its partitions that `getmany` has yet to return. The public `position` may wait for a broker."""
        assignment = self._subscription.subscription.assignment
        states = (assignment.state_value(partition) for partition in self.assignment())
        return sum(max((each.highwater or 0) - each.position, 0) for each in states if each.has_valid_position)

    async def leave(self) -> None:
        """`stop` skips its last steps when a task that it cancels was waiting to retry, or had failed."""
        try:
            await self.stop()
        finally:
            if self._fetcher:
                await asyncio.gather(self._fetcher.close(), return_exceptions=True)
            await self._client.close()


class Clients:
    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings
        self._options = _connection_options(settings)
        self._closing: set[asyncio.Task[None]] = set()

    def name_of(self, topic: Topic | Upstream) -> str:
        return topic.name if isinstance(topic, Upstream) else f"{self.settings.prefix}.{topic}"

    def group_of(self, topic: Topic | Upstream) -> str:
        if isinstance(topic, Upstream):
            return f"{self.settings.prefix}.source:{topic.tenant}:{topic.name}"  # neither name can hold a colon
        return self.name_of(topic)

    def admin(self) -> AIOKafkaAdminClient:
        return AIOKafkaAdminClient(**self._options, request_timeout_ms=10_000)

    def producer(self) -> Producer:
        return Producer(
            **self._options, acks="all", enable_idempotence=True, max_batch_size=BATCH_BYTES, request_timeout_ms=5_000
        )

    def outlet_producer(self) -> Producer:
        """Not idempotent: then a batch that fails is given up, and leaves the producer fit for other topics."""
        return Producer(**self._options, acks="all", request_timeout_ms=5_000)

    async def started(self, producer: Producer) -> Producer:
        try:
            await producer.start()
        except BaseException:
            self.close_in_background(producer.abort())
            raise
        return producer

    def group_client(self, topic: Topic | Upstream) -> GroupClient:
        return GroupClient(
            **self._options,
            group_id=self.group_of(topic),
            isolation_level="read_committed" if isinstance(topic, Upstream) else "read_uncommitted",
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            session_timeout_ms=SESSION_TIMEOUT_MS,
            rebalance_timeout_ms=SESSION_TIMEOUT_MS,
            request_timeout_ms=SESSION_TIMEOUT_MS + 4_000,  # a request to join lasts as long as the rebalance
            heartbeat_interval_ms=1_000,
            max_poll_interval_ms=2**31 - 1,  # not reading is backpressure, and no reason to leave the group
            fetch_max_bytes=FETCH_BYTES,
            fetch_max_wait_ms=1_000,  # a message ends the wait at once, but a new assignment has to sit it out
            consumer_timeout_ms=5_000,
            retry_backoff_ms=250,
        )

    def close_in_background(self, closing: Coroutine[Any, Any, None]) -> None:
        """Closing takes long when a broker hangs, and must not be cut short: half a client would live on."""
        task = asyncio.create_task(closing)
        self._closing.add(task)
        task.add_done_callback(self._forget)

    async def wait_until_closed(self) -> None:
        if self._closing:
            await asyncio.wait(self._closing, timeout=CLOSE_TIMEOUT_S)

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._closing.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.debug("kafka.close_failed", error=repr(error))


def _connection_options(settings: KafkaSettings) -> dict[str, object]:
    transport = "SSL" if settings.tls else "PLAINTEXT"
    options: dict[str, object] = {
        "bootstrap_servers": [server.strip() for server in settings.servers.split(",") if server.strip()],
        "client_id": settings.prefix,
        "security_protocol": transport,
        "ssl_context": _tls_context(settings) if settings.tls else None,
    }
    if settings.sasl_mechanism is None:
        return options
    if settings.sasl_username is None or settings.sasl_password is None:
        raise MalformedError(
            "HOOKLINE_KAFKA_SASL_MECHANISM needs HOOKLINE_KAFKA_SASL_USERNAME and HOOKLINE_KAFKA_SASL_PASSWORD"
        )
    return options | {
        "security_protocol": f"SASL_{transport}",
        "sasl_mechanism": settings.sasl_mechanism,
        "sasl_plain_username": settings.sasl_username,
        "sasl_plain_password": settings.sasl_password.get_secret_value(),
    }


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca_file)
    except OSError as error:
        raise MalformedError(f"HOOKLINE_KAFKA_TLS_CA_FILE cannot be used: {error}") from error
    if settings.tls_cert_file:
        try:
            context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file)
        except OSError as error:
            raise MalformedError(f"HOOKLINE_KAFKA_TLS_CERT_FILE or _KEY_FILE cannot be used: {error}") from error
    return context
