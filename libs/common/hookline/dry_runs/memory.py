"""A database and a file store in memory, for dry runs. The real statements and writes run on them."""

import asyncio
import contextlib
import sqlite3
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from functools import cache
from typing import Self, cast

from sqlalchemy import Engine, Executable, NullPool, create_engine

from hookline.adapters.blobs import FileStore
from hookline.adapters.database.bulk import Bulk, Values, Writing
from hookline.adapters.database.connections import Connection, Rows
from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS, Scope, parameters_for
from hookline.features.installed.tables import metadata
from hookline.model.errors import LimitError, NotFoundError
from hookline.model.limits import MIB

MOST_FILE_BYTES = 64 * MIB


@cache
def _engine() -> Engine:
    """Each connection is a database of its own. They share the compiled statements."""
    return create_engine(
        "sqlite://", poolclass=NullPool, isolation_level="AUTOCOMMIT", connect_args={"check_same_thread": False}
    )


@cache
def _empty_tables() -> bytes:
    with _engine().connect() as connection:
        metadata.create_all(connection)
        return cast(sqlite3.Connection, connection.connection.driver_connection).serialize()


class ScratchDatabase(Database):
    """SQLite in memory, run on the event loop: a statement takes less time than handing it to a thread."""

    is_postgres = False

    def __init__(self, image: bytes) -> None:
        self._plain = _engine().connect()
        self._sqlite = cast(sqlite3.Connection, self._plain.connection.driver_connection)
        self._sqlite.deserialize(image)
        self.catch_up: Callable[[], Awaitable[None]] | None = None  # makes writes that were put off, before a read

    @classmethod
    @contextlib.asynccontextmanager
    async def opened(cls) -> AsyncIterator[Self]:
        database = cls(await asyncio.to_thread(_empty_tables))
        try:
            yield database
        finally:
            await database.close()

    async def close(self) -> None:
        self._plain.close()

    async def run(self, statement: Executable, scope: Scope) -> Rows:
        await self._caught_up()
        result = self._plain.execute(statement, parameters_for(statement, scope))
        return result.all() if result.returns_rows else ()

    async def bulk(self, statement: Bulk, rows: Sequence[Values]) -> Rows:
        return await self.sql(*statement.bind(self._plain.dialect, rows)) if rows else ()

    async def write_together(self, writes: Sequence[Writing]) -> None:
        for statement, rows in writes:
            await self.bulk(statement, rows)

    async def sql(self, text: str, parameters: Values = ()) -> Rows:
        await self._caught_up()
        return self._sqlite.execute(text, parameters).fetchall()

    @contextlib.asynccontextmanager
    async def transaction(self, scope: Scope = ALL_TENANTS, **settings: str | int) -> AsyncIterator[Connection]:
        """Nothing in a transaction waits, so no two overlap, and this object can serve as the connection."""
        catch_up, self.catch_up = self.catch_up, None
        self._sqlite.execute("SAVEPOINT transition")
        try:
            yield cast(Connection, self)
        except BaseException:
            self._sqlite.execute("ROLLBACK TO transition")
            raise
        finally:
            self._sqlite.execute("RELEASE transition")
            self.catch_up = catch_up

    @contextlib.contextmanager
    def undone(self) -> Iterator[None]:
        """Whatever is committed inside the block is gone after it."""
        self._sqlite.execute("BEGIN")
        try:
            yield
        finally:
            self._sqlite.rollback()
            self.catch_up = None

    async def _caught_up(self) -> None:
        if self.catch_up:
            await self.catch_up()


class ScratchFiles(FileStore):
    """A blob that it does not have is read from the store `behind` it, which is never written."""

    def __init__(self, behind: FileStore | None = None) -> None:
        super().__init__(_Memory(behind))


class _Memory:
    def __init__(self, behind: FileStore | None) -> None:
        self._behind = behind
        self._blobs: dict[str, bytes] = {}
        self._size = 0

    async def put(self, key: str, content: bytes) -> None:
        self._make_room(len(content))
        self._blobs[key] = content

    async def write(self, key: str, chunks: AsyncIterable[bytes]) -> None:
        parts = []
        async for chunk in chunks:
            self._make_room(len(chunk))
            parts.append(chunk)
        self._blobs[key] = b"".join(parts)

    async def get(self, key: str) -> bytes:
        if key not in self._blobs:
            if self._behind is None:
                raise NotFoundError(f"the file store has no {key}")
            await self.put(key, await self._behind.get(key))
        return self._blobs[key]

    async def get_range(self, key: str, start: int, stop: int) -> bytes:
        return (await self.get(key))[start:stop]

    async def copy(self, source_key: str, target_key: str) -> None:
        self._blobs[target_key] = await self.get(source_key)

    async def delete(self, keys: Sequence[str]) -> None:
        for key in keys:
            self._blobs.pop(key, None)

    async def delete_folder(self, prefix: str) -> None:
        await self.delete([key for key in self._blobs if key.startswith(f"{prefix}/")])

    async def sizes_under(self, prefix: str) -> AsyncIterator[dict[str, int]]:
        yield {key: len(blob) for key, blob in self._blobs.items() if key.startswith(f"{prefix}/")}

    async def keys_before(self, prefix: str, last_part: str) -> AsyncIterator[list[str]]:
        yield [key for key in self._blobs if key.rpartition("/")[0] == prefix and key < f"{prefix}/{last_part}"]

    def _make_room(self, size: int) -> None:
        self._size += size
        if self._size > MOST_FILE_BYTES:
            raise LimitError(f"a dry run's files are past the limit of {MOST_FILE_BYTES // MIB} MiB")
