import asyncio
import json

from fastapi import APIRouter, Request, Response

from hookline.model.errors import Fault, InvalidError, StateError
from hookline.model.job import without_annotations
from hookline.model.records import Entity
from hookline.model.times import format_time
from hookline.model.values import JsonObject
from hookline.records.schemas import accept_entity
from hookline.store.definitions import DefinitionRow, Kind
from hookline_gateway.access import Admin
from hookline_gateway.exchange import DEFAULT_LIMIT, Cursor, Limit, page, read_json, reply, takes

router = APIRouter(prefix="/entities", tags=["records"])


def _view(row: DefinitionRow) -> JsonObject:
    stored: JsonObject = json.loads(row.body or "{}")
    return stored | {"version": row.version, "saved_at": format_time(row.saved_at)}


@router.put("/{name}", openapi_extra=takes(Entity))
async def save_entity(caller: Admin, name: str, request: Request) -> Response:
    """A changed schema applies to later writes. A field can become `unique` only if no two records share it."""
    written, records = await read_json(request), caller.runtime.records
    if isinstance(written, dict):
        written = {"name": name} | without_annotations(written)
    entity = await asyncio.to_thread(accept_entity, written)
    if entity.name != name:
        raise InvalidError([Fault("name", f"is {entity.name!r}, but the URL names {name!r:.200}")])
    old = (await caller.catalog()).entities.get(name)
    is_reindexed = old is not None and old.unique != entity.unique
    if is_reindexed:
        await records.reindex(caller.tenant, old, entity)
    saved = await caller.gateway.editor.save(caller.tenant, Kind.ENTITY, name, entity.model_dump(exclude={"kind"}))
    if is_reindexed:  # for what was written meanwhile, under the old definition
        await records.reindex(caller.tenant, old, entity)
    return reply(_view(saved.row), 201 if saved.created else 200)


@router.get("")
async def list_entities(caller: Admin, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = "") -> Response:
    return page((await caller.catalog()).rows_after(Kind.ENTITY, cursor, limit + 1), limit, _view, lambda row: row.name)


@router.get("/{name}")
async def get_entity(caller: Admin, name: str) -> Response:
    return reply(_view((await caller.catalog()).row(Kind.ENTITY, name)))


@router.delete("/{name}", status_code=204)
async def delete_entity(caller: Admin, name: str) -> Response:
    """Only one that has no records."""
    (await caller.catalog()).entity(name)
    if await caller.runtime.records.any_of(caller.tenant, name):
        raise StateError(f"entity {name!r} still has records; delete them first")
    await caller.gateway.editor.delete(caller.tenant, Kind.ENTITY, name)
    return Response(status_code=204)
