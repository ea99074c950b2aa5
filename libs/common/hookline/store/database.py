"""Connections and transactions, alike on PostgreSQL and SQLite."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, TypeVar

import asyncpg
import sqlalchemy
from sqlalchemy import URL, Executable, event, literal, make_url, select
from sqlalchemy import exc as sqlalchemy_errors
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from hookline.model.errors import UnavailableError
from hookline.store.bulk import Bulk, Values

T = TypeVar("T")
Rows = Sequence[Any]

_POSTGRES_SETTINGS = {
    "application_name": "hookline",
    # So that a frozen process cannot stall the others.
    "lock_timeout": "5s",
    "idle_in_transaction_session_timeout": "10s",
    # Every statement has an index. A plan cached while a table was empty must not scan it once it is full, and
    # nested loops take their locks in the order that the rows were given.
    "enable_seqscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "jit": "off",
}
# Connection lost, transaction rolled back, out of resources, lock timeout, shutdown, I/O error, read-only standby.
_PASSING_STATES = ("08", "40", "53", "55P03", "57", "58", "25P03", "25006")


class UnknownCommitError(UnavailableError):
    """The connection broke during a commit, which may have happened."""


class Connection:
    def __init__(self, connection: AsyncConnection) -> None:
        self._connection = connection
        self.is_postgres = connection.dialect.name == "postgresql"

    async def run(self, statement: Executable) -> Rows:
        result = await self._connection.execute(statement)
        return result.all() if result.returns_rows else ()

    async def bulk(self, statement: Bulk, rows: Sequence[Values]) -> Rows:
        return await self.sql(*statement.bind(self._connection.dialect, rows)) if rows else ()

    async def sql(self, text: str, parameters: Values = ()) -> Rows:
        result = await self._connection.exec_driver_sql(text, parameters)
        return result.all() if result.returns_rows else ()

    async def run_sync(self, work: Callable[[sqlalchemy.Connection], T]) -> T:
        return await self._connection.run_sync(work)


class Database:
    def __init__(self, url: str, command_timeout_s: float | None = 8) -> None:
        self._engine = _create_engine(url, command_timeout_s)
        self.is_postgres = self._engine.dialect.name == "postgresql"
        # SQLite has one writer, and waiting here is cheaper than its busy handler's polling.
        self._write_turn = contextlib.nullcontext() if self.is_postgres else asyncio.Lock()

    async def close(self) -> None:
        await self._engine.dispose()

    async def run(self, statement: Executable) -> Rows:
        async with self._connect() as connection:
            return await connection.run(statement)

    async def bulk(self, statement: Bulk, rows: Sequence[Values]) -> Rows:
        async with self._connect() as connection:
            return await connection.bulk(statement, rows)

    async def is_reachable(self) -> bool:
        try:
            await asyncio.wait_for(self.run(select(literal(1))), 3)
        except (UnavailableError, TimeoutError):
            return False
        return True

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        committing = False
        try:
            async with self._write_turn, self._connect() as connection:
                try:
                    await connection.sql("BEGIN" if self.is_postgres else "BEGIN IMMEDIATE")
                    yield connection
                    committing = True
                    await connection.sql("COMMIT")
                except BaseException as error:
                    if not _is_outage(error):  # otherwise the connection is dropped, and the transaction with it
                        with contextlib.suppress(sqlalchemy_errors.SQLAlchemyError):
                            await connection.sql("ROLLBACK")
                    raise
        except UnavailableError as error:
            raise (UnknownCommitError(str(error)) if committing else error) from error.__cause__

    @contextlib.asynccontextmanager
    async def _connect(self) -> AsyncIterator[Connection]:
        try:
            async with self._engine.connect() as connection:
                try:
                    yield Connection(connection)
                except Exception as error:
                    if _is_outage(error):
                        await connection.invalidate()
                    raise
        except Exception as error:
            if _is_outage(error):
                cause = getattr(error, "orig", error)
                raise UnavailableError(f"the database is unavailable: {str(cause) or 'timeout'}") from error
            raise


def _is_outage(error: BaseException) -> bool:
    if isinstance(error, sqlalchemy_errors.DBAPIError):
        state = getattr(error.orig, "sqlstate", None) or ""
        busy = getattr(error.orig, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR"))
        return error.connection_invalidated or state.startswith(_PASSING_STATES) or busy
    if isinstance(error, asyncpg.PostgresError):  # raised as it is while connecting
        return True
    return isinstance(error, OSError | sqlalchemy_errors.TimeoutError)


def _create_engine(url: str, command_timeout_s: float | None) -> AsyncEngine:
    """An engine on which each statement commits by itself, unless a BEGIN went before it."""
    address = make_url(url)
    options: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "pool_size": 10, "max_overflow": 0, "pool_timeout": 5}
    if address.get_backend_name() == "sqlite":
        engine = create_async_engine(address.set(drivername="sqlite+aiosqlite"), connect_args={"timeout": 5}, **options)
        event.listen(engine.sync_engine, "connect", _make_durable)
        return engine
    # asyncpg reads the URL itself, so that `sslmode` and the like mean what they do to libpq.
    connect_args = {
        "dsn": address.set(drivername="postgresql").render_as_string(hide_password=False),
        "timeout": 3,
        "command_timeout": command_timeout_s,
        "server_settings": _POSTGRES_SETTINGS,
    }
    return create_async_engine(URL.create("postgresql+asyncpg"), connect_args=connect_args, **options)


def _make_durable(connection: Any, _: object) -> None:
    cursor = connection.cursor()
    cursor.execute("PRAGMA journal_mode = WAL")
    cursor.execute("PRAGMA synchronous = FULL")
    cursor.close()
