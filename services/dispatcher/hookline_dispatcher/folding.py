"""Moves the tallies that commits have written into the totals. Several dispatchers may do so at once."""

from collections import defaultdict

from sqlalchemy import ClauseElement, func, select

from hookline.adapters.clock import Clock
from hookline.adapters.database.bulk import Bulk, Given, upsert_all
from hookline.adapters.database.database import Database
from hookline.adapters.database.lookups import delete_by_keys
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.journal.tables import heartbeats
from hookline.core.totals.spans import SPANS
from hookline.core.totals.tables import tallies, totals, totals_complete
from hookline.engine.counts import Counts
from hookline_dispatcher.chores import repeat

EVERY_MS = 5_000
TALLIES_AT_ONCE = 1_000


def _add_given(given: Given) -> ClauseElement:
    insert = given.insert_into(totals)
    added = {name: totals.c[name] + insert.excluded[name] for name in Counts._fields}
    return insert.on_conflict_do_update(index_elements=list(totals.primary_key), set_=added)


_ADD = Bulk(list(totals.c), _add_given)
_POSTPONE = upsert_all(totals_complete, only_if=lambda new: totals_complete.c.since < new.since)


class Folding:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock

    async def run(self) -> None:
        await repeat(self._clock, self.fold, EVERY_MS)

    async def fold(self) -> bool:
        """True if there may be more."""
        await self._note_uncounted_time()
        key = list(tallies.primary_key)
        piece = select(*key).order_by(*key).limit(TALLIES_AT_ONCE).with_for_update(skip_locked=True).correlate(None)
        async with self._database.transaction() as connection:
            take = delete_by_keys(key, piece.subquery(), connection.is_postgres).returning(tallies)
            taken = await connection.run(take, ALL_TENANTS)
            sums = defaultdict[tuple[str, int, int, int], Counts](Counts)
            for tenant, _, at, *counts in taken:
                for span in SPANS:
                    start = span.start_of(at)
                    place = tenant, span.length_ms, start, start + span.length_ms + span.keep_ms
                    sums[place] = sums[place].plus(Counts(*counts))
            await connection.bulk(_ADD, sorted((*place, *counts) for place, counts in sums.items()))
        return len(taken) == TALLIES_AT_ONCE

    async def _note_uncounted_time(self) -> None:
        """A process of the first release, whose heartbeat has no level, counts nothing of what it does."""
        older_until = select(func.max(heartbeats.c.alive_until)).where(heartbeats.c.level.is_(None))
        query = select(select(totals_complete.c.since).scalar_subquery(), older_until.scalar_subquery())
        [(since, uncounted_until)] = await self._database.run(query, ALL_TENANTS)
        if since is None or since < (uncounted_until or 0):
            async with self._database.transaction() as connection:
                await connection.bulk(_POSTPONE, [("batches", max(self._clock.now_ms(), uncounted_until or 0))])
