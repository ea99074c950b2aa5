from hookline.adapters.bus.interface import Outgoing
from hookline.adapters.bus.kafka.partitioner import Partitioner
from hookline.model.topics import Topic

TWELVE = dict.fromkeys(Topic, 12)


def place(messages):
    return Partitioner().place(messages, TWELVE)


def test_a_key_has_the_same_partition_in_every_process_and_release():
    # 0xCBF43926 is the published check value of CRC-32.
    assert place([Outgoing(Topic.EVENTS, b"v", "123456789")]) == {(Topic.EVENTS, 0xCBF43926 % 12): [b"v"]}


def test_a_key_keeps_its_order():
    messages = [Outgoing(Topic.EVENTS, value, "") for value in (b"1", b"2", b"3")]
    assert list(place(messages).values()) == [[b"1", b"2", b"3"]]


def test_keyless_messages_spread_in_runs():
    placed = place([Outgoing(Topic.EVENTS, b"")] * 150)
    assert [len(values) for values in placed.values()] == [64, 64, 22]


def test_even_a_few_batches_spread_over_all_partitions():
    placed = place([Outgoing(Topic.BATCHES, b"")] * 30)
    assert len(placed) == 12


def test_a_message_may_name_its_partition():
    assert place([Outgoing(Topic.BATCHES, b"v", partition=0)]) == {(Topic.BATCHES, 0): [b"v"]}


def test_rounds_take_the_partitions_of_each_topic_in_turn():
    partitioner, messages = Partitioner(), [Outgoing(Topic.EVENTS, b""), Outgoing(Topic.BATCHES, b"")]
    used = {place for _ in range(12) for place in partitioner.place(messages, TWELVE)}
    assert used == {(topic, partition) for topic in (Topic.EVENTS, Topic.BATCHES) for partition in range(12)}
