"""Migrating the schema, and checking that it is new enough."""

import asyncio
from pathlib import Path

import structlog
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, column, inspect, select, table

from hookline.adapters.database.database import Database, LockedError
from hookline.model.errors import HooklineError

MIGRATIONS = Path(__file__).with_name("migrations")
MIGRATION_LOCK = 0x686F6F6B  # "hook"
INDEX_LOCK = MIGRATION_LOCK + 1
LOCK_PATIENCE_MS = 1_000  # while a migration waits for a table, so does every statement behind it
PAUSE_S = 2.0
ASK_AGAIN_S = 0.1

_HALF_BUILT = "SELECT 1 FROM pg_index WHERE indexrelid = to_regclass($1) AND NOT indisvalid"

logger = structlog.get_logger()


def needed_revision() -> str:
    """Revisions are numbered, and each file's name starts with its own."""
    return max(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


async def migrate(url: str, revision: str = "head") -> None:
    """Safe to run from several places at once, and again after it was stopped."""
    database = Database(url, statement_timeout_s=None)
    try:
        while not await _change_tables(database, revision):
            await asyncio.sleep(PAUSE_S)
        await _build_late_indexes(database)
    finally:
        await database.close()


async def _change_tables(database: Database, revision: str) -> bool:
    """All or nothing. False if it gave way to a transaction that holds a table for long."""
    try:
        async with database.transaction(lock_timeout=0) as connection:
            if connection.is_postgres:
                await connection.sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
                await connection.sql(f"SET LOCAL lock_timeout = {LOCK_PATIENCE_MS}")
            await connection.run_sync(lambda plain: _upgrade(plain, revision))
    except LockedError:
        logger.warning("migration.waiting", reason="another transaction, such as a backup's, holds a table")
        return False
    return True


async def _build_late_indexes(database: Database) -> None:
    """Those that migrations list as `LATE_INDEXES`. PostgreSQL builds them while writes go on."""
    async with database.session() as connection:
        indexes = await connection.run_sync(_late_indexes)
        how = "CONCURRENTLY" if connection.is_postgres else ""
        if connection.is_postgres:
            await connection.sql("SET lock_timeout = 0")
            # A statement that waited for this lock would be waited for by the build.
            while not (await connection.sql(f"SELECT pg_try_advisory_lock({INDEX_LOCK})"))[0][0]:
                await asyncio.sleep(ASK_AGAIN_S)
            for name in indexes:
                if await connection.sql(_HALF_BUILT, (name,)):
                    await connection.sql(f"DROP INDEX CONCURRENTLY {name}")
        for name, definition in indexes.items():
            await connection.sql(f"CREATE INDEX {how} IF NOT EXISTS {name} ON {definition}")


def _late_indexes(connection: Connection) -> dict[str, str]:
    if (reached := _revision(connection)) > needed_revision():
        return {}
    scripts = ScriptDirectory.from_config(alembic_config(connection)).walk_revisions(head=reached)
    return {name: on for script in scripts for name, on in getattr(script.module, "LATE_INDEXES", {}).items()}


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def _upgrade(connection: Connection, revision: str) -> None:
    if _revision(connection) < needed_revision():  # a newer release's schema stays as it is
        command.upgrade(alembic_config(connection), revision)


def _revision(connection: Connection) -> str:
    if not inspect(connection).has_table("alembic_version"):
        return ""
    return connection.scalar(select(column("version_num")).select_from(table("alembic_version"))) or ""


async def check_schema(database: Database) -> None:
    async with database.transaction() as connection:
        found = await connection.run_sync(_revision)
    if found < needed_revision():
        state = f"is at revision {found}" if found else "is empty"
        raise HooklineError(f"the database {state}, and this release needs {needed_revision()}: run `hookline migrate`")
