"""Statements and transactions, alike on PostgreSQL and SQLite. An outage is always an UnavailableError."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence

from sqlalchemy import Executable, literal, select

from hookline.adapters.database.bulk import Bulk, Values
from hookline.adapters.database.connections import Connection, Rows, create_engine, is_outage
from hookline.adapters.database.scoping import ALL_TENANTS, Scope
from hookline.model.errors import UnavailableError

__all__ = ["Connection", "Database", "UnknownCommitError"]

MOST_CONNECTIONS = 10


class UnknownCommitError(UnavailableError):
    """The connection broke during a commit, which may have happened."""


class Database:
    def __init__(self, url: str, command_timeout_s: float | None = 8) -> None:
        self._engine = create_engine(url, command_timeout_s)
        self.is_postgres = self._engine.dialect.name == "postgresql"
        # SQLite has one writer, and waiting here is cheaper than its busy handler's polling.
        self._write_turn = contextlib.nullcontext() if self.is_postgres else asyncio.Lock()
        self._idle: list[Connection] = []
        self._places = asyncio.Semaphore(MOST_CONNECTIONS)
        self._outages = 0

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()

    async def run(self, statement: Executable, scope: Scope) -> Rows:
        async with self._connection() as connection:
            return await connection.run(statement, scope)

    async def search(self, query: Executable, scope: Scope) -> Rows:
        """Runs a query with a plan made for its values: the best index for one job or status is bad for another."""
        if not self.is_postgres:
            return await self.run(query, scope)
        async with self.transaction() as connection:
            await connection.sql("SET LOCAL plan_cache_mode = force_custom_plan")
            return await connection.run(query, scope)

    async def bulk(self, statement: Bulk, rows: Sequence[Values]) -> Rows:
        async with self._connection() as connection:
            return await connection.bulk(statement, rows)

    async def is_reachable(self) -> bool:
        try:
            await asyncio.wait_for(self.run(select(literal(1)), ALL_TENANTS), 3)
        except (UnavailableError, TimeoutError):
            return False
        return True

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[Connection]:
        committing = False
        try:
            async with self._write_turn, self._connection() as connection:
                await connection.sql("BEGIN" if self.is_postgres else "BEGIN IMMEDIATE")
                try:
                    yield connection
                except Exception as error:
                    if not is_outage(error):  # otherwise the connection is dropped, and the transaction with it
                        await connection.sql("ROLLBACK")
                    raise
                committing = True
                await connection.sql("COMMIT")
        except UnavailableError as error:
            raise (UnknownCommitError(str(error)) if committing else error) from error.__cause__

    @contextlib.asynccontextmanager
    async def _connection(self) -> AsyncIterator[Connection]:
        outages_before = self._outages
        async with self._places:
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
            return await Connection.open(self._engine)
        except Exception as error:
            raise self._unavailable(error) from error

    def _unavailable(self, error: Exception) -> UnavailableError:
        self._outages += isinstance(error, TimeoutError)
        return UnavailableError(f"the database is unavailable: {str(getattr(error, 'orig', error)) or 'timeout'}")
