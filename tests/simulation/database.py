"""The production SQL on one SQLite in memory, behind connections that lag and break.

Nothing waits between a BEGIN and its COMMIT, so transactions run one at a time. Locks are not simulated.
"""

import functools
import sqlite3

import sqlalchemy

from hookline.adapters.database.database import Database
from hookline.adapters.database.revisions import apply, migrations
from hookline.adapters.database.scoping import parameters_for

_NOTE_COMMITS = """
CREATE TABLE commits (tenant, stream, at, body);
CREATE TRIGGER note_commit AFTER INSERT ON entries
BEGIN INSERT INTO commits VALUES (new.tenant, new.stream, now_ms(), new.body); END;
CREATE TABLE ever_parked (id);
CREATE TRIGGER note_parking AFTER INSERT ON parked BEGIN INSERT INTO ever_parked VALUES (new.id); END;
CREATE TABLE overlaps (job, run, other);
CREATE TRIGGER note_overlap AFTER INSERT ON runs WHEN new.finished_at IS NULL
BEGIN
    INSERT INTO overlaps SELECT job, new.id, id FROM runs
    WHERE tenant = new.tenant AND job = new.job AND id <> new.id AND finished_at IS NULL;
END;
CREATE TABLE deleted_loops AS SELECT * FROM loops;
CREATE TRIGGER keep_loop BEFORE DELETE ON loops
BEGIN INSERT INTO deleted_loops SELECT * FROM loops WHERE tenant = old.tenant AND id = old.id; END;
"""


@functools.cache
def _shared():
    """One connection for all seeds, which keeps its compiled statements, and a copy of its empty tables."""
    connection = sqlalchemy.create_engine("sqlite://", isolation_level="AUTOCOMMIT").connect()
    for migration in migrations():
        apply(connection, migration)
    driver, empty = connection.connection.driver_connection, sqlite3.connect(":memory:")
    driver.executescript(_NOTE_COMMITS)
    driver.backup(empty)
    return connection, driver, empty


class Server:
    def __init__(self, clock):
        self.connection, self.driver, empty = _shared()
        self.driver.rollback()
        empty.backup(self.driver)
        self.driver.create_function("now_ms", 0, clock.now_ms)

    def rows(self, text):
        return self.driver.execute(text).fetchall()


class SimulatedDatabase(Database):
    def __init__(self, url, process, **options):
        super().__init__(url, **options)
        self._process = process

    async def _idle_or_new(self, for_journal):
        return self._idle.pop() if self._idle else _Connection(self._process)


class _Connection:
    is_lost = is_postgres = False
    can_roll_back = True

    def __init__(self, process):
        self._process = process
        self._server = process.world.database
        self._in_transaction = self._is_heartbeat = False

    async def close(self):
        if self._in_transaction:
            self._end("ROLLBACK")

    async def run(self, statement, scope):
        def execute():
            result = self._server.connection.execute(statement, parameters_for(statement, scope))
            return result.all() if result.returns_rows else ()

        return await self._round_trip(execute)

    async def run_sync(self, work):
        return work(self._server.connection)

    async def bulk(self, statement, rows):
        return await self.sql(*statement.bind(self._server.connection.dialect, rows)) if rows else ()

    async def write_together(self, writes):
        for statement, rows in writes:
            await self.bulk(statement, rows)

    async def sql(self, text, parameters=()):
        if text.startswith("BEGIN"):
            await self._process.travel()
            self._server.driver.execute(text)
            self._in_transaction, self._is_heartbeat = True, False
        elif text == "COMMIT":
            await self._commit()
        elif text == "ROLLBACK":
            self._end(text)
            await self._process.travel()
        else:
            self._is_heartbeat |= text.startswith("INSERT INTO heartbeats")
            return await self._round_trip(lambda: self._server.driver.execute(text, parameters).fetchall())
        return ()

    async def _round_trip(self, execute):
        if self._in_transaction:
            return execute()
        await self._process.travel()
        if self._process.suffers("failed read"):
            raise ConnectionResetError("the connection broke")
        rows = execute()
        await self._process.travel()
        return rows

    async def _commit(self):
        process = self._process
        # A heartbeat lapses only when its process is frozen or dead, which is the one excuse for a repeated call.
        is_lost = not self._is_heartbeat and process.suffers("lost commit")
        self._end("ROLLBACK" if is_lost else "COMMIT")
        process.may_crash("crash at a commit")
        await process.travel()
        if is_lost or process.suffers("unknown commit"):
            raise ConnectionResetError("the connection broke during a commit")

    def _end(self, text):
        self._in_transaction = False
        self._server.driver.execute(text)
