from starlette.responses import Response

from hookline_gateway.console.formatting import url
from hookline_gateway.console.new_keys import show_new_key
from hookline_gateway.console.visits import Area, Visit

area = Area()


@area.get("/keys")
async def list_keys(visit: Visit) -> Response:
    return visit.page("keys", keys=await visit.api.listing("/keys", cursor=visit.query("cursor")))


@area.post("/keys")
async def create_key(visit: Visit) -> Response:
    wanted = {"name": visit.field("name").strip(), "scope": visit.field("scope")}
    return await show_new_key(visit, "/keys", wanted, url("keys"))


@area.post("/keys/{key_id}/delete")
async def revoke_key(visit: Visit, key_id: str) -> Response:
    await visit.api.send("DELETE", f"/keys/{key_id}")
    return visit.done(url("keys"), "Revoked the key")
