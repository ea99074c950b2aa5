"""Which batches an event has woken or cancelled. A batch notes it with the entry that says so."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from sqlalchemy import func, select

from hookline.adapters.database.bulk import Bulk
from hookline.adapters.database.database import Database
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.subscriptions.arrivals import Arrival
from hookline.core.subscriptions.tables import event_effects

MOST_LISTED = 1_000

Effect = Literal["woken", "cancelled"]

_INSERT = Bulk(list(event_effects.c), lambda given: given.insert_into(event_effects).on_conflict_do_nothing())


@dataclass(slots=True, eq=False)
class NoteEffect(Write):
    turn = Turn.UNGUARDED

    tenant: str
    arrival: Arrival
    effect: Effect
    batch: str

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        rows = {(w.tenant, w.arrival.event_id, w.effect, w.batch, w.arrival.accepted_at) for w in writes}
        await group.connection.bulk(_INSERT, sorted(rows))  # the elements of one batch may note the same
        return ()


class Affected(NamedTuple):
    oldest: list[str]  # at most MOST_LISTED
    total: int


async def affected_by(database: Database, tenant: str, event_id: str, effect: Effect) -> Affected:
    own = event_effects.c.event == event_id, event_effects.c.effect == effect
    query = select(event_effects.c.batch).where(*own).order_by(event_effects.c.batch).limit(MOST_LISTED)
    listed = [row.batch for row in await database.run(query, tenant)]
    if len(listed) < MOST_LISTED:
        return Affected(listed, len(listed))
    [[total]] = await database.run(select(func.count()).select_from(event_effects).where(*own), tenant)
    return Affected(listed, total)
