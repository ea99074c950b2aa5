"""Reads the batches at a job's gates, for when its limits have changed."""

from collections.abc import Sequence

from sqlalchemy import func, select, true

from hookline.adapters.database.bulk import Bulk
from hookline.adapters.database.database import Database
from hookline.core.gates.gates import Member
from hookline.core.gates.tables import gate_members as members
from hookline.core.streams.tables import batches
from hookline.model.gates import Gate

_OF_BATCHES = Bulk(
    [members.c.tenant, members.c.batch],
    lambda given: select(members).select_from(given.rows).join(members, given.finds(members, "tenant", "batch")),
)


async def last_in_each_line(database: Database, tenant: str, among: Sequence[str]) -> list[Member]:
    """For each gate that some of these batches wait at, the one that stands furthest back."""
    found = [Member(*row) for row in await database.bulk(_OF_BATCHES, [(tenant, batch) for batch in among])]
    waiting = sorted((member for member in found if not member.admitted), key=lambda member: member.place)
    return list({member.gate: member for member in waiting}.values())


async def permits_due_sooner(
    database: Database, tenant: str, throttle: Gate, now_ms: int, after_place: int, limit: int
) -> list[Member]:
    """The members that hold a permit for longer than the throttle's period, each with the `until` it should have.

    No row tells when a batch started, so the period counts from its end or, without one, from now.
    """
    own = (batches.c.tenant == members.c.tenant) & (batches.c.id == members.c.batch)
    due_at = func.coalesce(select(batches.c.finished_at).where(own).scalar_subquery(), now_ms) + throttle.period_ms
    query = select(members, due_at).where(members.c.gate == throttle.id, members.c.admitted == true())
    query = query.where(members.c.place > after_place, members.c.until > due_at)
    rows = await database.search(query.order_by(members.c.place).limit(limit), tenant)
    return [Member(*row[:-1])._replace(until=row[-1]) for row in rows]
