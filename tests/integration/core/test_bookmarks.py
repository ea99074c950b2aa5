"""Where a consumer goes on when the database, Kafka's offsets or the topic are not what they were. On real Kafka."""

import asyncio
from dataclasses import replace

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete
from sqlalchemy import delete, update
from structlog.testing import capture_logs

from hookline.adapters.bus.bookmarks import Bookmark, OutOfDateError
from hookline.adapters.bus.interface import Upstream
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.adapters.telemetry.metrics import Metrics
from hookline.core.monitoring.telemetry import Telemetry
from hookline.core.worker.bookmarks import BookmarkStore
from hookline.core.worker.tables import bookmarks
from hookline.model.topics import Topic
from tests.support.buses import PATIENCE_S, migrated_bus, numbered, numbers_of, receive, settings_for, until


class Stage:
    """The events topic, with one partition, so that a message's number is its offset."""

    def __init__(self, runtime, bus, settings, admin):
        self.bus, self.admin, self.database, self.metrics = bus, admin, runtime.database, Metrics()
        self.store = BookmarkStore(
            self.database, runtime.journal, Telemetry(runtime.clock, self.metrics), runtime.clock
        )
        self.servers, self.name = settings.servers, f"{settings.prefix}.events"
        self.partition = TopicPartition(self.name, 0)

    def consuming(self, topic=Topic.EVENTS):
        return self.bus.consume(topic, self.store.of(topic))

    async def send(self, numbers):
        await self.bus.publish(numbered(numbers))

    async def handle(self, consumer, count):
        deliveries = await receive(consumer, count)
        for delivery in deliveries:
            consumer.done(delivery)
        return numbers_of(deliveries)

    async def read(self, count, topic=Topic.EVENTS):
        async with self.consuming(topic) as consumer:
            return await self.handle(consumer, count)

    async def is_committed(self, offset):
        return (await self.bus.progress([Topic.EVENTS]))[Topic.EVENTS, 0].done == offset

    async def reset_group(self, offset, group=None):
        """As `kafka-consumer-groups.sh --reset-offsets` does. Kafka reads -1 as no offset."""
        async with AIOKafkaConsumer(
            bootstrap_servers=self.servers, group_id=group or self.name, enable_auto_commit=False
        ) as tool:
            tool.assign([self.partition])
            await tool.commit({self.partition: offset})

    async def delete_topic(self):
        await self.admin.delete_topics([self.name])

        async def is_gone():
            offsets = await self.admin.list_consumer_group_offsets(self.name)
            return not offsets and self.name not in await self.admin.list_topics()

        await until(is_gone)


@pytest.fixture
def database_url(migrated_postgres):
    return migrated_postgres


@pytest.fixture
async def stage(runtime, kafka_servers):
    """Ten messages have been sent, and the first six are done."""
    settings = settings_for(kafka_servers).model_copy(update={"partitions": 1})
    admin = AIOKafkaAdminClient(bootstrap_servers=kafka_servers)
    await admin.start()
    async with migrated_bus(settings) as bus:
        stage = Stage(runtime, bus, settings, admin)
        await stage.send(range(10))
        assert await stage.read(6) == list(range(6))
        yield stage
    await admin.close()


def said(logs, event):
    return [line for line in logs if line["event"] == event]


async def test_what_the_database_has_lost_is_read_again_and_that_is_said(stage):
    await stage.database.run(update(bookmarks).values(done=2), ALL_TENANTS)
    with capture_logs() as logs:
        assert await stage.read(8) == list(range(2, 10))
    assert [(line["messages"], line["to"]) for line in said(logs, "kafka.rewound")] == [(4, 2)]
    assert stage.metrics.rewound.count(("events",)) == 4


async def test_an_offset_that_an_operator_or_the_first_release_has_set_is_followed(stage):
    for offset in (8, 1):
        await stage.reset_group(offset)
        assert await stage.read(1) == [offset]
    assert stage.metrics.rewound.count(("events",)) == 0


