from typing import Annotated

from fastapi import Query, Request
from pydantic import BeforeValidator, Field

from hookline.features.records import store
from hookline.features.records.changes import RecordWrite
from hookline.language.criteria import CriteriaError, parse_criteria
from hookline.model.definition import Definition
from hookline.model.errors import Fault, InvalidError, NotFoundError
from hookline.model.records import Entity, Record, RecordView
from hookline.model.values import JsonObject
from hookline_gateway.api.callers.access import Caller, Publisher
from hookline_gateway.api.protocol.exchange import (
    DEFAULT_LIMIT,
    Limit,
    ListReply,
    Page,
    Reply,
    Router,
    read_as,
    reply,
    takes,
)
from hookline_gateway.api.protocol.preconditions import etag
from hookline_gateway.api.writes.record_writer import WriteReply, write_record

router = Router(prefix="/records", tags=["records"])


class NewRecord(Definition):
    id: Annotated[str | None, BeforeValidator(lambda given: str(given) if type(given) is int else given)] = None
    data: JsonObject = {}
    published: bool = True


class RecordPatch(Definition):
    data: JsonObject = {}
    remove: list[str] = Field(default=[], description="Top-level fields to take out of the data")
    published: bool | None = None


@router.post("/{entity}", status_code=201, openapi_extra=takes(NewRecord))
async def create_record(caller: Publisher, entity: str, request: Request) -> WriteReply:
    new = await read_as(NewRecord, request)

    async def plan(found: Entity) -> RecordWrite:
        return await RecordWrite.create(found, new.id, new.data, new.published, caller.runtime.clock)

    return await write_record(caller, request, entity, plan)


@router.get("/{entity}")
async def list_records(
    caller: Publisher,
    entity: str,
    criteria: Annotated[str | None, Query(description="As JSON text")] = None,
    order: Annotated[list[str] | None, Query(description="`field` or `-field`; repeated, or with commas")] = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: str | None = None,
) -> Reply[Page[RecordView]]:
    """Oldest first by default, unpublished ones too."""
    found = (await caller.catalog()).entity(entity)
    fields = [field.strip() for given in order or () for field in given.split(",") if field.strip()]
    try:
        query = store.Query(parse_criteria(criteria) if criteria else None, fields, limit, cursor=cursor or None)
        page = await caller.runtime.records.find(caller.tenant, found, query)
    except CriteriaError as error:
        raise InvalidError([Fault("criteria", str(error))]) from None
    return ListReply([record.as_json() for record in page.records], page.next)


@router.get("/{entity}/{record_id:path}")
async def get_record(caller: Publisher, entity: str, record_id: str) -> Reply[RecordView]:
    record = await _stored(caller, (await caller.catalog()).entity(entity), record_id)
    return reply(record.as_json(), headers=etag(record.version))


@router.patch("/{entity}/{record_id:path}", openapi_extra=takes(RecordPatch))
async def change_record(caller: Publisher, entity: str, record_id: str, request: Request) -> WriteReply:
    """Each top-level field given replaces the old value whole."""
    patch = await read_as(RecordPatch, request)
    if both := next((name for name in patch.remove if name in patch.data), None):
        raise InvalidError([Fault("remove", f"names {both!r:.100}, which is in data too")])

    async def plan(found: Entity) -> RecordWrite:
        record = await _as_expected(caller, found, record_id)
        clock = caller.runtime.clock
        return await RecordWrite.update(found, record, patch.data, patch.published, clock, patch.remove)

    return await write_record(caller, request, entity, plan)


@router.delete("/{entity}/{record_id:path}", status_code=204)
async def delete_record(caller: Publisher, entity: str, record_id: str, request: Request) -> WriteReply:
    async def plan(found: Entity) -> RecordWrite:
        return RecordWrite.delete(found, await _as_expected(caller, found, record_id))

    return await write_record(caller, request, entity, plan)


async def _stored(caller: Caller, entity: Entity, record_id: str) -> Record:
    if (record := await caller.runtime.records.get(caller.tenant, entity.name, record_id)) is None:
        raise NotFoundError(f"there is no {entity.name} with the id {record_id!r:.200}")
    return record


async def _as_expected(caller: Caller, entity: Entity, record_id: str) -> Record:
    record = await _stored(caller, entity, record_id)
    caller.precondition.check("record", record.version)
    return record
