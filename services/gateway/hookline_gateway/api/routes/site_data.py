from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from hookline.adapters.vault import SealError
from hookline.core.catalog.definitions import DefinitionRow, Kind
from hookline.model.fields import Name
from hookline.model.tenant import SiteData
from hookline.model.times import format_time
from hookline.model.values import MASK, JsonObject, dump_json, load_json
from hookline_gateway.api.callers.access import Admin
from hookline_gateway.api.definitions.library import saved_reply
from hookline_gateway.api.protocol.exchange import DEFAULT_LIMIT, Cursor, Limit, page, read_as, reply, takes
from hookline_gateway.api.protocol.preconditions import etag

router = APIRouter(prefix="/site-data", tags=["site data"])


def _view(row: DefinitionRow) -> JsonObject:
    stored = load_json(row.body or "{}")
    secret = "sealed" in stored
    return {
        "key": row.name,
        "value": stored.get("value", MASK),
        "secret": secret,
        "version": row.version,
        "saved_at": format_time(row.saved_at),
    }


@router.put("/{key}", openapi_extra=takes(SiteData))
async def save_site_data(caller: Admin, key: Annotated[Name, Path()], request: Request) -> Response:
    """A secret is encrypted, and reads back as `***`."""
    saved = await caller.editor.save_site_data(caller.tenant, key, await read_as(SiteData, request))
    return saved_reply(saved, _view(saved.row))


@router.post("/{key}/compare", openapi_extra=takes(SiteData))
async def compare_site_data(caller: Admin, key: str, request: Request) -> Response:
    """Whether a PUT of this body would change nothing. It needs the scope of that PUT, which would tell as much."""
    data, catalog = await read_as(SiteData, request), await caller.catalog()
    catalog.row(Kind.SITE_DATA, key)
    try:
        return reply({"same": dump_json(catalog.site_value(key)) == dump_json([data.value, data.secret])})
    except SealError:
        return reply({"same": False})


@router.get("")
async def list_site_data(caller: Admin, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = "") -> Response:
    found = (await caller.catalog()).rows_after(Kind.SITE_DATA, cursor, limit + 1)
    return page(found, limit, _view, lambda row: row.name)


@router.get("/{key}")
async def get_site_data(caller: Admin, key: str) -> Response:
    row = (await caller.catalog()).row(Kind.SITE_DATA, key)
    return reply(_view(row), headers=etag(row.version))


@router.delete("/{key}", status_code=204)
async def delete_site_data(caller: Admin, key: str) -> Response:
    await caller.editor.delete(caller.tenant, Kind.SITE_DATA, key)
    return Response(status_code=204)
