from starlette.responses import Response

from hookline.model.values import MASK
from hookline_gateway.console.client import ProblemError
from hookline_gateway.console.conditional_writes import delete_as_opened, save_as_opened
from hookline_gateway.console.formatting import url
from hookline_gateway.console.visits import Area, Visit

area = Area()


@area.get("/site-data")
async def list_site_data(visit: Visit) -> Response:
    return visit.page("site_data", found=await visit.api.listing("/site-data", cursor=visit.query("cursor")))


@area.post("/site-data")
async def save_site_data(visit: Visit) -> Response:
    key, secret = visit.field("key").strip(), bool(visit.field("secret"))
    value = visit.json_field("value") if visit.field("is_json") else visit.field("value")
    if secret and value in ("", MASK):
        raise ProblemError(422, "give the secret's value; the saved one is never shown")
    body = {"value": value, "secret": secret}
    await save_as_opened(visit, "value", f"/site-data/{key}", body, is_new=not visit.field("version"))
    return visit.done(url("site-data"), f"Saved {key}")


@area.post("/site-data/{key}/delete")
async def delete_site_data(visit: Visit, key: str) -> Response:
    await delete_as_opened(visit, "value", f"/site-data/{key}")
    return visit.done(url("site-data"), f"Deleted {key}")
