"""Reads the definitions that have changed since a revision. Tenants with little to read share their queries."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select

from hookline.adapters.database.bulk import Bulk, Given
from hookline.adapters.database.coalescer import Coalescer
from hookline.adapters.database.database import Database
from hookline.core.catalog.definitions import DefinitionRow
from hookline.core.catalog.tables import definitions

ROW_BYTES = 200  # besides its body
MOST_SHARED_BYTES = 32 << 10
TENANTS_AT_ONCE = 64  # all of whose rows are then parsed in one pass of the event loop
PAGE_BYTES = 1 << 20

Since = tuple[str, int]  # a tenant, and the revision that it is known up to


def _size(given: Given) -> ColumnElement[int]:
    length = func.octet_length if given.is_postgres else func.length  # PostgreSQL need not read the body for this
    return func.coalesce(length(definitions.c.body), 0) + ROW_BYTES


def _changed(given: Given, *columns: Any) -> Select[Any]:
    is_later = given.matches(definitions, "tenant") & (definitions.c.revision > given.c.revision)
    return select(*columns).select_from(definitions).join(given.rows, is_later)


_SINCE = [definitions.c.tenant, definitions.c.revision]
_ROWS = Bulk(_SINCE, lambda given: _changed(given, definitions))
_SIZES = Bulk(_SINCE, lambda given: _changed(given, definitions.c.revision, _size(given)).order_by(_SINCE[1]))
_TOTALS = Bulk(_SINCE, lambda given: _changed(given, _SINCE[0], func.sum(_size(given))).group_by(_SINCE[0]))


def size_of(row: DefinitionRow) -> int:
    return len(row.body or "") + ROW_BYTES


class Changes:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._places = asyncio.Semaphore(TENANTS_AT_ONCE)
        self._totals = Coalescer(self._fetch_totals)
        self._rows = Coalescer(self._fetch_rows)

    async def pages(self, tenant: str, revision: int) -> AsyncIterator[list[DefinitionRow]]:
        """One call at a time for a tenant.

        The last page has no upper bound, so a definition that is saved again meanwhile is not missed: it comes twice.
        """
        if (few := await self._if_few((tenant, revision))) is not None:
            yield few
            return
        while ends := await self._page_ends((tenant, revision)):
            for end in ends:
                query = select(definitions).where(definitions.c.revision > revision, definitions.c.revision <= end)
                yield [DefinitionRow(*row) for row in await self._database.run(query, tenant)]
                revision = end
        yield [DefinitionRow(*row) for row in await self._database.bulk(_ROWS, [(tenant, revision)])]

    async def _if_few(self, since: Since) -> list[DefinitionRow] | None:
        async with self._places:
            return await self._rows.get(since) if (await self._totals.get(since) or 0) <= MOST_SHARED_BYTES else None

    async def _page_ends(self, since: Since) -> list[int]:
        """The last revision of each full page."""
        ends, page_bytes = [], 0
        for revision, size in await self._database.bulk(_SIZES, [since]):
            if (page_bytes := page_bytes + size) >= PAGE_BYTES:
                ends.append(revision)
                page_bytes = 0
        return ends

    async def _fetch_totals(self, asked: list[Since]) -> dict[Since, int]:
        totals = dict(map(tuple, await self._database.bulk(_TOTALS, asked)))
        return {since: totals.get(since[0], 0) for since in asked}

    async def _fetch_rows(self, asked: list[Since]) -> dict[Since, list[DefinitionRow]]:
        rows = defaultdict(list)
        for row in await self._database.bulk(_ROWS, asked):
            rows[row[0]].append(DefinitionRow(*row))
        return {since: rows[since[0]] for since in asked}
