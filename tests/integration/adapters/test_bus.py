"""The contract of both buses, then what only Kafka or only the file can go through."""

import asyncio
import os
import sys

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition

from hookline.adapters.bus.embedded import EmbeddedBus
from hookline.adapters.bus.interface import Outgoing
from hookline.adapters.bus.kafka import KafkaBus
from hookline.adapters.bus.publish_queue import MAX_VALUE_BYTES
from hookline.adapters.settings import KafkaSettings
from hookline.model.errors import LimitError, MalformedError, UnavailableError
from hookline.model.topics import Topic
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

# Publishes three messages, takes them in hand, says so, and waits to be killed.
DOOMED_MEMBER = """
import asyncio, sys
from pathlib import Path
from hookline.adapters.bus.embedded import EmbeddedBus
from hookline.adapters.bus.interface import Outgoing
from hookline.adapters.bus.kafka import KafkaBus
from hookline.model.topics import Topic
from hookline.adapters.settings import KafkaSettings

async def main(place, prefix=None):
    bus = KafkaBus(KafkaSettings(servers=place, prefix=prefix)) if prefix else EmbeddedBus(Path(place))
    async with bus, bus.consume(Topic.EVENTS) as consumer:
        await bus.publish([Outgoing(Topic.EVENTS, b"%d" % number, "key") for number in range(3)])
        while not await consumer.receive(3):
            pass
        print("in hand", flush=True)
        await asyncio.sleep(120)

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture(params=["kafka", "embedded"])
def place(request, tmp_path):
    """Where a bus keeps its messages: Kafka's settings, or a file."""
    return settings_for(request.getfixturevalue("kafka_servers")) if request.param == "kafka" else tmp_path / "bus.db"


def open_bus(place):
    return migrated_bus(place) if isinstance(place, KafkaSettings) else EmbeddedBus(place)


@pytest.fixture
async def bus(place):
    async with open_bus(place) as bus:
        yield bus


async def test_kafkas_lag_is_what_is_not_done_whether_it_was_taken_or_not(kafka_servers):
    async with migrated_bus(settings_for(kafka_servers)) as bus, bus.consume(Topic.EVENTS) as consumer:
        assert bus.lag() == {"events": 0}
        await bus.publish(numbered(range(10), "key"))
        taken = await receive(consumer, 4)
        await until(lambda: bus.lag() == {"events": 10})
        for delivery in taken[1:]:
            consumer.done(delivery)
        assert bus.lag() == {"events": 7}


async def test_kafkas_lag_counts_partitions_from_which_the_new_owner_has_taken_nothing(kafka_servers):
    async with migrated_bus(settings_for(kafka_servers)) as bus:
        await bus.publish(numbered(range(10), "key"))
        async with bus.consume(Topic.EVENTS) as first:
            for delivery in await receive(first, 4):
                first.done(delivery)
        async with bus.consume(Topic.EVENTS):
            await until(lambda: bus.lag() == {"events": 6})


