"""Each tenant's `events_per_second`, as a token bucket that holds one second's worth."""

from dataclasses import dataclass
from math import ceil

from cachetools import FIFOCache

from hookline.adapters.clock import Clock
from hookline.core.catalog.cache import Catalogs
from hookline.model.errors import HooklineError, NotFoundError

TRUST_LIMIT_MS = 1_000
MOST_BUCKETS = 50_000


class RateError(HooklineError):
    def __init__(self, per_second: int, retry_after_s: int) -> None:
        super().__init__(f"the tenant is past its limit of {per_second:,} events a second (events_per_second)")
        self.retry_after_s = retry_after_s


@dataclass(slots=True)
class _Bucket:
    per_second: int
    limit_read_at: int
    tokens: float
    filled_at: int


class Rates:
    def __init__(self, catalogs: Catalogs, clock: Clock) -> None:
        self._catalogs = catalogs
        self._clock = clock
        self._buckets = FIFOCache[str, _Bucket](MOST_BUCKETS)

    async def spend(self, tenant: str, events: int = 1) -> None:
        """A request for more than a second's worth is let in when the bucket is full, and leaves it in debt."""
        bucket, now = await self._bucket(tenant), self._clock.now_ms()
        rate = bucket.per_second
        bucket.tokens = min(bucket.tokens + max(now - bucket.filled_at, 0) * rate / 1000, rate)
        bucket.filled_at = now
        if (lacking := min(events, rate) - bucket.tokens) > 0:
            raise RateError(rate, ceil(lacking / rate))
        bucket.tokens -= events

    async def _bucket(self, tenant: str) -> _Bucket:
        now = self._clock.now_ms()
        if (bucket := self._buckets.get(tenant)) and now < bucket.limit_read_at + TRUST_LIMIT_MS:
            return bucket
        if (found := await self._catalogs.tenant(tenant)) is None:
            raise NotFoundError(f"there is no tenant {tenant!r}")
        rate = found.limits.events_per_second
        # Storing it again makes it the newest, so a busy tenant's bucket is never dropped and refilled.
        self._buckets[tenant] = bucket = self._buckets.get(tenant) or _Bucket(rate, now, rate, now)
        bucket.per_second, bucket.limit_read_at = rate, now
        return bucket
