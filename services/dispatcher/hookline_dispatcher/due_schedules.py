"""Finds the schedules that are due, over all tenants."""

from collections import defaultdict
from typing import Any

from sqlalchemy import Column, Integer, Select, func, select

from hookline.adapters.database.bulk import Bulk, Given
from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.features.schedules.rows import decode_schedule
from hookline.features.schedules.schedule_state import Schedule
from hookline.features.schedules.tables import schedules


def _earliest_of_each(given: Given) -> Select[Any]:
    place = func.row_number().over(partition_by=schedules.c.tenant, order_by=(schedules.c.look_at, schedules.c.job))
    due = select(schedules.c.body, place.label("place"), given.c.most)
    # `+ 0` keeps the planner off the index on `look_at`, which has every tenant's.
    due = due.join(given.rows, given.matches(schedules, "tenant")).where(schedules.c.look_at + 0 <= given.c.look_at)
    ranked = due.subquery()
    return select(ranked.c.body).where(ranked.c.place <= ranked.c.most).order_by(ranked.c.place)


_FIRST_LOOK_AT = select(func.min(schedules.c.look_at)).where(schedules.c.look_at.is_not(None))
_EARLIEST_OF_EACH = Bulk([schedules.c.tenant, schedules.c.look_at, Column("most", Integer)], _earliest_of_each)


async def first_look_at(database: Database) -> int | None:
    """One probe of an index."""
    [[at]] = await database.run(_FIRST_LOOK_AT, ALL_TENANTS)
    return None if at is None else int(at)


async def due_schedules(
    database: Database, tenants: list[str], by_ms: int, most_each: int
) -> dict[str, list[Schedule]]:
    """By tenant, the earliest first."""
    due = defaultdict(list)
    for (body,) in await database.bulk(_EARLIEST_OF_EACH, [(tenant, by_ms, most_each) for tenant in tenants]):
        schedule = decode_schedule(body)
        due[schedule.tenant].append(schedule)
    return due
