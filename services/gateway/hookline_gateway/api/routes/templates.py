import json
from functools import partial

from fastapi import APIRouter, Request, Response

from hookline.core.catalog.definitions import DefinitionRow, Kind
from hookline.features.review import check_template_path, template_warnings
from hookline.language.templates import run_in_turn
from hookline.model.times import format_time
from hookline.model.values import JsonObject
from hookline_gateway.api.callers.access import Admin
from hookline_gateway.api.definitions.library import saved_reply
from hookline_gateway.api.protocol.exchange import (
    DEFAULT_LIMIT,
    UNTRUSTED_CONTENT,
    Cursor,
    Limit,
    page,
    read_text,
    takes_content,
)
from hookline_gateway.api.protocol.preconditions import etag

router = APIRouter(prefix="/templates", tags=["template files"])


def _view(row: DefinitionRow) -> JsonObject:
    return {"path": row.name, "version": row.version, "saved_at": format_time(row.saved_at)}


@router.put("/{path:path}", openapi_extra=takes_content({"text/plain": {"type": "string"}}))
async def save_template(caller: Admin, path: str, request: Request) -> Response:
    check_template_path(path)
    source = await read_text(request)
    saved = await caller.editor.save(caller.tenant, Kind.TEMPLATE, path, source)
    catalog = saved.catalog
    warnings = await run_in_turn(catalog.name, partial(template_warnings, path, source, catalog.neighbours))
    return saved_reply(saved, _view(saved.row) | {"warnings": [warning._asdict() for warning in warnings]})


@router.get("")
async def list_templates(caller: Admin, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = "") -> Response:
    found = (await caller.catalog()).rows_after(Kind.TEMPLATE, cursor, limit + 1)
    return page(found, limit, _view, lambda row: row.name)


@router.get("/{path:path}")
async def get_template(caller: Admin, path: str) -> Response:
    row = (await caller.catalog()).row(Kind.TEMPLATE, path)
    source = json.loads(row.body or '""').encode(errors="backslashreplace")
    return Response(source, headers=UNTRUSTED_CONTENT | etag(row.version), media_type="text/plain")


@router.delete("/{path:path}", status_code=204)
async def delete_template(caller: Admin, path: str) -> Response:
    await caller.editor.delete(caller.tenant, Kind.TEMPLATE, path)
    return Response(status_code=204)
