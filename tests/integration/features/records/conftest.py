"""Each test that takes `shelf` runs on SQLite and on PostgreSQL."""

import asyncio
import uuid

import pytest

from hookline.adapters.database.database import Database
from hookline.adapters.database.schema import migrate
from tests.integration.features.records.shelf import Shelf


@pytest.fixture(scope="package", params=["sqlite", "postgres"])
def records_url(request, tmp_path_factory):
    if request.param == "sqlite":
        asyncio.run(migrate(url := f"sqlite:///{tmp_path_factory.mktemp('records')}/hookline.db"))
        yield url
    else:
        with request.getfixturevalue("new_postgres_database")() as url:
            asyncio.run(migrate(url))
            yield url


@pytest.fixture
async def shelf(records_url):
    database = Database(records_url)
    yield Shelf(database, uuid.uuid4().hex)
    await database.close()


@pytest.fixture
def small_pieces(monkeypatch):
    for module in ("reading", "search"):
        monkeypatch.setattr(f"hookline.features.records.store.{module}.MOST_PIECE_ROWS", 23)
    monkeypatch.setattr("hookline.features.records.store.sorting.MOST_HELD", 23)
    monkeypatch.setattr("hookline.features.records.store.reading.MOST_PIECE_BYTES", 3_000)
