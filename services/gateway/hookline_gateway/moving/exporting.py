"""Writes a suspended tenant's archive.

It takes no snapshot, which would hold PostgreSQL's vacuum back. The tenant is at rest instead. Only its timers still
move: from the outbox, over the bus, to `held_back`. They are read in that order, so none is missed.
"""

import asyncio
import base64
from collections.abc import AsyncIterator, Sequence
from typing import Any

import structlog
from sqlalchemy import Table, select

from hookline.adapters.blobs.store import prepended
from hookline.adapters.bus.interface import Upstream
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.catalog.definitions import TenantRow, read_tenants
from hookline.core.journal.tables import loose_blobs, outbox
from hookline.core.worker.tables import dead_letters, held_back
from hookline.features.moving import archive
from hookline.features.senders.tables import sources
from hookline.model.errors import HooklineError, NotFoundError, StateError
from hookline.model.times import format_time
from hookline.model.topics import Topic
from hookline.model.values import JsonObject, dump_json, load_json
from hookline.runtime import Runtime
from hookline.sharing.heavy import run_heavy
from hookline.sharing.serving import served_tenant
from hookline_gateway.moving.contents import MOVED, ROWS_AT_ONCE, moved_columns, pages_of, pages_of_outbox
from hookline_gateway.moving.quieting import Quieting

logger = structlog.get_logger()


class Export:
    def __init__(self, runtime: Runtime, tenant: str) -> None:
        self._runtime = runtime
        self._database = runtime.database
        self._tenant = tenant
        self._quieting = Quieting(runtime.database, runtime.bus, runtime.clock, tenant)
        self._counts = {"rows": 0, "blobs": 0}

    async def chunks(self) -> AsyncIterator[bytes]:
        """The status has been sent by now, so a failure becomes the last line."""
        served_tenant.set(self._tenant)
        packer = archive.Packer()
        try:
            async for line in self._lines():
                yield await asyncio.to_thread(packer.pack, await run_heavy(dump_json, line))
        except HooklineError as error:
            logger.warning("export.failed", tenant=self._tenant, reason=str(error))
            yield packer.pack(dump_json({"error": str(error)}))
        yield packer.finish()

    async def _lines(self) -> AsyncIterator[JsonObject]:
        yield {"archive": archive.NAME, "v": archive.VERSION, "exported_at": format_time(self._runtime.clock.now_ms())}
        async for reason in self._quieting.until_at_rest():
            await self._suspended_row()
            yield {"waiting": reason}
        before = await self._suspended_row()
        yield {"tenant": load_json(before.body), "revision": before.revision, "key_ids": self._runtime.vault.key_ids}
        for part in (self._offsets(), self._blobs(), self._rows(before.created_at)):
            async for line in part:
                yield line
        if await self._suspended_row() != before:
            raise StateError("the tenant was changed during the export; export it again")
        yield {"end": self._counts}

    async def _suspended_row(self) -> TenantRow:
        rows = await read_tenants(self._database, [self._tenant])
        if not (rows and load_json(rows[0].body).get("suspended")):
            raise StateError("the tenant was deleted, or its suspension was lifted, during the export")
        return rows[0]

    async def _offsets(self) -> AsyncIterator[JsonObject]:
        for topic, cluster in await self._database.run(select(sources.c.topic, sources.c.cluster), self._tenant):
            source = Upstream(topic, self._tenant, cluster)
            if offsets := await self._runtime.bus.offsets(source, await self._runtime.bookmarks.done_in(source)):
                yield {"source": topic, "cluster": cluster, "offsets": sorted(offsets.items())}

    async def _blobs(self) -> AsyncIterator[JsonObject]:
        files = self._runtime.files
        async for key, size in files.sizes_under(self._tenant):
            async for line in self._blob(key, files.read(key, size)):
                yield line
        for (body,) in await self._database.run(
            select(dead_letters.c.body).where(dead_letters.c.body.startswith("@")), self._tenant
        ):
            async for line in self._blob(body[1:], self._fetched(body)):
                yield line

    async def _fetched(self, reference: str) -> AsyncIterator[bytes]:
        yield await self._runtime.payloads.fetch(reference)

    async def _blob(self, key: str, chunks: AsyncIterator[bytes]) -> AsyncIterator[JsonObject]:
        try:
            first = await anext(chunks, b"")
        except NotFoundError:  # retention has just deleted it
            return
        self._counts["blobs"] += 1
        yield {"blob": key}
        async for chunk in prepended(first, chunks):
            yield {"bytes": base64.b64encode(chunk).decode()}

    async def _rows(self, created_at: int) -> AsyncIterator[JsonObject]:
        for table in MOVED.values():
            if table not in (outbox, held_back):
                async for rows in pages_of(self._database, table, self._tenant, created_at):
                    yield self._page(table, rows)
        async for rows in self._loose_blobs():
            yield self._page(loose_blobs, rows)
        async for rows in pages_of_outbox(self._database, self._tenant):
            yield self._page(outbox, rows)
        async for reason in self._quieting.until_read(Topic.BATCHES, Topic.ELEMENTS, Topic.MAIL):
            yield {"waiting": reason}
        async for rows in pages_of(self._database, held_back, self._tenant, created_at):
            yield self._page(held_back, rows)

    async def _loose_blobs(self) -> AsyncIterator[Sequence[Any]]:
        key, after = loose_blobs.c.key, f"{self._tenant}/"
        query = select(loose_blobs).where(key < f"{self._tenant}0").order_by(key).limit(ROWS_AT_ONCE)
        while rows := await self._database.search(query.where(key > after), ALL_TENANTS):
            yield rows
            after = rows[-1].key

    def _page(self, table: Table, rows: Sequence[Any]) -> JsonObject:
        self._counts["rows"] += len(rows)
        return {
            "table": table.name,
            "columns": [each.name for each in moved_columns(table)],
            "rows": list(map(list, rows)),
        }
