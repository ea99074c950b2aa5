"""Counts and pages through the batches that are to be retried or cancelled together."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, func, or_

from hookline.adapters.database.database import Database
from hookline.core.streams.listings import BatchFilter, find_batches, select_batches
from hookline.core.streams.tables import batches
from hookline.model.entries import Status


class Selection(NamedTuple):
    """The batches that fit a filter. Those created or ended after `as_of_ms` are left out, so none is retried twice."""

    tenant: str
    wanted: BatchFilter
    statuses: tuple[Status, ...]
    as_of_ms: int

    @property
    def filters(self) -> list[BatchFilter]:
        return [self.wanted._replace(status=status.value) for status in self.statuses]

    @property
    def in_time(self) -> ColumnElement[bool]:
        created_at, finished_at = batches.c.created_at, batches.c.finished_at
        return (created_at <= self.as_of_ms) & or_(finished_at.is_(None), finished_at <= self.as_of_ms)


async def count_selected(database: Database, selection: Selection) -> int:
    count = 0
    for part in (part for wanted in selection.filters for part in wanted.parts()):
        query = select_batches(part).where(selection.in_time).with_only_columns(func.count()).order_by(None)
        count += (await database.search(query, selection.tenant))[0][0]
    return count


async def selected_ids(
    database: Database, selection: Selection, cursor: str, limit: int, *, oldest_first: bool
) -> list[str]:
    found: set[str] = set()
    for wanted in selection.filters:
        rows = await find_batches(
            database, selection.tenant, wanted, cursor, limit, selection.in_time, oldest_first=oldest_first
        )
        found.update(row.id for row in rows)
    return sorted(found, reverse=not oldest_first)[:limit]
