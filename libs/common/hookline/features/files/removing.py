"""Deletes files' names, and later the blobs that no name points to."""

from collections.abc import Iterable, Sequence

from sqlalchemy import ColumnElement, and_, delete, select, tuple_

from hookline.adapters.blobs import FileStore
from hookline.adapters.clock import Clock
from hookline.adapters.database.bulk import Bulk, Given
from hookline.adapters.database.database import Connection, Database
from hookline.adapters.database.scoping import ALL_TENANTS, Scope
from hookline.core.journal.batch_folders import BatchKey
from hookline.core.journal.committer import write_beside
from hookline.core.journal.loose_blobs import release
from hookline.core.journal.tables import loose_blobs
from hookline.core.totals.counting import Count
from hookline.engine.counts import Counts
from hookline.features.files.reading import LAST_CHARACTER, unexpired
from hookline.features.files.tables import files
from hookline.model.files import batch_prefix

ROWS_AT_ONCE = 1_000

_FULL_NAME = tuple_(files.c.tenant, files.c.name)
_DELETE = Bulk(list(files.primary_key), lambda given: given.delete_by(*files.primary_key).returning(files.c.size))


async def delete_file(database: Database, tenant: str, name: str, clock: Clock, key: str | None = None) -> bool:
    """Returns whether the file existed. With `key`, it is deleted only if its name points to that blob."""
    of_blob = [files.c.key == key] if key else []
    return (
        await _delete_names(database, tenant, and_(files.c.name == name, unexpired(clock.now_ms()), *of_blob), clock)
        > 0
    )


def _in_folder(given: Given) -> ColumnElement[bool]:
    return and_(
        files.c.tenant == given.c.tenant,
        files.c.name > given.c.name,
        files.c.name < given.c.name.concat(LAST_CHARACTER),
    )


_FOLDERS_IN_USE = Bulk(
    [files.c.tenant, files.c.name],
    lambda given: select(given.c.tenant, given.c.name).where(
        select(files.c.name).where(_in_folder(given)).limit(1).scalar_subquery().is_not(None)
    ),
)


async def with_files(source: Database | Connection, batches: Iterable[BatchKey]) -> set[BatchKey]:
    folders = {(tenant, batch_prefix(batch)): (tenant, batch) for tenant, batch in batches}
    return {folders[tenant, folder] for tenant, folder in await source.bulk(_FOLDERS_IN_USE, list(folders))}


async def delete_batch_files(database: Database, tenant: str, batches: Sequence[str], clock: Clock) -> None:
    """Their blobs are in each batch's folder, which is the caller's to delete."""
    found = [batch for _, batch in sorted(await with_files(database, [(tenant, batch) for batch in batches]))]
    for folder in map(batch_prefix, found):
        inside = and_(files.c.name > folder, files.c.name < folder + LAST_CHARACTER)
        piece = select(*files.primary_key).where(inside).limit(ROWS_AT_ONCE)
        while names := await database.run(piece, tenant):
            async with database.transaction(tenant) as connection:
                deleted = await connection.bulk(_DELETE, [tuple(name) for name in names])
                await _count_deleted(connection, clock, [(tenant, size) for (size,) in deleted])


async def sweep_files(database: Database, store: FileStore, clock: Clock) -> bool:
    """Deletes some expired files and unused blobs; True if there may be more. When idle, it costs two index reads."""
    now_ms = clock.now_ms()
    has_expired = files.c.expires_at <= now_ms
    oldest = select(*files.primary_key).where(has_expired).order_by(files.c.expires_at).limit(ROWS_AT_ONCE)
    if expired := await database.run(oldest, ALL_TENANTS):
        # Tested again under the lock, since the name may have been written anew.
        await _delete_names(database, ALL_TENANTS, and_(_FULL_NAME.in_(oldest.correlate(None)), has_expired), clock)
    due = select(loose_blobs.c.key).where(loose_blobs.c.sweep_at <= now_ms).order_by(loose_blobs.c.sweep_at)
    if keys := [row.key for row in await database.run(due.limit(ROWS_AT_ONCE), ALL_TENANTS)]:
        await store.delete(*keys)
        await database.run(delete(loose_blobs).where(loose_blobs.c.key.in_(keys)), ALL_TENANTS)
    return ROWS_AT_ONCE in (len(expired), len(keys))


async def _delete_names(database: Database, scope: Scope, which: ColumnElement[bool], clock: Clock) -> int:
    async with database.transaction() as connection:
        rows = await connection.run(
            delete(files).where(which).returning(files.c.tenant, files.c.key, files.c.size), scope
        )
        await release(connection, (row.key for row in rows), clock.now_ms())
        await _count_deleted(connection, clock, [(row.tenant, row.size) for row in rows])
    return len(rows)


async def _count_deleted(connection: Connection, clock: Clock, sizes: list[tuple[str, int]]) -> None:
    now_ms = clock.now_ms()
    await write_beside(connection, clock, [Count(tenant, now_ms, Counts(file_bytes=-size)) for tenant, size in sizes])
