from starlette.responses import Response

from hookline.model.values import MASK, JsonObject
from hookline_gateway.console.client import ProblemError
from hookline_gateway.console.conditional_writes import delete_as_opened, save_as_opened
from hookline_gateway.console.formatting import as_json, url
from hookline_gateway.console.visits import Area, Visit

area = Area()


@area.get("/site-data")
async def list_site_data(visit: Visit) -> Response:
    return visit.page("site_data", found=await visit.api.listing("/site-data", cursor=visit.query("cursor")))


@area.post("/site-data")
async def save_site_data(visit: Visit) -> Response:
    key, text, is_secret = visit.field("key").strip(), visit.field("value"), bool(visit.field("secret"))
    path, is_new = f"/site-data/{key}", not visit.field("version")
    value = visit.json_field("value") if visit.field("is_json") else text
    if value in (None, "", MASK) or not text.strip():
        if is_secret or (not is_new and (await visit.api.find(path) or {}).get("secret")):
            raise ProblemError(422, "not saved: give the secret's value; the saved one is never shown")
        if value is None and not text.strip():
            raise ProblemError(422, "not saved: an empty value is not JSON; write null, or untick the box for JSON")
    if is_secret and value == text and text != text.rstrip():
        if not (ending := visit.field("ending")):
            what = "a line break" if text.endswith("\n") else "a space"
            question = f"The secret ends in {what}, which may have come with a paste. It would be sent with the secret."
            return visit.ask(question, "ending", {"Save without it": "drop", "Save with it": "keep"})
        value = text if ending == "keep" else text.rstrip()
    await save_as_opened(visit, "value", path, {"value": value, "secret": is_secret}, is_new=is_new, shown=_shown)
    return visit.done(url("site-data"), f"Saved {key}")


def _shown(item: JsonObject) -> str:
    if item["secret"]:
        return "(a secret)"
    return item["value"] if isinstance(item["value"], str) else as_json(item["value"])


@area.post("/site-data/{key}/delete")
async def delete_site_data(visit: Visit, key: str) -> Response:
    await delete_as_opened(visit, "value", f"/site-data/{key}")
    return visit.done(url("site-data"), f"Deleted {key}")
