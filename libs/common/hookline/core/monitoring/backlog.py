"""How much waits in the database, over all tenants."""

from sqlalchemy import func, select

from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.gates.tables import gates
from hookline.core.journal.outbox import CLAIM_MS, IS_CLAIMED, next_due_at
from hookline.core.journal.tables import outbox
from hookline.core.worker.tables import parked


async def count_parked(database: Database) -> dict[tuple[str, ...], float]:
    """By tenant and topic."""
    query = select(parked.c.tenant, parked.c.topic, func.count()).group_by(parked.c.tenant, parked.c.topic)
    return {(tenant, topic): count for tenant, topic, count in await database.run(query, ALL_TENANTS)}


async def count_held(database: Database) -> dict[tuple[str, ...], float]:
    """The batches that stand in line at a gate, by tenant."""
    query = select(gates.c.tenant, func.sum(gates.c.waiting)).where(gates.c.waiting > 0).group_by(gates.c.tenant)
    return {(tenant,): int(count) for tenant, count in await database.run(query, ALL_TENANTS)}


class OutboxWatch:
    """Measures how long the outbox has been stuck.

    A row that cannot be sent is claimed again and again, and each claim moves its `due_at`. So this follows one claimed
    row until it is gone.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._watched: str | None = None
        self._watched_since = 0

    async def age_ms(self, now_ms: int) -> int:
        """For how long, at least, some message has been due and has not left."""
        claimed = select(outbox.c.id).where(outbox.c.due_at <= now_ms + 2 * CLAIM_MS, IS_CLAIMED)
        if not (self._watched and await self._database.run(claimed.where(outbox.c.id == self._watched), ALL_TENANTS)):
            rows = await self._database.run(claimed.order_by(outbox.c.due_at).limit(1), ALL_TENANTS)
            self._watched, self._watched_since = rows[0].id if rows else None, now_ms
        return now_ms - min(await next_due_at(self._database) or now_ms, self._watched_since)