class TestContract:
    async def test_topics_are_apart_and_keep_what_came_before_any_consumer(self, bus):
        assert await bus.is_reachable()
        await bus.publish([])
        await bus.publish([Outgoing(topic, topic.encode()) for topic in Topic])
        for topic in Topic:
            async with bus.consume(topic) as consumer:
                assert [delivery.value for delivery in await receive(consumer, 1)] == [topic.encode()]
                assert consumer.ready

    async def test_a_waiting_consumer_gets_nothing_and_then_what_is_published(self, bus):
        async with bus.consume(Topic.EVENTS) as consumer:
            await until(lambda: consumer.ready)
            assert await consumer.receive(10) == []
            deliveries, _ = await asyncio.gather(receive(consumer, 1), bus.publish(numbered([7])))
            assert numbers_of(deliveries) == [7]

    async def test_values_and_keys_of_any_kind_arrive_unchanged(self, bus):
        values = [b"", bytes(range(256)), os.urandom(MAX_VALUE_BYTES), *(os.urandom(300 * 1024) for _ in range(30))]
        await bus.publish([Outgoing(Topic.EVENTS, value, "é\0\ud800") for value in values])
        async with bus.consume(Topic.EVENTS) as consumer:
            assert [delivery.value for delivery in await receive(consumer, len(values))] == values

    async def test_a_value_too_large_fails_only_its_own_call(self, bus):
        too_large = [*numbered([1], "key"), Outgoing(Topic.EVENTS, bytes(MAX_VALUE_BYTES + 1))]
        refusal, _ = await asyncio.gather(
            bus.publish(too_large), bus.publish(numbered([2], "key")), return_exceptions=True
        )
        assert isinstance(refusal, LimitError)
        async with bus.consume(Topic.EVENTS) as consumer:
            assert numbers_of(await receive(consumer, 1)) == [2]

    async def test_concurrent_publishers_lose_nothing_and_each_key_keeps_its_order(self, bus):
        async def publish_in_steps(lane):
            for start in range(lane * 1000, (lane + 1) * 1000, 50):
                await bus.publish(numbered(range(start, start + 50), key=f"lane-{lane}"))

        async with bus.consume(Topic.EVENTS) as consumer:
            deliveries, *_ = await asyncio.gather(receive(consumer, 8000), *map(publish_in_steps, range(8)))
        assert sorted(numbers_of(deliveries), key=lambda number: number // 1000) == list(range(8000))

    async def test_receive_keeps_to_its_limit(self, bus):
        await bus.publish(numbered(range(10), "key"))
        async with bus.consume(Topic.EVENTS) as consumer:
            await receive(consumer, 1)
            assert numbers_of(await consumer.receive(3)) == [1, 2, 3]

    async def test_cancelling_receive_loses_nothing(self, bus):
        deliveries = []
        async with bus.consume(Topic.EVENTS) as consumer:
            await until(lambda: consumer.ready)
            for number in range(50):
                receiving = asyncio.create_task(consumer.receive(1))
                await bus.publish(numbered([number], "key"))
                if not receiving.cancel():
                    deliveries += receiving.result()
            deliveries += await receive(consumer, 50 - len(deliveries))
        assert numbers_of(deliveries) == list(range(50))

    async def test_what_is_done_stays_done_and_the_rest_comes_again(self, place):
        async with open_bus(place) as bus, bus.consume(Topic.EVENTS) as consumer:
            await bus.publish(numbered(range(6), "key"))
            deliveries = await receive(consumer, 5)
            for index in (1, 3, 0):
                consumer.done(deliveries[index])
        async with open_bus(place) as bus, bus.consume(Topic.EVENTS) as consumer:
            assert await receive_until(consumer, 5) - {3} == {2, 4, 5}

    async def test_what_a_member_leaves_undone_goes_to_the_next(self, bus):
        await bus.publish(numbered(range(3), "key"))
        async with bus.consume(Topic.EVENTS) as first:
            deliveries = await receive(first, 2)
            first.done(deliveries[0])
        async with bus.consume(Topic.EVENTS) as second:
            assert numbers_of(await receive(second, 2)) == [1, 2]
        first.done(deliveries[1])

    async def test_two_members_share_the_messages_and_repeat_none_that_were_done(self, bus):
        async with bus.consume(Topic.EVENTS) as first:
            await bus.publish(numbered(range(256)))
            for delivery in await receive(first, 256):
                first.done(delivery)
            async with bus.consume(Topic.EVENTS) as second:
                await until(lambda: second.ready and first.ready)
                await bus.publish(numbered(range(256, 512)))
                deliveries = await receive(first, 128) + await receive(second, 128)
        assert sorted(numbers_of(deliveries)) == list(range(256, 512))

    async def test_a_killed_process_loses_nothing_that_it_published_or_held(self, place):
        async with open_bus(place):
            arguments = [place.servers, place.prefix] if isinstance(place, KafkaSettings) else [place]
        member = await asyncio.create_subprocess_exec(
            sys.executable, "-c", DOOMED_MEMBER, *arguments, stdout=asyncio.subprocess.PIPE
        )
        try:
            await asyncio.wait_for(member.stdout.readuntil(b"in hand\n"), PATIENCE_S)
        finally:
            member.kill()
            await member.wait()
        async with open_bus(place) as bus, bus.consume(Topic.EVENTS) as consumer:
            assert numbers_of(await receive(consumer, 3)) == [0, 1, 2]


class TestEmbedded:
    async def test_a_file_in_use_is_refused(self, tmp_path):
        async with EmbeddedBus(tmp_path / "bus.db"):
            pass
        async with EmbeddedBus(tmp_path / "bus.db"):
            with pytest.raises(UnavailableError, match="another process is using it"):
                await EmbeddedBus(tmp_path / "bus.db").__aenter__()

    async def test_a_file_of_another_kind_is_refused_and_left_alone(self, tmp_path):
        (path := tmp_path / "bus.db").write_text("notes " * 100)
        with pytest.raises(UnavailableError, match="not a database"):
            await EmbeddedBus(path).__aenter__()
        assert path.read_text() == "notes " * 100


class TestKafka:
    async def test_offsets_are_committed_in_the_background_up_to_the_first_not_done(self, kafka_servers):
        settings = settings_for(kafka_servers)
        onlooker = AIOKafkaConsumer(bootstrap_servers=kafka_servers, group_id=f"{settings.prefix}.events")
        async with migrated_bus(settings) as bus, bus.consume(Topic.EVENTS) as consumer, onlooker:
            await bus.publish(numbered(range(4), "key"))
            deliveries = await receive(consumer, 4)
            partition = TopicPartition(f"{settings.prefix}.events", deliveries[0].partition)
            for index in (3, 1, 0):
                consumer.done(deliveries[index])
            await until(lambda: onlooker.committed(partition))
            assert await onlooker.committed(partition) == 2

    async def test_a_member_that_does_not_receive_stays_while_the_group_changes(self, kafka_servers):
        async with migrated_bus(settings_for(kafka_servers)) as bus, bus.consume(Topic.EVENTS) as stalled:
            await bus.publish(numbered(range(256)))
            await receive(stalled, 1)
            async with bus.consume(Topic.EVENTS) as other:
                taken_over = await receive(other, 128)
                for _ in range(12):  # each takes a second: past the session timeout, and the limit on silence
                    assert await other.receive(1) == []
                assert sorted(numbers_of(taken_over + await receive(stalled, 128))) == list(range(256))

    async def test_a_backlog_resumes_after_backpressure(self, kafka_servers):
        async with migrated_bus(settings_for(kafka_servers)) as bus, bus.consume(Topic.EVENTS) as consumer:
            await bus.publish([Outgoing(Topic.EVENTS, b"%100000d" % number, "key") for number in range(100)])
            deliveries = []
            for _ in range(10):
                deliveries += await receive(consumer, 10)
                await asyncio.sleep(0.1)  # the slow caller
        assert numbers_of(deliveries) == list(range(100))

    @pytest.mark.parametrize(
        ("settings", "named"),
        [({"sasl_mechanism": "PLAIN"}, "SASL_USERNAME"), ({"tls": True, "tls_ca_file": __file__}, "TLS_CA_FILE")],
    )
    def test_settings_that_cannot_work_are_named(self, settings, named):
        with pytest.raises(MalformedError, match=named):
            KafkaBus(settings_for("127.0.0.1:1", **settings))
