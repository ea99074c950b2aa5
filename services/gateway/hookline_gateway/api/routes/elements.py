import asyncio
from typing import Annotated

from fastapi import Query

from hookline.adapters.database.database import Database
from hookline.core.loops.items import Items
from hookline.core.streams.log import Log
from hookline.engine.evolve import fold
from hookline.engine.loops import Loop
from hookline.model.entries import ElementCreated, Status
from hookline.model.errors import NotFoundError
from hookline.model.ids import element_id, is_id
from hookline.sharing.holding import held_apart
from hookline_gateway.api.batches.views import ElementView, element_view
from hookline_gateway.api.callers.access import Admin, Caller
from hookline_gateway.api.protocol.exchange import (
    DEFAULT_LIMIT,
    Limit,
    Page,
    Reply,
    Router,
    page,
)
from hookline_gateway.api.routes.batches import Word
from hookline_gateway.queries.elements import find_elements, find_loops

router = Router(tags=["batches"])

LOOPS_AT_ONCE = 200


@router.get("/batches/{batch}/elements")
async def list_elements(
    caller: Admin,
    batch: str,
    action: Word = None,
    status: Status | None = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Annotated[str, Query(pattern=r"^([A-Za-z0-9_./~-]+/[0-9]{1,9})?$")] = "",
) -> Reply[Page[ElementView]]:
    """By loop, then by index. A nested action has one loop for each element of the loop around it."""
    runtime = caller.runtime
    await check_batch_exists(caller, batch)
    cursor_loop, _, cursor_index = f"{batch}/{cursor}".rpartition("/")
    found: list[ElementView] = []
    first_loop = cursor_loop
    while first_loop:
        loops = await find_loops(runtime.database, caller.tenant, batch, action, first_loop, LOOPS_AT_ONCE + 1)
        for loop in loops[:LOOPS_AT_ONCE]:
            first = int(cursor_index) + 1 if loop.id == cursor_loop else 0
            found += await _views(
                runtime.log,
                runtime.items,
                loop,
                await _indexes(runtime.database, loop, status, first, limit + 1 - len(found)),
            )
            if len(found) > limit:
                return page(found, limit, lambda view: view, lambda view: view["id"])
        first_loop = loops[-1].id if len(loops) > LOOPS_AT_ONCE else ""
    return page(found, limit, lambda view: view, lambda view: view["id"])


async def check_batch_exists(caller: Caller, batch: str) -> None:
    if not is_id(batch) or not await caller.gateway.statuses.get((caller.tenant, batch)):
        raise NotFoundError(f"there is no batch {batch!r:.200}")


async def _indexes(database: Database, loop: Loop, status: Status | None, first: int, limit: int) -> list[int]:
    if status is None:
        return list(range(first, loop.total)[:limit])
    reached = await find_elements(database, loop, status, first, limit)
    unreached = range(max(first, loop.cursor), loop.total) if loop.status_of_unstarted(loop.cursor) is status else ()
    return [*reached, *unreached[: limit - len(reached)]]


async def _views(log: Log, items: Items, loop: Loop, indexes: list[int]) -> list[ElementView]:
    async def from_log(index: int) -> ElementView | None:
        entries = await log.read(loop.tenant, stream := element_id(loop.id, index))
        if entries and isinstance(origin := entries[0], ElementCreated):
            return element_view(stream, index, origin.item, fold(entries))
        return None

    logged = await asyncio.gather(*(held_apart(from_log(index)) for index in indexes))
    unreached = [index for index, view in zip(indexes, logged, strict=True) if view is None]
    fixed = await items.read(loop, range(unreached[0], unreached[-1] + 1)) if unreached else []

    def from_item(index: int) -> ElementView:
        item = fixed[index - unreached[0]].shown
        return element_view(element_id(loop.id, index), index, item, loop.status_of_unstarted(index))

    return [view or from_item(index) for index, view in zip(indexes, logged, strict=True)]
