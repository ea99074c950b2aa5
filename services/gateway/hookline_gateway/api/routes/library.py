"""The routes of entities, operations, agents and every other kind of the library."""

import asyncio
from operator import attrgetter, itemgetter
from typing import Any

from fastapi import Request, Response

from hookline.core.catalog.definitions import DefinitionRow
from hookline.model.kinds import CONNECTION, ENTITY, LIBRARY_KINDS, Kind, LibraryKind
from hookline.model.values import JsonObject
from hookline_gateway.api.callers.access import Admin, Caller
from hookline_gateway.api.definitions.connection_states import (
    ConnectionStateView,
    WaitingCallView,
    connection_state,
    waiting_call,
)
from hookline_gateway.api.definitions.index_states import IndexStateView, with_index_states
from hookline_gateway.api.definitions.replies import document_view, saved_reply, shown_as, view_model
from hookline_gateway.api.protocol.exchange import (
    DEFAULT_LIMIT,
    OR_CREATED,
    Cursor,
    Limit,
    Page,
    Reply,
    Router,
    page,
    read_json,
    reply,
    takes,
)
from hookline_gateway.api.protocol.preconditions import etag

router = Router()

_ADDED_FIELDS: dict[Kind, dict[str, Any]] = {
    ENTITY: {"index_states": (list[IndexStateView], [])},
    CONNECTION: {"state": ConnectionStateView},
}


def _add_routes(kind: LibraryKind[Any]) -> None:
    every, one = f"/{kind.collection}", f"/{kind.collection}/{{name}}"
    view = view_model(kind.model, **_ADDED_FIELDS.get(kind, {}))
    tags: list[Any] = [kind.api_tag or kind.collection]

    async def shown(caller: Caller, row: DefinitionRow) -> JsonObject:
        runtime, document = caller.runtime, document_view(row)
        if kind is CONNECTION:
            return document | {
                "state": await connection_state(runtime.connections, row.tenant, row.name, runtime.clock.now_ms())
            }
        return await with_index_states(runtime.records, caller.tenant, kind, document)

    @router.get(every, name=f"list_{kind.collection}", tags=tags)
    @shown_as(view)
    async def list_all(caller: Admin, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = "") -> Reply[Page[JsonObject]]:
        rows = (await caller.catalog()).rows_after(kind, cursor, limit + 1)
        return page(await asyncio.gather(*(shown(caller, row) for row in rows)), limit, dict, itemgetter("name"))

    @router.get(one, name=f"get_{kind.name}", tags=tags)
    @shown_as(view)
    async def get_one(caller: Admin, name: str) -> Reply[JsonObject]:
        row = (await caller.catalog()).row(kind, name)
        return reply(await shown(caller, row), headers=etag(row.version))

    @router.put(
        one,
        name=f"save_{kind.name}",
        tags=tags,
        description=kind.api_notes,
        openapi_extra=takes(kind.model),
        responses=OR_CREATED,
    )
    @shown_as(view)
    async def save_one(caller: Admin, name: str, request: Request) -> Reply[JsonObject]:
        saved = await caller.editor.save(caller.tenant, kind, name, await read_json(request))
        document = await shown(caller, saved.row)
        return await saved_reply(saved, lambda _: document)

    @router.delete(one, name=f"delete_{kind.name}", tags=tags, status_code=204)
    async def delete_one(caller: Admin, name: str) -> Response:
        await caller.editor.delete(caller.tenant, kind, name)
        return Response(status_code=204)


@router.get("/connections/{name}/waiting", tags=["connections"])
async def list_waiting_calls(caller: Admin, name: str, limit: Limit = 20) -> Reply[Page[WaitingCallView]]:
    """The calls that have waited longest. There is one page."""
    (await caller.catalog()).row(CONNECTION, name)
    calls = await caller.runtime.connections.longest_waiting(caller.tenant, name, limit)
    return page(calls, limit, waiting_call, attrgetter("place"))


for _kind in LIBRARY_KINDS:
    _add_routes(_kind)
