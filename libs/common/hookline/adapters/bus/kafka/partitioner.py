"""Which partition a message goes to."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count
from zlib import crc32

from hookline.adapters.bus.interface import Outgoing
from hookline.model.topics import Topic

# Messages without a key go to one partition this many at a time. Each run costs one record batch, and short runs spread
# a large write over all consumers.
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
        for topic, value, key in messages:
            if key is None:
                keyless[topic].append(value)
            else:
                placed[topic, crc32(key.encode(errors="surrogatepass")) % partition_counts[topic]].append(value)
        for topic, values in keyless.items():
            for start in range(0, len(values), RUN_LENGTH):
                partition = next(self._turns[topic]) % partition_counts[topic]
                placed[topic, partition] += values[start : start + RUN_LENGTH]
        return placed
