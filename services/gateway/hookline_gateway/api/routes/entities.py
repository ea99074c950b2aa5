import asyncio
import contextlib

from fastapi import APIRouter, Request, Response

from hookline.core.catalog.definitions import Kind
from hookline.features.records.schemas import accept_entity
from hookline.model.errors import StateError
from hookline.model.records import Entity
from hookline_gateway.api.callers.access import Admin
from hookline_gateway.api.definitions.library import (
    add_reading_routes,
    as_stored,
    read_named,
    save_document,
    saved_reply,
)
from hookline_gateway.api.protocol.exchange import takes
from hookline_gateway.api.protocol.preconditions import VersionError

router = APIRouter(prefix="/entities", tags=["records"])
add_reading_routes(router, Kind.ENTITY)


@router.put("/{name}", openapi_extra=takes(Entity))
async def save_entity(caller: Admin, name: str, request: Request) -> Response:
    """A changed schema applies to later writes. A field can become `unique` only if no two records share it."""
    entity = await asyncio.to_thread(accept_entity, await read_named(request, name))
    catalog = await caller.catalog()
    if (old := catalog.entities.get(name)) is None or old.unique == entity.unique:
        return await save_document(caller, Kind.ENTITY, name, entity)
    caller.editor.check(catalog, Kind.ENTITY, name)
    await caller.runtime.records.reindex(caller.tenant, old, entity)
    saved = await caller.editor.save(caller.tenant, Kind.ENTITY, name, as_stored(entity))
    try:
        await caller.runtime.records.reindex(caller.tenant, old, entity)  # what was written meanwhile
    except StateError:
        with contextlib.suppress(VersionError):  # someone else has saved since
            await caller.editor.expecting(saved.row).save(caller.tenant, Kind.ENTITY, name, as_stored(old))
        raise
    return saved_reply(saved)


@router.delete("/{name}", status_code=204)
async def delete_entity(caller: Admin, name: str) -> Response:
    """Only one that has no records."""
    (await caller.catalog()).entity(name)
    if await caller.runtime.records.any_of(caller.tenant, name):
        raise StateError(f"entity {name!r} still has records; delete them first")
    await caller.editor.delete(caller.tenant, Kind.ENTITY, name)
    return Response(status_code=204)
