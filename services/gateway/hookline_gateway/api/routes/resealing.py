"""Moves a tenant's secret site data to the current HOOKLINE_SECRET_KEY."""

import json

from fastapi import APIRouter, Response

from hookline.adapters.vault import SealError
from hookline.core.catalog import definitions
from hookline.core.catalog.definitions import Kind
from hookline.core.runtime import Runtime
from hookline.model.values import dump_json
from hookline_gateway.api.callers.access import Operator
from hookline_gateway.api.protocol.exchange import reply

router = APIRouter(tags=["tenants"])


@router.post("/tenants/{name}/reseal")
async def reseal(runtime: Operator, name: str) -> Response:
    """Encrypts the tenant's secret site data with the current key. `unreadable` has what no known key opens."""
    await runtime.tenants.get(name)
    resealed, unreadable = 0, []
    for key in sorted((await runtime.catalogs.get(name)).rows[Kind.SITE_DATA]):
        try:
            resealed += await _reseal(runtime, name, key)
        except SealError as error:
            unreadable.append({"key": key, "message": str(error)})
    return reply({"key_id": runtime.vault.key_id, "resealed": resealed, "unreadable": unreadable})


async def _reseal(runtime: Runtime, tenant: str, key: str) -> bool:
    """False if there was nothing to do. A save that comes in between wins, and is looked at in its turn."""
    vault = runtime.vault
    while True:
        catalog = await runtime.catalogs.get(tenant)
        sealed = json.loads(catalog.body(Kind.SITE_DATA, key) or "{}").get("sealed")
        if sealed is None or vault.is_current(sealed):
            return False
        body = dump_json({"sealed": vault.seal(tenant, vault.open(tenant, sealed))})
        row = catalog.row(Kind.SITE_DATA, key)._replace(revision=catalog.revision + 1, body=body)
        if await definitions.put(runtime.database, row):
            return True