async def test_a_source_goes_on_from_its_bookmark_unless_an_operator_has_set_its_offset(stage):
    source = Upstream(stage.name, "acme")
    assert await stage.read(4, source) == [0, 1, 2, 3]
    assert await stage.bus.offsets(source, {0: 2}) == {0: 2}
    await stage.reset_group(8, f"{stage.name.removesuffix('.events')}.source:acme:{stage.name}")
    assert await stage.bus.offsets(source, {0: 2}) == {0: 8}


async def test_a_source_whose_offsets_kafka_has_forgotten_goes_on_where_it_was(stage):
    source = Upstream(stage.name, "acme")
    assert await stage.read(4, source) == [0, 1, 2, 3]
    await stage.reset_group(-1, f"{stage.name.removesuffix('.events')}.source:acme:{stage.name}")
    assert (await stage.bus.offsets(source, {}), await stage.store.done_in(source)) == ({}, {0: 4})
    assert await stage.read(1, source) == [4]


async def test_a_transactions_marker_does_not_pass_for_a_message_of_another_topic(stage):
    source = Upstream(stage.name, "acme")
    producer = AIOKafkaProducer(bootstrap_servers=stage.servers, transactional_id=stage.name)
    async with asyncio.timeout(PATIENCE_S), producer, producer.transaction():
        await producer.send(stage.name, b"10", timestamp_ms=1)

    async def is_past_the_marker():
        return await stage.store.done_in(source) == {0: 12}

    async with stage.consuming(source) as consumer:
        await stage.handle(consumer, 11)
        await until(is_past_the_marker)
    await stage.reset_group(-1, f"{stage.name.removesuffix('.events')}.source:acme:{stage.name}")
    await stage.send([12])
    assert await stage.read(1, source) == [12]


async def test_a_reader_that_the_database_does_not_know_goes_on_and_says_so(stage):
    await stage.database.run(delete(bookmarks), ALL_TENANTS)
    with capture_logs() as logs:
        assert await stage.read(1) == [6]
    assert [line["goes_on_from"] for line in said(logs, "kafka.no_bookmark")] == [6]


@pytest.mark.parametrize("count", [3, 9], ids=["shorter", "longer"])
async def test_a_topic_that_was_made_again_is_read_from_its_start(stage, count):
    await stage.delete_topic()
    await stage.bus.create_topics()
    async with migrated_bus(stage.bus._clients.settings) as sender:
        await sender.publish(numbered(range(100, 100 + count)))
    assert await stage.read(count) == list(range(100, 100 + count))


async def test_a_consumer_is_not_ready_while_its_topic_is_gone_and_then_reads_the_new_one(stage):
    async with stage.consuming() as consumer:
        await stage.handle(consumer, 4)
        await until(lambda: stage.is_committed(10))
        await stage.delete_topic()
        await until(lambda: not consumer.ready)
        await stage.bus.create_topics()
        await stage.send(range(100, 112))
        assert await stage.handle(consumer, 12) == list(range(100, 112))
        assert consumer.ready


async def test_messages_that_were_deleted_unread_are_logged_and_counted_once(stage):
    await stage.admin.delete_records({stage.partition: RecordsToDelete(9)})
    with capture_logs() as logs:
        assert await stage.read(1) == [9]
        await stage.send([10])
        assert await stage.read(1) == [10]
    assert [(line["messages"], line["until"]) for line in said(logs, "kafka.messages_lost")] == [(3, 9)]
    assert stage.metrics.lost.count(("events",)) == 3


async def test_only_the_last_claim_moves_a_bookmark_and_only_on_its_own_server(runtime):
    group = runtime.bookmarks.of(Topic.BATCHES)
    first = await group.claim([0, 1])
    await first.move({0: Bookmark(5, 100), 1: Bookmark(6, 100)})
    second = await group.claim([1, 2])
    assert (first.found, second.found) == ({}, {1: Bookmark(6, 100)})
    of_another_server = replace(second, server="1")
    for refused in (
        first.move({1: Bookmark(7, 0)}),
        of_another_server.move({1: Bookmark(7, 0)}),
        of_another_server.check(),
    ):
        with pytest.raises(OutOfDateError):
            await refused
    await second.check()
    assert (await group.claim([1])).found == {1: Bookmark(6, 100)}
