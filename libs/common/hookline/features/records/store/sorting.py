"""Sorts any number of references to records, in bounded memory."""

from collections.abc import AsyncIterator
from typing import Self

import aiosqlite

from hookline.features.records.store.reading import RowRef

MOST_HELD = 4_000


class Sorter:
    """Keeps the first `most`. Many go to a nameless SQLite database, which moves to a temporary file once large."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._held: list[RowRef] = []
        self._spilled: aiosqlite.Connection | None = None
        self.added = 0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._spilled:
            await self._spilled.close()

    async def add(self, refs: list[RowRef]) -> None:
        self.added += len(refs)
        self._held = sorted(self._held + refs)[: self._most]
        if self._spilled or len(self._held) > MOST_HELD:
            if not self._spilled:
                self._spilled = await aiosqlite.connect("")
                await self._spilled.execute("CREATE TABLE refs (place, id, size)")
            await self._spilled.executemany("INSERT INTO refs VALUES (?, ?, ?)", self._held)
            self._held = []

    async def in_order(self, skipped: int) -> AsyncIterator[list[RowRef]]:
        """In pages, none of them empty."""
        if self._spilled:
            query = "SELECT * FROM refs ORDER BY place LIMIT ? OFFSET ?"
            rows = await self._spilled.execute(query, (self._most - skipped, skipped))
            while refs := [RowRef(*row) for row in await rows.fetchmany(MOST_HELD)]:
                yield refs
        elif refs := self._held[skipped:]:
            yield refs
