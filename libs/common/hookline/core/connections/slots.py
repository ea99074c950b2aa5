"""The times at which a connection's `rate` lets requests start.

A second's worth is spread evenly. A longer period lets its whole limit start within a second, and counts the starts in
buckets, each of which is forgotten one period after its end. So no stretch of that length has more than the limit.
"""

from msgspec import Struct

PACED_OVER_MS = 1_000
BUCKETS = 100


class Slots(Struct, omit_defaults=True):
    limit: int
    period_ms: int
    next_at_us: int = 0
    buckets: list[tuple[int, int]] = []  # when each is forgotten, and its starts; oldest first

    def next_at(self, now_ms: int) -> int:
        at, used = max(now_ms, self.next_at_us // 1000), sum(count for _, count in self.buckets)
        for forgotten_at, count in self.buckets:
            if used < self.limit:
                break
            at, used = max(at, forgotten_at), used - count
        return at

    def count_by(self, until_ms: int, now_ms: int) -> int:
        """How many could start from now until then."""
        paced = (1000 * until_ms + 999 - max(self.next_at_us, 1000 * now_ms)) // self._interval_us + 1
        return min(paced, self.limit - sum(count for forgotten_at, count in self.buckets if forgotten_at > until_ms))

    def take(self, not_before_ms: int) -> int:
        """Counts a start, and returns its time. Ask `next_at` first."""
        at_us = max(self.next_at_us, 1000 * not_before_ms)
        self.next_at_us, at = at_us + self._interval_us, at_us // 1000
        if self.period_ms > PACED_OVER_MS:
            width = self.period_ms // BUCKETS
            counts = {forgotten_at: count for forgotten_at, count in self.buckets if forgotten_at > at}
            own = (at // width + 1) * width + self.period_ms
            self.buckets = sorted((counts | {own: counts.get(own, 0) + 1}).items())
        return at

    @property
    def _interval_us(self) -> int:
        return -(-1000 * PACED_OVER_MS // self.limit)
