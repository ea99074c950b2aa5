import uuid

from starlette.responses import Response

from hookline.model.values import JsonObject
from hookline_gateway.console.client import Client, ProblemError
from hookline_gateway.console.formatting import elapsed_ms, url
from hookline_gateway.console.visits import Area, Visit

area = Area()

MOST_AFFECTED = 20
FRESH_MS = 5_000


@area.get("/events")
async def list_events(visit: Visit) -> Response:
    is_hiding = not visit.queries("type", "text", "all")
    events = await visit.api.listing(
        "/events", **visit.queries("type", "text", "cursor"), hide_unused_failures=is_hiding
    )
    outlets = [] if visit.is_partial else await visit.api.every("/outlets")
    return visit.page("events/list", events=events, outlets=outlets, is_hiding=is_hiding)


@area.post("/events")
async def send_event(visit: Visit) -> Response:
    own_id = visit.api.idempotency_key or str(uuid.uuid4())  # an event with a known id is dispatched only once
    event = {"specversion": "1.0", "id": own_id, "source": "console", "type": visit.field("type").strip()}
    if not isinstance(attributes := visit.json_field("attributes"), dict | None):
        raise ProblemError(422, 'the attributes must be a JSON object, such as {"subject": "invoice-7"}')
    event |= (attributes or {}) | {"data": visit.json_field("data")}
    [event_id] = (await visit.api.send("POST", "/events", event))["event_ids"]
    return visit.done(url("events", event_id, sent=1), "Sent the event")


@area.get("/events/{event_id}")
async def show_event(visit: Visit, event_id: str) -> Response:
    """An event that was just sent is not found until it is dispatched, so the page waits for it."""
    event = await (visit.api.find if visit.query("sent") else visit.api.get)(f"/events/{event_id}")
    by_job, again = await _batches_of(visit.api, event) if event else ({}, [])
    affected = {effect: await _oldest(visit.api, event[effect]) for effect in ("woken", "cancelled") if event}
    # A batch that it wakes or cancels is listed only once that has heeded it.
    is_fresh = not event or (visit.query("sent") and elapsed_ms(event["accepted_at"], visit.now()) < FRESH_MS)
    return visit.page("events/event", event=event, batches=by_job, again=again, affected=affected, is_fresh=is_fresh)


async def _oldest(api: Client, batches: list[str]) -> list[JsonObject]:
    return [batch for named in batches[:MOST_AFFECTED] if (batch := await api.find(f"/batches/{named}"))]


async def _batches_of(api: Client, event: JsonObject) -> tuple[dict[str, JsonObject | None], list[JsonObject]]:
    """The batch that its dispatch gave each job, and then those of replays and reruns, newest first."""
    found = {batch["id"]: batch for batch in await api.every("/batches", event_id=event["id"])}
    for named in event["batches"]:  # the list has a group only under its first event
        if named not in found and (batch := await api.find(f"/batches/{named}")):
            found[named] = batch
    matched = [match["job"] for match in event["jobs"] if match["matched"]]
    firsts = {job: found.pop(named, None) for job, named in zip(matched, event["batches"], strict=False)}
    by_job = {job: batch and await _with_reason(api, batch) for job, batch in firsts.items()}
    return by_job, [found[each] for each in sorted(found, reverse=True)]


async def _with_reason(api: Client, listed: JsonObject) -> JsonObject | None:
    """A list has a batch's error, but not why it waits or was skipped. None if it has just been deleted."""
    return listed if listed["status"] in ("success", "error") else await api.find(f"/batches/{listed['id']}")
