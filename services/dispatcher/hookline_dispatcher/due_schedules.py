"""Finds the schedules that are due, over all tenants."""

from sqlalchemy import func, select

from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.features.schedules.rows import decode_schedule
from hookline.features.schedules.schedule_state import Schedule
from hookline.features.schedules.tables import schedules

_FIRST_LOOK_AT = select(func.min(schedules.c.look_at)).where(schedules.c.look_at.is_not(None))


async def due_schedules(database: Database, by_ms: int, limit: int) -> list[Schedule]:
    """The earliest first. With none due, this is one probe of an index."""
    [[first_at]] = await database.run(_FIRST_LOOK_AT, ALL_TENANTS)
    if first_at is None or first_at > by_ms:
        return []
    query = select(schedules.c.body).where(schedules.c.look_at <= by_ms).order_by(schedules.c.look_at).limit(limit)
    return [decode_schedule(body) for (body,) in await database.run(query, ALL_TENANTS)]
