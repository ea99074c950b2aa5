"""Ends the sessions whose client went silent in the middle of a statement, as a frozen or cut-off process does.

PostgreSQL counts those as neither idle nor running, so no timeout frees their locks.
"""

import structlog

from hookline.adapters.database.database import Database

SILENT_FOR_S = 12  # longer than any statement of Hookline's may take

# Only of Hookline's role, with rows locked in its tables. A restore waits for its client too, in a COPY.
_END_SILENT = """
SELECT pid, pg_terminate_backend(pid) FROM pg_stat_activity
WHERE usename = current_user AND datname = current_database() AND backend_xid IS NOT NULL
    AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite') AND query NOT ILIKE 'COPY%'
    AND state_change < now() - make_interval(secs => $1)
    AND pid IN (
        SELECT pid FROM pg_locks JOIN pg_class ON oid = relation
        WHERE relname = ANY ($2) AND pg_table_is_visible(oid) AND mode <> 'AccessShareLock'
    )
"""

logger = structlog.get_logger()


async def end_abandoned_sessions(database: Database, tables: list[str]) -> None:
    if not database.is_postgres:
        return
    async with database.transaction() as connection:
        for pid, _ in await connection.sql(_END_SILENT, (SILENT_FOR_S, tables)):
            logger.warning("database.session_ended", pid=pid, reason="it held locks, and its client had gone silent")
