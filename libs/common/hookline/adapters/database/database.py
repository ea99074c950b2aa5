"""Statements and transactions, alike on PostgreSQL and SQLite. An outage is always an UnavailableError."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import TypeVar

import structlog
from sqlalchemy import Executable, literal, select

from hookline.adapters.database.bulk import Bulk, Values, Writing
from hookline.adapters.database.connections import Connection, Rows, engine_for
from hookline.adapters.database.outages import Cause, Outages, cause_of, is_outage, is_refusal, original, state_of
from hookline.adapters.database.places import Places, Reserve, reserved
from hookline.adapters.database.postgres import Primary
from hookline.adapters.database.scoping import ALL_TENANTS, Scope
from hookline.adapters.settings.database import PoolSettings
from hookline.model.errors import LimitError, UnavailableError
from hookline.sharing.serving import served_tenant

__all__ = [
    "Connection",
    "Database",
    "LockedError",
    "RowsMissedError",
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


class RowsMissedError(Exception):
    """A guarded statement did not write all of its rows, so nothing was written."""


_ROWS_MISSED = "HL001"  # raised by `hookline_expect_rows`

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
    def __init__(self, url: str, statement_timeout_s: float | None = 7, pool: PoolSettings | None = None) -> None:
        pool = pool or PoolSettings.model_construct()
        self.is_postgres = not url.startswith("sqlite")
        keeps_sessions = pool.database_pool_mode == "session"
        self._primary = Primary(url, statement_timeout_s, keeps_sessions) if self.is_postgres else None
        self._engine = engine_for(self._primary or url)
        self._statement_timeout_s = statement_timeout_s
        self._idle: list[Connection] = []  # the longest idle first
        self._most_idle_s = pool.database_idle_seconds
        self._broke_at = -math.inf
        self._places = Places(pool.database_pool_size, has_one_writer=not self.is_postgres)
        self.outages = Outages()

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()

    async def run(self, statement: Executable, scope: Scope) -> Rows:
        async def attempt() -> Rows:
            async with self._connection(scope, writes=statement.is_dml, for_one_statement=True) as connection:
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
            async with self._connection(for_one_statement=True) as connection:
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
            async with self._connection(scope, writes=True) as connection, _transaction_on(connection, settings):
                yield connection
                committing = True
        except UnavailableError as error:
            raise (UnknownCommitError(str(error)) if committing else error) from error.__cause__

    async def write_at_once(
        self, guarded: Sequence[Writing], answered: Writing | None, others: Sequence[Writing], **settings: str | int
    ) -> Rows:
        """The journal's transaction that needs no answers. Straight to PostgreSQL, it takes one round trip.

        Each of the `guarded` must return as many rows as it is given. Returns those of `answered`, which is for
        PostgreSQL only.
        """
        if not self.is_postgres:
            assert answered is None
            await self._write_one_by_one(guarded, others)
            return ()
        committing = False
        try:
            async with self._connection(writes=True) as connection:
                if connection.is_journals and not connection.is_pooled:
                    await connection.keep_settings(settings)
                    committing = True
                    return await connection.write_in_one_statement(guarded, answered, others)
                async with _transaction_on(connection, settings):
                    rows = await connection.write_in_one_statement(guarded, answered, others)
                    committing = True
                return rows
        except UnavailableError as error:
            if committing and not is_refusal(error.__cause__ or error):
                raise UnknownCommitError(str(error)) from error.__cause__
            raise

    async def _write_one_by_one(self, guarded: Sequence[Writing], others: Sequence[Writing]) -> None:
        async with self.transaction() as connection:
            for statement, rows in guarded:
                if len(await connection.bulk(statement, rows)) < len(rows):
                    raise RowsMissedError
            await connection.write_together(others)

    def session(self) -> contextlib.AbstractAsyncContextManager[Connection]:
        """For statements that cannot run in a transaction. Behind a pooler they have none of Hookline's settings."""
        return self._connection(writes=True)

    @contextlib.asynccontextmanager
    async def _connection(
        self, scope: Scope = ALL_TENANTS, *, writes: bool = False, for_one_statement: bool = False
    ) -> AsyncIterator[Connection]:
        timeouts_before = self.outages.counts[Cause.TIMEOUT]
        async with self._places.place(scope, writes=writes) as reserve:
            # Fail at once, or every caller that queued here would wait for a timeout of its own.
            if self.outages.counts[Cause.TIMEOUT] != timeouts_before:
                raise UnavailableError("the database is unavailable")
            connection = await self._idle_or_new(for_journal=self.is_postgres and reserve is Reserve.JOURNAL)
            is_sound = False
            try:
                if self.is_postgres:
                    await connection.forget_old_plans()
                if self.is_postgres and for_one_statement and connection.is_pooled:
                    async with _transaction_on(connection, {}):  # only a transaction can have time limits there
                        yield connection
                else:
                    yield connection
                is_sound = True
                if self.outages.is_open:
                    self.outages.note_success()
            except Exception as error:
                if is_outage(error) or connection.is_lost:
                    if cause_of(error) is not Cause.DISK_FULL:
                        self._broke_at = time.monotonic()
                    raise UnavailableError(self.outages.note(error)) from error
                is_sound = True
                if state_of(error) == _ROWS_MISSED:
                    raise RowsMissedError from None
                if held_up := _HELD_UP.get(state_of(error)):
                    raise held_up(f"the database is busy: {original(error)}") from error
                raise
            finally:
                if is_sound:
                    connection.used_at = time.monotonic()
                    self._idle.append(connection)
                else:
                    await connection.close()

    async def _idle_or_new(self, for_journal: bool) -> Connection:
        """The heartbeat comes here every few seconds, so idle connections need no timer."""
        while self._idle and self._is_spent(self._idle[0]):
            await self._idle.pop(0).close()
        while connection := next((each for each in reversed(self._idle) if each.is_journals == for_journal), None):
            self._idle.remove(connection)
            if not self._is_spent(connection):
                return connection
            await connection.close()
        try:
            connection = await Connection.open(self._engine, self._statement_timeout_s)
        except Exception as error:
            raise UnavailableError(self.outages.note(error)) from error
        connection.is_journals = for_journal
        return connection

    def _is_spent(self, connection: Connection) -> bool:
        """When one connection breaks, those that were open then go too: each would cost a failure to find out."""
        if connection.is_lost or not self._primary:
            return connection.is_lost
        is_suspect = connection.opened_at < self._broke_at or connection.host != self._primary.host
        return is_suspect or time.monotonic() > connection.used_at + self._most_idle_s


@contextlib.asynccontextmanager
async def _transaction_on(connection: Connection, settings: Mapping[str, str | int]) -> AsyncIterator[None]:
    await (connection.begin_with(settings) if connection.is_postgres else connection.sql("BEGIN IMMEDIATE"))
    try:
        yield
    except Exception as error:
        if not is_outage(error) and connection.can_roll_back:  # after an outage it is dropped
            await connection.sql("ROLLBACK")
        raise
    await connection.sql("COMMIT")
