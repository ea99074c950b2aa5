"""Sessions whose client goes silent between two messages of one statement, which no timeout of PostgreSQL's ends."""

import asyncpg
import pytest

from hookline.adapters.database import abandoned
from hookline.adapters.database.abandoned import end_abandoned_sessions

pytestmark = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


@pytest.mark.parametrize(
    ("first", "is_silent", "patience_s", "is_ended"),
    [
        ("INSERT INTO receipts VALUES ('a', true)", True, 0, True),
        ("INSERT INTO receipts VALUES ('a', true)", True, 60, False),
        ("INSERT INTO receipts VALUES ('a', true)", False, 0, False),
        ("SELECT * FROM receipts", True, 0, False),
        ("CREATE TABLE of_others AS SELECT * FROM receipts", True, 0, False),
    ],
    ids=["silent with a lock", "not for long", "idle", "only reading", "another's table"],
)
async def test_only_a_silent_session_with_locks_is_ended(
    runtime, database_url, monkeypatch, first, is_silent, patience_s, is_ended
):
    monkeypatch.setattr(abandoned, "SILENT_FOR_S", patience_s)
    client = await asyncpg.connect(database_url)
    await client.execute(f"BEGIN; {first}")
    if is_silent:
        await client.prepare("SELECT 1")
    waits = "SELECT 1 FROM pg_stat_activity WHERE pid = $1 AND wait_event = 'ClientRead'"
    async with runtime.database.session() as watcher:
        while not await watcher.sql(waits, (client.get_server_pid(),)):
            pass
    await end_abandoned_sessions(runtime.database, ["receipts"])
    if is_ended:
        async with runtime.database.transaction() as connection:
            assert await connection.sql("INSERT INTO receipts VALUES ('a', false) RETURNING id")
    else:
        assert await client.fetchval("SELECT 2") == 2
    client.terminate()
