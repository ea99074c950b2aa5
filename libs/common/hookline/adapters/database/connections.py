"""One connection, alike on PostgreSQL and SQLite.

SQLAlchemy builds every statement. The hot ones, which are compiled once, go straight to asyncpg: running a statement
through SQLAlchemy costs more CPU than PostgreSQL spends on it.
"""

import math
import re
import time
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import aiosqlite
import sqlalchemy
from sqlalchemy import Executable, NullPool, event, make_url
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from hookline.adapters.database.bulk import Bulk, Values, Writing
from hookline.adapters.database.postgres import Driver, Primary, set_commands
from hookline.adapters.database.scoping import Scope, parameters_for

T = TypeVar("T")
Rows = Sequence[Any]

KEEP_PLANS_S = 1.0
SQLITE_STEPS = 100_000  # between looks at the time; a few milliseconds


class Connection:
    """Rows from `run` have their columns as attributes; those from `bulk` and `sql` are plain sequences."""

    def __init__(self, connection: AsyncConnection, driver: Driver | None) -> None:
        self._connection = connection
        self._dialect = connection.dialect
        self._driver = driver
        self.is_postgres = driver is not None
        self.is_pooled = driver is not None and driver.is_pooled
        self.host = driver and driver.host
        self.is_journals = False  # nobody else uses it, since it may have the journal's time limits
        self._session_settings: Mapping[str, str | int] = {}
        self.opened_at = self.used_at = self._plans_made_at = time.monotonic()
        self._sqlite: aiosqlite.Connection | None = None
        self._timeout_s = self._stops_at = math.inf

    @classmethod
    async def open(cls, engine: AsyncEngine, statement_timeout_s: float | None) -> "Connection":
        connection = await engine.connect()
        driver: Any = (await connection.get_raw_connection()).driver_connection
        if engine.dialect.name == "postgresql":
            return cls(connection, driver)
        opened = cls(connection, None)
        opened._sqlite, opened._timeout_s = driver, statement_timeout_s or math.inf
        await driver.set_progress_handler(lambda: time.monotonic() > opened._stops_at, SQLITE_STEPS)
        return opened

    @property
    def can_roll_back(self) -> bool:
        """SQLite rolls back by itself when it stops a write."""
        return self._sqlite is None or self._sqlite.in_transaction

    @property
    def is_lost(self) -> bool:
        return self._driver.is_closed() if self._driver else self._connection.invalidated

    async def close(self) -> None:
        """A PostgreSQL connection is dropped at once, since a server that hangs would never answer a clean close."""
        if self._driver:
            self._driver.terminate()
            await self._connection.invalidate()
        await self._connection.close()

    async def forget_old_plans(self) -> None:
        """Drops cached plans every KEEP_PLANS_S.

        A plan made for an empty table scans all of a full one, and PostgreSQL would keep it until its next ANALYZE.
        """
        if self._driver and not self.is_pooled and (now := time.monotonic()) > self._plans_made_at + KEEP_PLANS_S:
            self._plans_made_at = now
            await self._driver.execute("DISCARD PLANS")

    async def begin_with(self, settings: Mapping[str, str | int]) -> None:
        """Begins a PostgreSQL transaction with settings of its own, in one round trip."""
        assert self._driver
        all_settings = {**self._driver.transaction_settings, **settings}
        await self._driver.execute("; ".join(["BEGIN", *set_commands("SET LOCAL", all_settings)]))

    async def keep_settings(self, settings: Mapping[str, str | int]) -> None:
        """For the rest of a PostgreSQL session."""
        if settings != self._session_settings:
            await self.script("; ".join(set_commands("SET", settings)))
            self._session_settings = settings

    async def script(self, text: str) -> None:
        """Runs PostgreSQL statements that have no parameters. Unlike `sql`, it leaves no snapshot open."""
        assert self._driver
        await self._driver.execute(text)

    async def run(self, statement: Executable, scope: Scope) -> Rows:
        """For a tenant, it reads and changes that tenant's rows only, and needs no filter of its own."""
        self._start_sqlite_clock()
        result = await self._connection.execute(statement, parameters_for(statement, scope))
        return result.all() if result.returns_rows else ()

    async def bulk(self, statement: Bulk, rows: Sequence[Values]) -> Rows:
        return await self.sql(*statement.bind(self._dialect, rows)) if rows else ()

    async def write_together(self, writes: Sequence[Writing]) -> None:
        """On PostgreSQL, in one round trip."""
        if self.is_postgres:
            await self.write_in_one_statement((), None, writes)
        else:
            for statement, rows in writes:
                await self.bulk(statement, rows)

    async def write_in_one_statement(
        self, guarded: Sequence[Writing], answered: Writing | None, others: Sequence[Writing]
    ) -> Rows:
        """For PostgreSQL. The `guarded` run first, in order. Unless each returns all of its rows, the whole fails.

        `answered` runs next, and its rows are returned.
        """
        writes = *guarded, *filter(None, [answered]), *others
        bound = [statement.bind(self._dialect, rows) for statement, rows in writes]
        parts = tuple([(sql, len(parameters)) for sql, parameters in bound])
        given = [each for _, parameters in bound for each in parameters]
        given += [len(rows) for _, rows in guarded]
        [row] = await self.sql(_as_one_statement(parts, len(guarded), answered is not None), tuple(given))
        return row[-1] or ()

    async def sql(self, text: str, parameters: Values = ()) -> Rows:
        if self._driver:
            return await (self._driver.fetch_unnamed if self.is_pooled else self._driver.fetch)(text, *parameters)
        self._start_sqlite_clock()
        result = await self._connection.exec_driver_sql(text, parameters)
        return result.all() if result.returns_rows else ()

    async def run_sync(self, work: Callable[[sqlalchemy.Connection], T]) -> T:
        self._start_sqlite_clock()
        return await self._connection.run_sync(work)

    def _start_sqlite_clock(self) -> None:
        self._stops_at = time.monotonic() + self._timeout_s


