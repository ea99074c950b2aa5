from starlette.responses import Response

from hookline_gateway.console.formatting import url
from hookline_gateway.console.visits import Area, Visit

area = Area()


@area.get("/keys")
async def list_keys(visit: Visit) -> Response:
    return visit.page("keys", keys=await visit.api.listing("/keys", cursor=visit.query("cursor")))


@area.post("/keys")
async def create_key(visit: Visit) -> Response:
    created = await visit.api.send(
        "POST", "/keys", {"name": visit.field("name").strip(), "scope": visit.field("scope")}
    )
    return visit.page("new_key", api_key=created["api_key"], onward=url("keys"))


@area.post("/keys/{key_id}/delete")
async def revoke_key(visit: Visit, key_id: str) -> Response:
    await visit.api.send("DELETE", f"/keys/{key_id}")
    return visit.done(url("keys"), "Revoked the key")
