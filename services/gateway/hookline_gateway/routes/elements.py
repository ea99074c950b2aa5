import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from hookline.engine.evolve import fold
from hookline.engine.loops import Loop
from hookline.model.entries import ElementCreated, Status
from hookline.model.errors import NotFoundError, StateError
from hookline.model.ids import element_id, is_id
from hookline.runtime import Runtime
from hookline.store.listings import find_elements, find_loops
from hookline.streams.batches import load_batch, version_to_retry_on
from hookline.streams.elements import Reopened, reopen_loops
from hookline_gateway.access import Admin
from hookline_gateway.exchange import DEFAULT_LIMIT, Limit, Page, page, read_as, takes
from hookline_gateway.idempotency import Answer, Prepared, change_once
from hookline_gateway.routes.batches import Retry, Word
from hookline_gateway.views import ElementView, element_view

router = APIRouter(tags=["batches"])

LOOPS_AT_ONCE = 200


@router.get("/batches/{batch}/elements", response_model=Page[ElementView])
async def list_elements(
    caller: Admin,
    batch: str,
    action: Word = None,
    status: Status | None = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Annotated[str, Query(pattern=r"^([A-Za-z0-9_./~-]+/[0-9]{1,9})?$")] = "",
) -> Response:
    """By loop, then by index. A nested action has one loop for each element of the loop around it."""
    runtime = caller.runtime
    if not is_id(batch) or not await caller.gateway.statuses.get((caller.tenant, batch)):
        raise NotFoundError(f"there is no batch {batch!r:.200}")
    cursor_loop, _, cursor_index = f"{batch}/{cursor}".rpartition("/")
    found: list[ElementView] = []
    first_loop = cursor_loop
    while first_loop:
        loops = await find_loops(runtime.database, caller.tenant, batch, action, first_loop, LOOPS_AT_ONCE + 1)
        for loop in loops[:LOOPS_AT_ONCE]:
            first = int(cursor_index) + 1 if loop.id == cursor_loop else 0
            found += await _views(runtime, loop, await _indexes(runtime, loop, status, first, limit + 1 - len(found)))
            if len(found) > limit:
                return page(found, limit, dict, lambda view: view["id"])
        first_loop = loops[-1].id if len(loops) > LOOPS_AT_ONCE else ""
    return page(found, limit, dict, lambda view: view["id"])


@router.post("/batches/{batch}/elements/retry", status_code=202, openapi_extra=takes(Retry))
async def retry_elements(
    caller: Admin,
    batch: str,
    request: Request,
    action: Word = None,
    cursor: Annotated[str, Query(pattern=r"^[A-Za-z0-9_./~-]*$")] = "",
) -> Response:
    """Runs the failed elements of loops that the batch has gone on from. Repeat it with `next`, if that is set."""
    latest_version = (await read_as(Retry, request)).latest_version

    async def prepare() -> Prepared[Answer]:
        stream = await load_batch(caller.runtime, caller.tenant, batch)
        version = await version_to_retry_on(stream, latest_version) if latest_version else None
        reopened = await reopen_loops(stream, action, f"{batch}/{cursor}", caller.key_name, version)
        if not (reopened.loops or reopened.last or cursor):
            raise StateError(_why_none(reopened, action))
        body = {
            "batch": batch,
            "loops": len(reopened.loops),
            "failed": sum(loop.error for loop in reopened.loops),
            "skipped": [{"id": _within_batch(loop), "reason": reason} for loop, reason in reopened.refused.items()],
            "next": reopened.last and _within_batch(reopened.last),
        }
        return Prepared(Answer(202, body), [write for owner in reopened.owners for write in await owner.pending()])

    return (await change_once(caller, request, prepare, part=f"{action} {cursor}")).as_response()


def _within_batch(loop: str) -> str:
    return loop.partition("/")[2]


def _why_none(reopened: Reopened, action: str | None) -> str:
    for loop, reason in reopened.refused.items():
        return f"the elements of loop {_within_batch(loop)!r} cannot be retried: {reason}"
    return f"the batch has no loop {f'{action!r} ' if action else ''}with failed elements"


async def _indexes(runtime: Runtime, loop: Loop, status: Status | None, first: int, limit: int) -> list[int]:
    if status is None:
        return list(range(first, loop.total)[:limit])
    reached = await find_elements(runtime.database, loop, status, first, limit)
    unreached = range(max(first, loop.cursor), loop.total) if loop.status_of_unstarted(loop.cursor) is status else ()
    return [*reached, *unreached[: limit - len(reached)]]


async def _views(runtime: Runtime, loop: Loop, indexes: list[int]) -> list[ElementView]:
    logs = await asyncio.gather(*(runtime.log.read(loop.tenant, element_id(loop.id, index)) for index in indexes))
    unreached = [index for index, entries in zip(indexes, logs, strict=True) if not entries]
    items = await runtime.items.read(loop, range(unreached[0], unreached[-1] + 1)) if unreached else []
    views = []
    for index, entries in zip(indexes, logs, strict=True):
        stream = element_id(loop.id, index)
        if entries and isinstance(origin := entries[0], ElementCreated):
            views.append(element_view(stream, index, origin.item, fold(entries)))
        else:
            views.append(
                element_view(stream, index, items[index - unreached[0]].shown, loop.status_of_unstarted(index))
            )
    return views
