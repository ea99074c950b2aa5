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
