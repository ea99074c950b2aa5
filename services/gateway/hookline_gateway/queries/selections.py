"""Counts and pages through the batches that are to be retried or cancelled together."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, func, or_

from hookline.adapters.database.database import Database
from hookline.core.streams.listings import BatchFilter, find_batches, select_batches
from hookline.core.streams.tables import batches
from hookline.model.entries import Status
from hookline.model.error_codes import ErrorCode

# `batches.error` is compact JSON, in whose texts every quote is escaped, so no message can imitate these.
_REFUSALS = (
    f'%"code":"{ErrorCode.REFUSED}"}}',
    # The first release stored no code.
    '%"message":"the approval was refused by %',
    '%"message":"the agent handed over, and % refused"}',
)


class Selection(NamedTuple):
    """The batches that fit a filter. Those created or ended after `as_of_ms` are left out, so none is retried twice."""

    tenant: str
    wanted: BatchFilter
    statuses: tuple[Status, ...]
    as_of_ms: int
    include_refused: bool = True  # those that failed because a person said no

    @property
    def filters(self) -> list[BatchFilter]:
        return [self.wanted._replace(status=status.value) for status in self.statuses]

    @property
    def beyond_filters(self) -> ColumnElement[bool]:
        created_at, finished_at = batches.c.created_at, batches.c.finished_at
        in_time = (created_at <= self.as_of_ms) & or_(finished_at.is_(None), finished_at <= self.as_of_ms)
        error = func.coalesce(batches.c.error, "")
        return in_time if self.include_refused else and_(in_time, *map(error.not_like, _REFUSALS))


async def count_selected(database: Database, selection: Selection) -> int:
    count = 0
    for part in (part for wanted in selection.filters for part in wanted.parts()):
        query = select_batches(part).where(selection.beyond_filters).with_only_columns(func.count()).order_by(None)
        count += (await database.search(query, selection.tenant))[0][0]
    return count


async def selected_ids(
    database: Database, selection: Selection, cursor: str, limit: int, *, oldest_first: bool
) -> list[str]:
    found: set[str] = set()
    for wanted in selection.filters:
        rows = await find_batches(
            database, selection.tenant, wanted, cursor, limit, selection.beyond_filters, oldest_first=oldest_first
        )
        found.update(row.id for row in rows)
    return sorted(found, reverse=not oldest_first)[:limit]
