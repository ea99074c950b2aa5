import uuid

from starlette.responses import Response

from hookline.model.values import JsonObject
from hookline_gateway.console.client import Client, ProblemError
from hookline_gateway.console.formatting import url
from hookline_gateway.console.visits import Area, Visit

area = Area()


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
    batches = await visit.api.every("/batches", event_id=event_id) if event else []
    by_job = {batch["job"]: await _with_reason(visit.api, batch) for batch in batches}
    return visit.page("events/event", event=event, batches=by_job)


async def _with_reason(api: Client, listed: JsonObject) -> JsonObject | None:
    """A list has a batch's error, but not why it waits or was skipped. None if it has just been deleted."""
    return listed if listed["status"] in ("success", "error") else await api.find(f"/batches/{listed['id']}")
