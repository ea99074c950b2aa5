"""Records that an event has been replayed to a job, which keeps a replay from starting anything twice."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Self

from sqlalchemy import select

from hookline.adapters.database.bulk import Bulk, upsert_all
from hookline.adapters.database.database import Database
from hookline.core.journal.writes import Group, Turn, Write
from hookline.features.replays.tables import replays

_PUT = upsert_all(replays, only_if=lambda new: replays.c.counted_at < new.counted_at)
_READ = Bulk(
    list(replays.primary_key),
    lambda given: select(replays.c.event, replays.c.counted_at).join(
        given.rows, given.matches(replays, "tenant", "event", "job")
    ),
)


@dataclass(slots=True)
class EventReplayed(Write):
    """It conflicts if a replay whose `counted_at` is the same, or later, has given the event to the job."""

    turn = Turn.EVENT

    tenant: str
    event: str
    job: str
    at: int
    counted_at: int
    batch: str

    def guard(self) -> Hashable:
        return replays.name, self.tenant, self.event, self.job

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        won = {tuple(key) for key in await group.connection.bulk(_PUT, sorted(map(astuple, writes)))}
        return [write for write in writes if (write.tenant, write.event, write.job) not in won]


async def last_replays(database: Database, tenant: str, job: str, events: Iterable[str]) -> dict[str, int]:
    """The `counted_at` of those events that have been replayed to the job."""
    return dict(map(tuple, await database.bulk(_READ, [(tenant, event, job) for event in events])))


async def replayed_batches(database: Database, tenant: str, event: str) -> list[str]:
    """For each job that the event has been replayed to, the batch of the last time."""
    query = select(replays.c.batch).where(replays.c.event == event).order_by(replays.c.job)
    return [batch for (batch,) in await database.run(query, tenant)]
