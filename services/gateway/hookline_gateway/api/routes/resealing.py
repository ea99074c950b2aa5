"""Moves a tenant's secret site data to the current HOOKLINE_SECRET_KEY."""

from fastapi import APIRouter, Response

from hookline.adapters.vault import SealError
from hookline.model.kinds import SITE_DATA
from hookline_gateway.api.callers.access import Operator
from hookline_gateway.api.definitions.editor import Editor
from hookline_gateway.api.protocol.exchange import reply

router = APIRouter(tags=["tenants"])


@router.post("/tenants/{name}/reseal")
async def reseal(runtime: Operator, name: str) -> Response:
    """Encrypts the tenant's secret site data with the current key. `unreadable` has what no known key opens."""
    await runtime.tenants.get(name)
    resealed, unreadable = 0, []
    for key in sorted((await runtime.catalogs.get(name)).rows[SITE_DATA]):
        try:
            resealed += await Editor(runtime).reseal(name, key)
        except SealError as error:
            unreadable.append({"key": key, "message": str(error)})
    return reply({"key_id": runtime.vault.key_id, "resealed": resealed, "unreadable": unreadable})
