"""Works out which offsets may be committed. It does no I/O."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from hookline.adapters.bus.interface import Delivery


class Offsets:
    """For one assignment of partitions. It remembers only what is not done, however long the oldest takes."""

    def __init__(self) -> None:
        self._not_done = defaultdict[int, set[int]](set)
        self._next: dict[int, int] = {}
        self._committed: dict[int, int] = {}

    def handed_out(self, deliveries: Iterable[Delivery]) -> None:
        for delivery in deliveries:
            self._not_done[delivery.partition].add(delivery.offset)
            self._next[delivery.partition] = delivery.offset + 1

    def done(self, delivery: Delivery) -> None:
        self._not_done[delivery.partition].discard(delivery.offset)

    def to_commit(self) -> dict[int, int]:
        """For each partition where it has changed, the offset that the next owner must start from."""
        starts = {partition: min(self._not_done[partition], default=end) for partition, end in self._next.items()}
        return {partition: start for partition, start in starts.items() if start != self._committed.get(partition)}

    def count_not_done(self) -> int:
        return sum(map(len, self._not_done.values()))

    def committed(self, offsets: Mapping[int, int]) -> None:
        self._committed.update(offsets)
