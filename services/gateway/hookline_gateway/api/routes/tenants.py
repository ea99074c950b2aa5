from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field
from typing_extensions import TypedDict

from hookline.core.streams.conflicts import LookAgainError
from hookline.core.streams.updating import retry_conflicts
from hookline.core.tenants.tenants import StoredTenant, Tenants, new_api_key
from hookline.features.installed.tables import metadata
from hookline.model.definition import parse_definition
from hookline.model.errors import Fault, InvalidError
from hookline.model.tenant import Tenant, TenantName
from hookline.model.times import format_time
from hookline_gateway.api.callers.access import Operator
from hookline_gateway.api.protocol.exchange import (
    DEFAULT_LIMIT,
    Cursor,
    Limit,
    Page,
    Reply,
    Router,
    page,
    read_as,
    read_json,
    reply,
    takes,
)
from hookline_gateway.api.protocol.preconditions import Precondition, etag
from hookline_gateway.api.routes.keys import IssuedKey, KeyView, NewKey, issue_key, page_of_keys
from hookline_gateway.gateway import gateway_of

router = Router(prefix="/tenants", tags=["tenants"])

Prefix = Annotated[str, Query(max_length=100, pattern=r"^[^\x00]*$", description="Of the names")]


class TenantChange(Tenant):
    name: TenantName = Field(default="", description="If given, it must be the name in the URL")


class TenantLimitsView(TypedDict):
    max_running: int
    events_per_second: int
    from_domains: list[str] | None


class TenantView(TypedDict):
    name: str
    contact: str | None
    limits: TenantLimitsView
    created_at: str


class CreatedTenant(TenantView):
    api_key: str


def _view(stored: StoredTenant) -> TenantView:
    tenant, limits = stored.tenant, stored.tenant.limits
    return {
        "name": tenant.name,
        "contact": tenant.contact,
        "limits": {
            "max_running": limits.max_running,
            "events_per_second": limits.events_per_second,
            "from_domains": limits.from_domains,
        },
        "created_at": format_time(stored.created_at),
    }


@router.post("", status_code=201, openapi_extra=takes(Tenant))
async def create_tenant(runtime: Operator, request: Request) -> Reply[CreatedTenant]:
    """The answer has the tenant's first key, which is never shown again."""
    tenant, api_key = await read_as(Tenant, request), new_api_key()
    await runtime.tenants.create(tenant, api_key)
    return reply({**_view(await runtime.tenants.get(tenant.name)), "api_key": api_key}, 201)


@router.get("")
async def list_tenants(
    runtime: Operator, prefix: Prefix = "", limit: Limit = DEFAULT_LIMIT, cursor: Cursor = ""
) -> Reply[Page[TenantView]]:
    found = await runtime.tenants.after(cursor, limit + 1, prefix)
    return page(found, limit, _view, lambda stored: stored.tenant.name)


@router.get("/{name}")
async def get_tenant(runtime: Operator, name: str) -> Reply[TenantView]:
    return _tagged(await runtime.tenants.get(name))


@router.patch("/{name}", openapi_extra=takes(TenantChange))
async def change_tenant(runtime: Operator, name: str, request: Request) -> Reply[TenantView]:
    """Changes the settings given, and within `limits` the limits given."""
    await runtime.tenants.get(name)
    if not isinstance(change := await read_json(request), dict):
        raise InvalidError([Fault("", "must be a mapping")])
    if change.get("name", name) != name:
        raise InvalidError([Fault("name", "cannot be changed")])

    async def attempt() -> Reply[TenantView]:
        stored = await _as_expected(runtime.tenants, name, request)
        written = stored.tenant.model_dump(exclude_unset=True)
        changed = written | change
        if isinstance(change.get("limits"), dict):
            changed["limits"] = written.get("limits", {}) | change["limits"]
        if not await runtime.tenants.update(parse_definition(Tenant, changed), only_over=stored):
            raise LookAgainError
        return _tagged(await runtime.tenants.get(name))

    return await retry_conflicts(attempt)


@router.delete("/{name}", status_code=204)
async def delete_tenant(runtime: Operator, name: str, request: Request) -> Response:
    """With everything that it has stored."""
    await _as_expected(runtime.tenants, name, request)
    await runtime.tenants.delete(name, metadata)
    gateway_of(request).keyring.forget(name)
    await runtime.files.delete_folder(name)
    return Response(status_code=204)


@router.post("/{name}/keys", status_code=201, openapi_extra=takes(NewKey))
async def create_tenant_key(runtime: Operator, name: str, request: Request) -> Reply[IssuedKey]:
    await runtime.tenants.get(name)
    return await issue_key(runtime.tenants, name, request)


@router.get("/{name}/keys")
async def list_tenant_keys(
    runtime: Operator, name: str, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = ""
) -> Reply[Page[KeyView]]:
    await runtime.tenants.get(name)
    return await page_of_keys(runtime.tenants, name, limit, cursor)


@router.delete("/{name}/keys/{key_id}", status_code=204)
async def delete_tenant_key(runtime: Operator, name: str, key_id: str) -> Response:
    await runtime.tenants.get(name)
    await runtime.tenants.delete_key(await runtime.tenants.key(name, key_id))
    return Response(status_code=204)


def _tagged(stored: StoredTenant) -> Reply[TenantView]:
    return reply(_view(stored), headers=etag(stored.digest))


async def _as_expected(tenants: Tenants, name: str, request: Request) -> StoredTenant:
    stored = await tenants.get(name)
    Precondition.of(request.headers).check("tenant", stored.digest)
    return stored
