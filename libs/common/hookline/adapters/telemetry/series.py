"""A metric's values. They are changed and read on the event loop alone, so counting takes no lock."""

from bisect import bisect_left
from collections import defaultdict

from hookline.adapters.telemetry.names import Metric

Labels = tuple[str, ...]


class Series:
    """One counter or histogram, by labels.

    A histogram's row is a count for each bucket, one for larger values, and the sum.
    """

    def __init__(self, metric: Metric) -> None:
        self.metric = metric
        self._buckets = metric.value.buckets
        width = len(self._buckets) + 2 if self._buckets else 1
        self.rows = defaultdict[Labels, list[float]](lambda: [0] * width)

    def add(self, *labels: str) -> None:
        self.rows[labels][0] += 1

    def observe(self, value: float, *labels: str) -> None:
        row = self.rows[labels]
        row[bisect_left(self._buckets, value)] += 1
        if value > 0:  # two machines' clocks may differ, and a sum must never fall
            row[-1] += value

    def count(self, labels: Labels) -> float:
        row = self.rows[labels]
        return sum(row[:-1]) if self._buckets else row[0]

    def begin_at_zero(self, *labels: str) -> None:
        """Creates the row before its first count, since Prometheus sees no increase in a series' first sample."""
        self.rows[labels]

    def merge(self, labels: Labels, row: list[float]) -> None:
        self.rows[labels] = [before + more for before, more in zip(self.rows[labels], row, strict=True)]
