"""Deletes mail that has been kept long enough."""

from sqlalchemy import select

from hookline.adapters.blobs import FileStore
from hookline.adapters.database.bulk import delete_all
from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.features.mail.tables import messages
from hookline.model.times import DAY_MS

KEEP_MS = 30 * DAY_MS
SWEPT_AT_ONCE = 200
_DELETE = delete_all(messages)


async def sweep_messages(database: Database, files: FileStore, now_ms: int) -> bool:
    """Deletes a bounded number of the messages that ended long enough ago. True if there may be more."""
    old = select(*messages.primary_key, messages.c.folder).where(messages.c.finished_at < now_ms - KEEP_MS)
    if not (rows := await database.run(old.order_by(messages.c.finished_at).limit(SWEPT_AT_ONCE), ALL_TENANTS)):
        return False
    for row in rows:  # the blobs first, so that an interruption leaves a row to find them by
        if row.folder:
            await files.delete_folder(row.folder)
    async with database.transaction() as connection:
        await connection.bulk(_DELETE, sorted((row.tenant, row.id) for row in rows))
    return len(rows) == SWEPT_AT_ONCE
