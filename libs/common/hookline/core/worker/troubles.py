"""The rows that count the deaths of processes against work, and that say why work cannot go on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from sqlalchemy import delete, select

from hookline.adapters.database.bulk import Bulk, delete_all, upsert_all
from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.worker.tables import troubles
from hookline.model.times import DAY_MS

DEATHS_TO_SET_ASIDE = 4
REASON_LASTS_MS = 30_000  # unless its work is set aside; a worker that still waits writes it again
KEEP_COUNTS_MS = DAY_MS
KEEP_SET_ASIDE_MS = 90 * DAY_MS

_IS_SET_ASIDE = troubles.c.deaths >= DEATHS_TO_SET_ASIDE
_PUT = upsert_all(troubles)
_DELETE = delete_all(troubles)
_READ = Bulk(
    list(troubles.primary_key),
    lambda given: select(troubles).select_from(given.rows).join(troubles, given.finds(troubles, "tenant", "work")),
)


class Trouble(NamedTuple):
    tenant: str
    work: str
    at: int = 0
    deaths: int = 0
    process: str | None = None
    reason: str | None = None


@dataclass(slots=True)
class NoteTrouble(Write):
    """Replaces the work's row. One with nothing to say is deleted."""

    turn = Turn.UNGUARDED

    trouble: Trouble

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        latest = {write.trouble[:2]: write.trouble._replace(at=group.now_ms) for write in writes}
        rows = [latest[key] for key in sorted(latest)]
        await group.connection.bulk(_PUT, [row for row in rows if row.deaths or row.process or row.reason])
        await group.connection.bulk(_DELETE, [row[:2] for row in rows if not (row.deaths or row.process or row.reason)])
        return ()


async def read_troubles(database: Database, keys: list[tuple[str, str]]) -> dict[tuple[str, str], Trouble]:
    return {(row[0], row[1]): Trouble(*row) for row in await database.bulk(_READ, keys)}


async def tenants_with_work_set_aside(database: Database) -> set[str]:
    query = select(troubles.c.tenant).where(_IS_SET_ASIDE).distinct()
    return {tenant for (tenant,) in await database.run(query, ALL_TENANTS)}


async def why_stalled(database: Database, tenant: str, batch: str, now_ms: int) -> str | None:
    """Why the batch, or one of its elements, cannot go on."""
    of_batch = (troubles.c.work >= batch) & (troubles.c.work < f"{batch}0")
    is_current = _IS_SET_ASIDE | (troubles.c.at > now_ms - REASON_LASTS_MS)
    query = select(troubles.c.reason).where(of_batch, is_current, troubles.c.reason.is_not(None))
    rows = await database.run(query.order_by(troubles.c.work).limit(1), tenant)
    return rows[0].reason if rows else None


async def delete_old_troubles(database: Database, now_ms: int) -> None:
    is_old = (troubles.c.at < now_ms - KEEP_SET_ASIDE_MS) | (~_IS_SET_ASIDE & (troubles.c.at < now_ms - KEEP_COUNTS_MS))
    await database.run(delete(troubles).where(is_old), ALL_TENANTS)
