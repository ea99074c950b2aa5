"""The routes of entities, operations, agents and every other kind of the library."""

from typing import Any

from fastapi import APIRouter, Request, Response

from hookline.model.kinds import LIBRARY_KINDS, LibraryKind
from hookline_gateway.api.callers.access import Admin
from hookline_gateway.api.definitions.replies import document_view, list_reply, saved_reply
from hookline_gateway.api.protocol.exchange import DEFAULT_LIMIT, Cursor, Limit, read_json, reply, takes
from hookline_gateway.api.protocol.preconditions import etag


def _routes_of(kind: LibraryKind[Any]) -> APIRouter:
    routes = APIRouter(prefix=f"/{kind.collection}", tags=[kind.api_tag or kind.collection])

    @routes.get("", name=f"list_{kind.name}")
    async def list_all(caller: Admin, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = "") -> Response:
        return list_reply(await caller.catalog(), kind, document_view, limit, cursor)

    @routes.get("/{name}", name=f"get_{kind.name}")
    async def get_one(caller: Admin, name: str) -> Response:
        row = (await caller.catalog()).row(kind, name)
        return reply(document_view(row), headers=etag(row.version))

    @routes.put("/{name}", name=f"save_{kind.name}", description=kind.api_notes, openapi_extra=takes(kind.model))
    async def save_one(caller: Admin, name: str, request: Request) -> Response:
        saved = await caller.editor.save(caller.tenant, kind, name, await read_json(request))
        return await saved_reply(saved, document_view)

    @routes.delete("/{name}", status_code=204, name=f"delete_{kind.name}")
    async def delete_one(caller: Admin, name: str) -> Response:
        await caller.editor.delete(caller.tenant, kind, name)
        return Response(status_code=204)

    return routes


router = APIRouter()
for _kind in LIBRARY_KINDS:
    router.include_router(_routes_of(_kind))
