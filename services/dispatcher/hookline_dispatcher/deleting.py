"""The statements by which retention deletes, a bounded number of rows at a time.

A batch is deleted in three steps, so that a crash leaves no orphans. First `seq` in its row of `batches` (its head) is
set to 0, which hides the batch and fails any further write to it. Then its other rows and its blobs are deleted, and
last the head.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, delete, literal, select, tuple_, update

from hookline.adapters.database.bulk import Bulk, Given, delete_all
from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS, Scope
from hookline.core.labels.tables import batch_labels
from hookline.core.loops.tables import loop_chunks, loops
from hookline.core.streams.tables import batches, elements, entries
from hookline.features.approval_links.tables import approval_links
from hookline.features.before_jobs.tables import processes
from hookline.model.ids import first_id_at

ROWS_AT_ONCE = 5_000

_KEY = [batches.c.tenant, batches.c.id]


class DueBatch(NamedTuple):
    tenant: str
    id: str
    seq: int
    delete_at: int
    parent: str | None
    process: str | None


def _within(given: Given, column: Column[str]) -> ColumnElement[bool]:
    """Matches the batch's id, and ids that start with it and a slash. "0" is the character after the slash."""
    return (column.table.c.tenant == given.c.tenant) & (column >= given.c.id) & (column < given.c.id.concat("0"))


def _delete_piece(column: Column[str]) -> Bulk:
    def build(given: Given) -> Any:
        key = list(column.table.primary_key)
        piece = select(*key).join(given.rows, _within(given, column)).limit(ROWS_AT_ONCE).correlate(None)
        return delete(column.table).where(tuple_(*key).in_(piece)).returning(column.table.c.tenant)

    return Bulk(_KEY, build)


_WITH_RUNNING_ELEMENTS = Bulk(
    _KEY,
    lambda given: (
        select(loops.c.batch)
        .join(given.rows, _within(given, loops.c.id))
        .where((loops.c.running > 0) | loops.c.is_open)
        .distinct()
    ),
)
_HIDE = Bulk(
    [*_KEY, batches.c.seq],
    lambda given: update(batches).where(given.matches(batches, "tenant", "id", "seq")).values(seq=0).returning(*_KEY),
)
_DELETE_OWN_ENTRIES = Bulk(
    _KEY, lambda given: delete(entries).where(tuple_(entries.c.tenant, entries.c.stream).in_(select(given.rows)))
)
_DELETE_PIECES = [
    _delete_piece(column)
    for column in (
        loops.c.id,
        entries.c.stream,
        elements.c.loop,
        loop_chunks.c.sealing,
        batch_labels.c.batch,
        approval_links.c.batch,
    )
]
_DELETE_HEADS = delete_all(batches)


async def due_batches(
    database: Database,
    now_ms: int,
    after: DueBatch | None,
    limit: int,
    of: Scope = ALL_TENANTS,
    but: Sequence[str] = (),
) -> list[DueBatch]:
    place = (batches.c.delete_at, batches.c.id)
    query = select(*_KEY, batches.c.seq, batches.c.delete_at, batches.c.parent, batches.c.process).where(
        batches.c.delete_at <= now_ms
    )
    if but:
        query = query.where(batches.c.tenant.not_in(but))
    if after:
        query = query.where(batches.c.delete_at >= after.delete_at)
        query = query.where(tuple_(*place) > tuple_(literal(after.delete_at, place[0].type), literal(after.id)))
    return [DueBatch(*row) for row in await database.run(query.order_by(*place).limit(limit), of)]


async def with_running_elements(database: Database, keys: Sequence[tuple[str, str]]) -> set[str]:
    return {batch for (batch,) in await database.bulk(_WITH_RUNNING_ELEMENTS, keys)}


async def hide_batches(database: Database, due: Sequence[DueBatch]) -> list[tuple[str, str]]:
    """Returns the tenant and id of each that has not been retried meanwhile."""
    async with database.transaction() as connection:
        hidden = [(tenant, batch) for tenant, batch in await connection.bulk(_HIDE, sorted(each[:3] for each in due))]
        await connection.bulk(_DELETE_OWN_ENTRIES, hidden)
    return hidden


async def delete_streams(database: Database, hidden: Sequence[tuple[str, str]]) -> None:
    for statement in _DELETE_PIECES:
        while await _write(database, statement, hidden) == ROWS_AT_ONCE:
            pass


async def delete_heads(database: Database, hidden: Sequence[tuple[str, str]]) -> None:
    await _write(database, _DELETE_HEADS, hidden)


async def oldest_process(database: Database, tenant: str) -> str | None:
    rows = await database.run(select(processes.c.id).order_by("id").limit(1), tenant)
    return str(rows[0].id) if rows else None


async def delete_older(database: Database, at: Column[int], before_ms: int) -> bool:
    """Deletes up to ROWS_AT_ONCE rows whose `at` is before `before_ms`. True if there may be more."""
    return await _delete_where(database, at, at < before_ms)


async def delete_made_before(database: Database, ordered_id: Column[str], before_ms: int) -> bool:
    return await _delete_where(database, ordered_id, ordered_id < first_id_at(before_ms))


async def _delete_where(database: Database, indexed: Column[Any], is_old: ColumnElement[bool]) -> bool:
    key = list(indexed.table.primary_key)
    piece = select(*key).where(is_old).order_by(indexed).limit(ROWS_AT_ONCE).correlate(None)
    async with database.transaction() as connection:
        # Tested again, since a key may have been used anew since it was selected.
        deleted = await connection.run(
            delete(indexed.table).where(tuple_(*key).in_(piece), is_old).returning(indexed), ALL_TENANTS
        )
    return len(deleted) == ROWS_AT_ONCE


async def _write(database: Database, statement: Bulk, rows: Sequence[tuple[str, str]]) -> int:
    async with database.transaction() as connection:
        return len(await connection.bulk(statement, rows))
