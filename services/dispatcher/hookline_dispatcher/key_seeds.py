"""Lets a batch's idempotency keys follow from its event, so that they are the same if it is dispatched again."""

from hookline.adapters.clock import Clock
from hookline.adapters.database.coalescer import Coalescer
from hookline.adapters.database.database import Database
from hookline.core.catalog.catalog import Catalog
from hookline.core.journal.heartbeats import check_understood
from hookline.model.errors import StateError
from hookline.model.levels import KEY_SEEDS, Feature
from hookline.model.times import DAY_MS

LOOK_EVERY_MS = 2_000


class KeySeeds:
    """It gives none beside an older release's processes, which would repeat a call under the batch's own id."""

    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._looks = Coalescer(self._look)
        self._waiting = 0
        self._look_at = 0
        self._are_understood = False

    async def of(self, catalog: Catalog, event_id: str | None, sent_at: int) -> str | None:
        """An id can name another event in another installation, or on a later day, when it has been forgotten."""
        if self._waiting or self._clock.now_ms() >= self._look_at:  # no event overtakes one that waits
            self._waiting += 1
            try:
                await self._looks.get(KEY_SEEDS)
            finally:
                self._waiting -= 1
        return f"{event_id}:{sent_at // DAY_MS:x}:{catalog.created_at:x}" if event_id and self._are_understood else None

    async def _look(self, _: list[Feature]) -> dict[Feature, None]:
        if (now := self._clock.now_ms()) >= self._look_at:
            try:
                await check_understood(self._database, KEY_SEEDS, now)
                self._are_understood = True
            except StateError:
                self._are_understood = False
            self._look_at = self._clock.now_ms() + LOOK_EVERY_MS
        return {}
