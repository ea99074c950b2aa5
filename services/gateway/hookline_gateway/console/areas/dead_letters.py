"""For the operator: messages that were set aside."""

import base64

from starlette.responses import Response

from hookline_gateway.console.formatting import url
from hookline_gateway.console.visits import Area, Visit

area = Area()


@area.get("/dead-letters")
async def list_letters(visit: Visit) -> Response:
    letters = await visit.api.listing("/dead-letters", **visit.queries("topic", "cursor"))
    return visit.page("operator/dead_letters", letters=letters)


@area.get("/dead-letters/{letter_id}")
async def show_letter(visit: Visit, letter_id: str) -> Response:
    letter = await visit.api.get(f"/dead-letters/{letter_id}")
    content = base64.b64decode(letter["value_base64"] or "").decode(errors="backslashreplace")
    return visit.page("operator/dead_letter", letter=letter, content=content)


@area.post("/dead-letters/{letter_id}/redrive")
async def redrive(visit: Visit, letter_id: str) -> Response:
    await visit.api.send("POST", f"/dead-letters/{letter_id}/redrive")
    return visit.done(url("dead-letters"), "Sent the message again")


@area.post("/dead-letters/{letter_id}/delete")
async def discard(visit: Visit, letter_id: str) -> Response:
    await visit.api.send("DELETE", f"/dead-letters/{letter_id}")
    return visit.done(url("dead-letters"), "Discarded the letter")
