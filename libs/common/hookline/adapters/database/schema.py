"""Migrating the schema, and checking that it is new enough."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, column, inspect, select, table

from hookline.adapters.database.database import Database
from hookline.model.errors import HooklineError

MIGRATIONS = Path(__file__).with_name("migrations")
MIGRATION_LOCK = 0x686F6F6B  # "hook"


def needed_revision() -> str:
    """Revisions are numbered, and each file's name starts with its own."""
    return max(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


async def migrate(url: str, revision: str = "head") -> None:
    """All or nothing, and safe to run from several places at once."""
    database = Database(url, statement_timeout_s=None)
    try:
        async with database.transaction() as connection:
            if connection.is_postgres:
                await connection.sql("SET LOCAL lock_timeout = 0")
                await connection.sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
            await connection.run_sync(lambda plain: _upgrade(plain, revision))
    finally:
        await database.close()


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
