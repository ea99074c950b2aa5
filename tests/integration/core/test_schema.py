import asyncio

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from hookline.adapters.database.database import Database
from hookline.adapters.database.schema import check_schema, migrate, needed_revision
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.features.installed.tables import metadata
from hookline.model.errors import HooklineError, UnavailableError
from local_cluster.ports import free_port
from tests.support.buses import until


@pytest.fixture(params=["sqlite", "postgres"])
def empty_url(request, tmp_path):
    return (
        f"sqlite:///{tmp_path}/new.db" if request.param == "sqlite" else request.getfixturevalue("fresh_postgres_url")
    )


@pytest.fixture
async def database(empty_url):
    database = Database(empty_url)
    yield database
    await database.close()


async def differences(database):
    async with database.transaction() as connection:
        return await connection.run_sync(lambda plain: compare_metadata(MigrationContext.configure(plain), metadata))


async def set_revision(database, revision):
    await database.run(
        text("UPDATE alembic_version SET version_num = :revision").bindparams(revision=revision), ALL_TENANTS
    )


@pytest.mark.filterwarnings("ignore:.*expression-based index")  # SQLite cannot list those; PostgreSQL does
async def test_the_migrations_make_the_tables_that_the_code_uses(empty_url, database):
    assert await differences(database)
    await migrate(empty_url)
    assert await differences(database) == []


async def test_several_may_migrate_at_once(fresh_postgres_url):
    await asyncio.gather(*(migrate(fresh_postgres_url) for _ in range(3)))
    database = Database(fresh_postgres_url)
    assert await differences(database) == []
    await database.close()


async def waiting(database, statement):
    query = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
    return await database.run(text(f"{query} AND query LIKE '{statement}%'"), ALL_TENANTS)


@pytest.mark.parametrize("empty_url", ["postgres"], indirect=True)
async def test_a_migration_gives_way_while_a_backup_holds_a_table(empty_url, database):
    await migrate(empty_url, "0012")
    backup = Database(empty_url)
    async with backup.transaction(idle_in_transaction_session_timeout=0) as connection:
        await connection.sql("LOCK outbox IN ACCESS SHARE MODE")
        migration = asyncio.create_task(migrate(empty_url))
        await until(lambda: waiting(database, "ALTER TABLE outbox"))
        assert await database.run(text("SELECT id FROM outbox"), ALL_TENANTS) == []
    await migration
    await backup.close()
    assert await differences(database) == []


@pytest.mark.parametrize("empty_url", ["postgres"], indirect=True)
async def test_a_late_index_lets_writes_go_on_and_is_built_again_if_that_was_stopped(empty_url, database):
    await migrate(empty_url)
    await database.run(text("DROP INDEX outbox_by_tenant"), ALL_TENANTS)
    is_valid = text("SELECT indisvalid FROM pg_index WHERE indexrelid = 'outbox_by_tenant'::regclass")
    writer = Database(empty_url)
    async with writer.transaction(idle_in_transaction_session_timeout=0) as connection:
        await connection.sql("DELETE FROM outbox")
        migration = asyncio.create_task(migrate(empty_url))
        await until(lambda: waiting(database, "CREATE INDEX"))
        await database.run(text("DELETE FROM outbox"), ALL_TENANTS)
        migration.cancel()
        await asyncio.wait([migration])
        assert await database.run(is_valid, ALL_TENANTS) == [(False,)]
    await writer.close()
    await migrate(empty_url)
    assert await database.run(is_valid, ALL_TENANTS) == [(True,)]


async def test_an_empty_or_old_schema_names_the_command(empty_url, database):
    with pytest.raises(HooklineError, match=r"is empty.*run `hookline migrate`"):
        await check_schema(database)
    await migrate(empty_url)
    await set_revision(database, "0000")
    with pytest.raises(HooklineError, match=f"revision 0000.*needs {needed_revision()}: run `hookline migrate`"):
        await check_schema(database)


async def test_a_newer_schema_is_accepted_and_left_alone(empty_url, database):
    await migrate(empty_url)
    await set_revision(database, "9999")
    await migrate(empty_url)
    await check_schema(database)
    assert (await database.run(text("SELECT version_num FROM alembic_version"), ALL_TENANTS))[0][0] == "9999"


async def test_a_server_that_is_down_is_an_outage():
    with pytest.raises(UnavailableError, match="the database is unavailable"):
        await migrate(f"postgresql://hookline@127.0.0.1:{free_port()}/hookline")
