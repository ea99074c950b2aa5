"""Finds things by the start of their ids, in their tables' primary keys."""

from typing import Literal

from sqlalchemy import Table, literal, select, union_all

from hookline.adapters.database.database import Database
from hookline.core.journal.tables import events
from hookline.core.runs.tables import runs
from hookline.core.streams.tables import batches
from hookline.features.before_jobs.tables import processes
from hookline.features.mail.tables import messages

Collection = Literal["batches", "events", "runs", "processes", "messages"]

_TABLES: tuple[Table, ...] = (batches, events, runs, processes, messages)  # each is named as its routes are
_AFTER_ALL_DIGITS = "g"


async def ids_starting_with(database: Database, tenant: str, prefix: str, limit: int) -> list[tuple[Collection, str]]:
    """Up to `limit` of each kind."""
    ranges = (
        select(literal(table.name).label("collection"), table.c.id)
        .where(table.c.id >= prefix, table.c.id < prefix + _AFTER_ALL_DIGITS)
        .order_by(table.c.id)
        .limit(limit)
        for table in _TABLES
    )
    rows = await database.search(union_all(*(select(each.subquery()) for each in ranges)), tenant)
    return [(row.collection, row.id) for row in rows]
