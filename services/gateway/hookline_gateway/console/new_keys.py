"""Shows a new key, once."""

from starlette.responses import Response

from hookline.model.values import JsonObject
from hookline_gateway.console.visits import Visit


async def show_new_key(visit: Visit, path: str, wanted: JsonObject, onward: str) -> Response:
    """A repeat of the form makes no second key. Nor can it show the first, which is stored only as a hash."""
    receipt, api_key = visit.receipt("key"), None
    if not await receipt.read():
        api_key = (await visit.api.send("POST", path, wanted))["api_key"]
        await receipt.keep(True)
    return visit.page("new_key", api_key=api_key, onward=onward)
