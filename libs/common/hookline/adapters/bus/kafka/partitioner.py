"""Which partition a message goes to."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from zlib import crc32

from hookline.adapters.bus.interface import Outgoing
from hookline.model.topics import Topic

# Messages without a key go to one partition in runs, each of which costs a record batch. Where `max_running` applies, a
# write is spread over all partitions, since each has only its part of a tenant's places.
RUN_LENGTH = 64

Placed = dict[tuple[Topic, int], list[bytes]]


class Partitioner:
    def __init__(self) -> None:
        # Each process starts at a random partition, so that they do not all fill the same one together.
        self._turns = {topic: count(random.randrange(1 << 16)) for topic in Topic}

    def place(self, messages: Sequence[Outgoing], partition_counts: Mapping[Topic, int]) -> Placed:
        """The values for each topic and partition. Those of one key keep their order."""
        placed: Placed = defaultdict(list)
        keyless = defaultdict[Topic, list[bytes]](list)
        for topic, value, key, partition in messages:
            if partition is not None:
                placed[topic, partition].append(value)
            elif key is None:
                keyless[topic].append(value)
            else:
                placed[topic, crc32(key.encode(errors="surrogatepass")) % partition_counts[topic]].append(value)
        for topic, values in keyless.items():
            even_length = max(len(values) // partition_counts[topic], 1)
            length = RUN_LENGTH if topic is Topic.EVENTS else min(even_length, RUN_LENGTH)
            for start in range(0, len(values), length):
                partition = next(self._turns[topic]) % partition_counts[topic]
                placed[topic, partition] += values[start : start + length]
        return placed
