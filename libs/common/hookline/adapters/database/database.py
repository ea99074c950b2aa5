"""Statements and transactions, alike on PostgreSQL and SQLite. An outage is always an UnavailableError."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import TypeVar

import structlog
from sqlalchemy import Executable, literal, select

from hookline.adapters.database.bulk import Bulk, Values
from hookline.adapters.database.connections import Connection, Rows, create_engine, is_outage, state_of
from hookline.adapters.database.places import Places, Reserve, reserved
from hookline.adapters.database.scoping import ALL_TENANTS, Scope
from hookline.model.errors import LimitError, UnavailableError
from hookline.sharing.serving import served_tenant

__all__ = [
    "Connection",
    "Database",
    "LockedError",
    "SlowStatementError",
    "UnknownCommitError",
    "is_down",
    "unless_too_slow",
]

T = TypeVar("T")

logger = structlog.get_logger()


class UnknownCommitError(UnavailableError):
    """The connection broke during a commit, which may have happened."""


class LockedError(UnavailableError):
    """The database is up, but another transaction has held a lock for too long."""


class SlowStatementError(UnavailableError):
    """The database is up, but it stopped a statement that ran for too long."""


# A lock timeout, a deadlock and each database's statement timeout.
_HELD_UP = {
    "55P03": LockedError,
    "40P01": LockedError,
    "57014": SlowStatementError,
    "SQLITE_INTERRUPT": SlowStatementError,
}


def is_down(error: Exception) -> bool:
    """Whether any other statement would have failed as well."""
    return isinstance(error, UnavailableError) and not isinstance(error, LockedError | SlowStatementError)


async def unless_too_slow(attempt: Callable[[], Awaitable[T]], tenant: str | None) -> T:
    """Fail a tenant's work if it times out twice. As an outage, it would be tried again for ever.

    Once can be a bad moment of the server's. Hookline's own chores have no work to fail, and try again later.
    """
    try:
        return await attempt()
    except SlowStatementError:
        if tenant is None:
            raise
    try:
        return await attempt()
    except SlowStatementError as error:
        logger.warning("database.statement_too_slow", tenant=tenant)
        raise LimitError("timeout: a database statement ran past its time limit twice") from error


class Database:
    def __init__(self, url: str, statement_timeout_s: float | None = 7) -> None:
        self._engine = create_engine(url, statement_timeout_s)
        self._statement_timeout_s = statement_timeout_s
        self.is_postgres = self._engine.dialect.name == "postgresql"
        self._idle: list[Connection] = []
        self._places = Places(has_one_writer=not self.is_postgres)
        self._outages = 0

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()

    async def run(self, statement: Executable, scope: Scope) -> Rows:
        async def attempt() -> Rows:
            async with self._connection(scope, writes=statement.is_dml) as connection:
                return await connection.run(statement, scope)

        return await unless_too_slow(attempt, served_tenant.get())

    async def search(self, query: Executable, scope: Scope) -> Rows:
        """Runs a query with a plan made for its values: the best index for one job or status is bad for another."""
        if not self.is_postgres:
            return await self.run(query, scope)

        async def attempt() -> Rows:
            async with self.transaction(scope, plan_cache_mode="force_custom_plan") as connection:
                return await connection.run(query, scope)

        return await unless_too_slow(attempt, served_tenant.get())

    async def bulk(self, statement: Bulk, rows: Sequence[Values]) -> Rows:
        async def attempt() -> Rows:
            async with self._connection() as connection:
                return await connection.bulk(statement, rows)

        return await unless_too_slow(attempt, served_tenant.get())

    async def is_reachable(self) -> bool:
        try:
            with reserved(Reserve.HEARTBEAT):
                await asyncio.wait_for(self.run(select(literal(1)), ALL_TENANTS), 3)
        except (UnavailableError, TimeoutError):
            return False
        return True

    @contextlib.asynccontextmanager
    async def transaction(self, scope: Scope = ALL_TENANTS, **settings: str | int) -> AsyncIterator[Connection]:
        """`scope` says whose turn it takes if no tenant is being served. `settings` are for PostgreSQL."""
        committing = False
        try:
            async with self._connection(scope, writes=True) as connection:
                await (connection.begin_with(settings) if self.is_postgres else connection.sql("BEGIN IMMEDIATE"))
                try:
                    yield connection
                except Exception as error:
                    if not is_outage(error) and connection.can_roll_back:  # after an outage it is dropped
                        await connection.sql("ROLLBACK")
                    raise
                committing = True
                await connection.sql("COMMIT")
        except UnavailableError as error:
            raise (UnknownCommitError(str(error)) if committing else error) from error.__cause__

    def session(self) -> contextlib.AbstractAsyncContextManager[Connection]:
        """One connection, on which each statement commits by itself."""
        return self._connection(writes=True)

    @contextlib.asynccontextmanager
    async def _connection(self, scope: Scope = ALL_TENANTS, *, writes: bool = False) -> AsyncIterator[Connection]:
        outages_before = self._outages
        async with self._places.place(scope, writes=writes):
            # Fail at once, or every caller that queued here would wait for a timeout of its own.
            if self._outages != outages_before:
                raise UnavailableError("the database is unavailable")
            connection = await self._idle_or_new()
            is_sound = False
            try:
                if self.is_postgres:
                    await connection.forget_old_plans()
                yield connection
                is_sound = True
            except Exception as error:
                if is_outage(error) or connection.is_lost:
                    raise self._unavailable(error) from error
                is_sound = True
                if held_up := _HELD_UP.get(state_of(error)):
                    raise held_up(f"the database is busy: {getattr(error, 'orig', error)}") from error
                raise
            finally:
                if is_sound:
                    self._idle.append(connection)
                else:
                    await connection.close()

    async def _idle_or_new(self) -> Connection:
        while self._idle:
            if not (connection := self._idle.pop()).is_lost:
                return connection
            await connection.close()
        try:
            return await Connection.open(self._engine, self._statement_timeout_s)
        except Exception as error:
            raise self._unavailable(error) from error

    def _unavailable(self, error: Exception) -> UnavailableError:
        self._outages += isinstance(error, TimeoutError)
        return UnavailableError(f"the database is unavailable: {str(getattr(error, 'orig', error)) or 'timeout'}")
