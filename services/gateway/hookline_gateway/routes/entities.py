import asyncio

from fastapi import APIRouter, Request, Response

from hookline.model.errors import StateError
from hookline.model.records import Entity
from hookline.records.schemas import accept_entity
from hookline.store.definitions import Kind
from hookline_gateway.access import Admin
from hookline_gateway.exchange import takes
from hookline_gateway.library import add_reading_routes, read_named, save_document

router = APIRouter(prefix="/entities", tags=["records"])
add_reading_routes(router, Kind.ENTITY)


@router.put("/{name}", openapi_extra=takes(Entity))
async def save_entity(caller: Admin, name: str, request: Request) -> Response:
    """A changed schema applies to later writes. A field can become `unique` only if no two records share it."""
    entity = await asyncio.to_thread(accept_entity, await read_named(request, name))
    old = (await caller.catalog()).entities.get(name)
    if old is None or old.unique == entity.unique:
        return await save_document(caller, Kind.ENTITY, name, entity)
    await caller.runtime.records.reindex(caller.tenant, old, entity)
    saved = await save_document(caller, Kind.ENTITY, name, entity)
    try:
        await caller.runtime.records.reindex(caller.tenant, old, entity)  # what was written meanwhile
    except StateError:
        await save_document(caller, Kind.ENTITY, name, old)
        raise
    return saved


@router.delete("/{name}", status_code=204)
async def delete_entity(caller: Admin, name: str) -> Response:
    """Only one that has no records."""
    (await caller.catalog()).entity(name)
    if await caller.runtime.records.any_of(caller.tenant, name):
        raise StateError(f"entity {name!r} still has records; delete them first")
    await caller.gateway.editor.delete(caller.tenant, Kind.ENTITY, name)
    return Response(status_code=204)
