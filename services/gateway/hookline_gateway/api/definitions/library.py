"""The routes that are alike for every kind of definition that is a JSON document."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from hookline.core.catalog.definitions import DefinitionRow, Kind
from hookline.model.errors import Fault, InvalidError
from hookline.model.job import without_annotations
from hookline.model.times import format_time
from hookline.model.values import Json, JsonObject, load_json
from hookline_gateway.api.callers.access import Admin, Caller
from hookline_gateway.api.definitions.editor import Saved
from hookline_gateway.api.protocol.exchange import DEFAULT_LIMIT, Cursor, Limit, page, read_json, reply
from hookline_gateway.api.protocol.preconditions import etag


def document_view(row: DefinitionRow) -> JsonObject:
    stored: JsonObject = load_json(row.body or "{}")
    return stored | {"version": row.version, "saved_at": format_time(row.saved_at)}


async def read_named(request: Request, name: str) -> Json:
    """The body of a PUT, with the name that its URL gives."""
    if not isinstance(written := await read_json(request), dict):
        return written
    if written.get("name", name) != name:
        raise InvalidError([Fault("name", f"is {written['name']!r:.200}, but the URL names {name!r:.200}")])
    return {"name": name} | without_annotations(written)


def saved_reply(saved: Saved, view: JsonObject | None = None) -> Response:
    """The answer to the PUT of any definition. A document needs no `view`."""
    return reply(view or document_view(saved.row), 201 if saved.created else 200, etag(saved.row.version))


def as_stored(document: BaseModel) -> JsonObject:
    return document.model_dump(exclude={"kind"})


async def save_document(caller: Caller, kind: Kind, name: str, document: BaseModel) -> Response:
    return saved_reply(await caller.editor.save(caller.tenant, kind, name, as_stored(document)))


def add_reading_routes(router: APIRouter, kind: Kind) -> None:
    @router.get("", name=f"list_{kind}")
    async def list_all(caller: Admin, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = "") -> Response:
        return page(
            (await caller.catalog()).rows_after(kind, cursor, limit + 1), limit, document_view, lambda row: row.name
        )

    @router.get("/{name}", name=f"get_{kind}")
    async def get_one(caller: Admin, name: str) -> Response:
        row = (await caller.catalog()).row(kind, name)
        return reply(document_view(row), headers=etag(row.version))


def add_deleting_route(router: APIRouter, kind: Kind) -> None:
    @router.delete("/{name}", status_code=204, name=f"delete_{kind}")
    async def delete_one(caller: Admin, name: str) -> Response:
        await caller.editor.delete(caller.tenant, kind, name)
        return Response(status_code=204)