@lru_cache(maxsize=256)
def _as_one_statement(writes: tuple[tuple[str, int], ...], guarded: int, has_answer: bool) -> str:
    """Joins writes, each given as its SQL and its number of parameters, and renumbers the parameters.

    PostgreSQL runs a write when the main query first reads it, and those that it never reads afterwards.
    """
    parts: list[str] = []
    taken = 0
    for sql, count in writes:
        pieces = re.split(r"(?<=\$)(\d+)", sql)
        pieces[1::2] = [str(int(number) + taken) for number in pieces[1::2]]
        parts.append(f"write_{len(parts)} AS ({''.join(pieces)})")
        taken += count
    checks = [f"hookline_expect_rows((SELECT count(*) FROM write_{n}), ${taken + n + 1})" for n in range(guarded)]
    answer = f"ARRAY(SELECT ROW(write_{guarded}.*) FROM write_{guarded})" if has_answer else "NULL"
    return f"WITH {', '.join(parts)} SELECT {', '.join([*checks, answer])}"


def engine_for(place: str | Primary) -> AsyncEngine:
    """An engine on which each statement commits by itself, unless a BEGIN went before it. A text is SQLite's URL."""
    options: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "poolclass": NullPool}
    if isinstance(place, Primary):
        return create_async_engine("postgresql+asyncpg://", async_creator=place.connect, **options)
    address = make_url(place).set(drivername="sqlite+aiosqlite")
    engine = create_async_engine(address, connect_args={"timeout": 5}, **options)
    event.listen(engine.sync_engine, "connect", _make_durable)
    return engine


def _make_durable(connection: Any, _: object) -> None:
    cursor = connection.cursor()
    cursor.execute("PRAGMA journal_mode = WAL")
    cursor.execute("PRAGMA synchronous = FULL")
    cursor.close()
