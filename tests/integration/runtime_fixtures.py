"""One contract for both databases: each test that takes `runtime` runs on SQLite and on PostgreSQL."""

import asyncio
import shutil

import pytest

from hookline.adapters.bus.embedded import EmbeddedBus
from hookline.adapters.database.database import Database
from hookline.adapters.database.schema import migrate
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.features.installed.tables import metadata
from hookline.model.tenant import Tenant
from tests.integration.core.parts import TENANT, StillClock, new_runtime


@pytest.fixture(scope="session")
def migrated_sqlite(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "hookline.db"
    asyncio.run(migrate(f"sqlite:///{path}"))
    return path


@pytest.fixture(scope="session")
def migrated_postgres(new_postgres_database):
    with new_postgres_database() as url:
        asyncio.run(migrate(url))
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("migrated_postgres")
    return f"sqlite:///{shutil.copy(request.getfixturevalue('migrated_sqlite'), tmp_path)}"


@pytest.fixture
def clock():
    return StillClock()


@pytest.fixture
async def bus(tmp_path):
    async with EmbeddedBus(tmp_path / "bus.db") as bus:
        yield bus


@pytest.fixture
async def runtime(database_url, tmp_path, bus, clock):
    """On empty tables, but for one tenant."""
    database = Database(database_url)
    async with database.transaction() as connection:
        for table in metadata.sorted_tables:
            await connection.run(table.delete(), ALL_TENANTS)
    await database.close()
    async with new_runtime(database_url, tmp_path, bus, clock).running() as runtime:
        await runtime.tenants.create(Tenant(name=TENANT), "key")
        yield runtime


@pytest.fixture
async def rival(runtime, database_url, tmp_path, bus, clock):
    """A second process, on the same database."""
    async with new_runtime(database_url, tmp_path, bus, clock).running() as rival:
        yield rival


@pytest.fixture
def sent(runtime):
    """The rows that `runtime` commits to leave at once. They get no further, as if its process had died."""
    rows = []
    runtime.journal._send = rows.extend
    return rows
