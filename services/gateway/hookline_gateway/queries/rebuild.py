"""Rebuilds the rows that list batches and elements from their logs. Safe while the cluster runs."""

import asyncio

from sqlalchemy import select
from typing_extensions import TypedDict

from hookline.adapters.database.bulk import Values
from hookline.adapters.database.database import Database
from hookline.core.labels.rows import ADD_BATCH_LABELS, LabelBatch
from hookline.core.streams.log import Log
from hookline.core.streams.projections import HEAD_TABLES, Head, project
from hookline.core.streams.tables import entries
from hookline.engine.evolve import fold
from hookline.model.entries import BatchCreated
from hookline.sharing.holding import held_apart


class Rebuilt(TypedDict):
    streams: int
    repaired: int  # rows that were missing or wrong
    next: str | None


async def rebuild_page(database: Database, log: Log, tenant: str, after: str, limit: int) -> Rebuilt:
    following = select(entries.c.stream).where(entries.c.stream > after).distinct()
    rows = await database.run(following.order_by(entries.c.stream).limit(limit), tenant)
    streams = [row.stream for row in rows]
    labels: list[Values] = []

    async def head_of(stream: str) -> Head | None:
        found = await log.read(tenant, stream)
        if found and isinstance(origin := found[0], BatchCreated):
            labels.extend(LabelBatch(tenant, stream, origin.labels).rows())
        return project(tenant, stream, fold(found)) if found else None

    heads = [head for head in await asyncio.gather(*(held_apart(head_of(stream)) for stream in streams)) if head]
    repaired = 0
    async with database.transaction() as connection:
        for kind, table in HEAD_TABLES.items():
            own = sorted(head for head in heads if type(head) is kind)
            await connection.bulk(table.rewind, [head[: table.key_width] for head in own])
            repaired += len(await connection.bulk(table.restore, own))
        await connection.bulk(ADD_BATCH_LABELS, sorted(labels))
    return Rebuilt(streams=len(heads), repaired=repaired, next=streams[-1] if len(streams) == limit else None)
