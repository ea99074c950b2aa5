"""What became of an order: first what the index has, and then what reading the events finds."""

from typing import NamedTuple

from starlette.responses import Response

from hookline.model.values import JsonObject
from hookline_gateway.console.client import Client
from hookline_gateway.console.visits import Area, Visit

area = Area()

MOST_SHOWN = 20  # from the index, and by reading before it asks whether to go on
MOST_BATCHES_OF_EVENT = 5


class Affected(NamedTuple):
    ids: list[str]  # of the first few batches
    total: int


class Story(NamedTuple):
    event: JsonObject
    batches: dict[str, JsonObject | None]  # by job; None for one that is no longer kept
    effects: dict[str, Affected]  # by the words that lead up to them


@area.get("/find")
async def find(visit: Visit) -> Response:
    if not (sought := visit.query("q")):
        return visit.page("finding/find", sought=sought)
    if visit.query("reading"):
        return await _read_on(visit, sought)
    found = await visit.api.get("/search", q=sought, limit=MOST_SHOWN)
    stories = [await _story(visit.api, event) for event in found["events"]]
    return visit.page("finding/find", sought=sought, found=found, stories=stories)


async def _read_on(visit: Visit, sought: str) -> Response:
    """One page of the events. It ends with an element that fetches the next."""
    page = await visit.api.get("/events", text=sought, whole=True, limit=MOST_SHOWN, cursor=visit.query("cursor"))
    before = visit.number("count", 0)
    count = before + len(page["items"])
    return visit.page(
        "finding/reading",
        sought=sought,
        page=page,
        stories=[await _story(visit.api, event) for event in page["items"]],
        count=count,
        asks_first=count // MOST_SHOWN > before // MOST_SHOWN,
    )


async def _story(api: Client, event: JsonObject) -> Story:
    started = list(zip((match["job"] for match in event["jobs"] if match["matched"]), event["batches"], strict=True))
    whole = await api.find(f"/events/{event['id']}") or {}
    effects = {
        "A replay gave it to": Affected(replayed := whole.get("batches", [])[len(started) :], len(replayed)),
        "It woke": Affected(whole.get("woken", []), whole.get("woken_count", 0)),
        "It cancelled": Affected(whole.get("cancelled", []), whole.get("cancelled_count", 0)),
    }
    batches = {job: await api.find(f"/batches/{batch}") for job, batch in started[:MOST_BATCHES_OF_EVENT]}
    named = {words: each._replace(ids=each.ids[:MOST_BATCHES_OF_EVENT]) for words, each in effects.items() if each.ids}
    return Story(event, batches, named)
