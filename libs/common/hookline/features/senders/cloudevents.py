"""CloudEvents 1.0, and the record events that travel in them."""

import base64
from collections.abc import Iterator
from typing import NamedTuple, cast, get_args

from hookline.adapters.clock import Clock
from hookline.adapters.http.bodies import MediaType, media_type, parse_body
from hookline.adapters.telemetry.traceparent import parse_traceparent
from hookline.model.errors import Fault, InvalidError, MalformedError
from hookline.model.events import OWN_PREFIX, RECORD_PREFIX, Change, Event, RecordChange
from hookline.model.ids import derived_id
from hookline.model.limits import Limits
from hookline.model.traces import Trace
from hookline.model.values import Json, JsonObject

LONGEST_ATTRIBUTE = 2_000

_DATA = ("data", "data_base64")
_RECORD_TYPES = [RECORD_PREFIX + change for change in get_args(Change)]


class Sender(NamedTuple):
    tenant: str
    actor: str | None
    trace: Trace | None  # of the request or message that carried the event


def to_event(cloud_event: Json, sender: Sender, clock: Clock, limits: Limits) -> Event:
    """From the JSON format. The same source and id always give the same event id."""
    if not isinstance(cloud_event, dict):
        raise InvalidError([Fault("", "a CloudEvent must be a JSON object")])
    if faults := list(_attribute_faults(cloud_event)):
        raise InvalidError(faults)
    event_type, data = cloud_event["type"], _data(cloud_event, limits)
    change = _record_change(event_type, data) if event_type in _RECORD_TYPES else None
    trace = parse_traceparent(cloud_event.get("traceparent")) or sender.trace or Trace(clock.new_trace_id())
    return Event(
        sender.tenant,
        "record" if change else "event",
        event_type,
        clock.now_ms(),
        trace.id,
        id=derived_id(sender.tenant, cloud_event["source"], cloud_event["id"]),
        data=None if change else data,
        source=cloud_event["source"],
        actor=sender.actor,
        change=change,
        parent_span=trace.parent_span,
        sampling=trace.sampling,
        attributes={name: value for name, value in cloud_event.items() if name not in _DATA and value is not None},
    )


def _attribute_faults(cloud_event: JsonObject) -> Iterator[Fault]:
    if cloud_event.get("specversion") != "1.0":
        yield Fault("specversion", 'must be "1.0"')
    for name in ("id", "source", "type"):
        if not isinstance(value := cloud_event.get(name), str) or not 0 < len(value) <= LONGEST_ATTRIBUTE:
            yield Fault(
                name, "is required" if value is None else f"must be text of 1 to {LONGEST_ATTRIBUTE:,} characters"
            )
        elif name == "type" and value.startswith(OWN_PREFIX) and value not in _RECORD_TYPES:
            yield Fault(
                name, f"{value!r} is reserved; of Hookline's types, only {', '.join(_RECORD_TYPES)} may be sent"
            )


def _data(cloud_event: JsonObject, limits: Limits) -> Json:
    if (encoded := cloud_event.get("data_base64")) is None:
        return cloud_event.get("data")
    if cloud_event.get("data") is not None:
        raise InvalidError([Fault("data_base64", "cannot stand beside data")])
    media = media_type(str(cloud_event.get("datacontenttype") or ""))
    try:
        return binary_data(base64.b64decode(encoded, validate=True), media, limits)
    except (ValueError, TypeError, MalformedError) as error:
        raise InvalidError([Fault("data_base64", str(error))]) from None


def binary_data(content: bytes, media: MediaType, limits: Limits) -> Json:
    """JSON and XML as data, text as text, and anything else in Base64."""
    if not content or media.is_json or media.is_xml or media.name.startswith("text/"):
        return parse_body(content, media, limits)
    return base64.b64encode(content).decode()


def _record_change(event_type: str, data: Json) -> RecordChange:
    kind = cast(Change, event_type.removeprefix(RECORD_PREFIX))
    if faults := list(_record_faults(kind, data)):
        raise InvalidError(faults)
    now, before = data.get("data"), data.get("previous")
    return upstream_change(kind, data["entity"], str(data["id"]), now, before, bool(data.get("import")))


def _record_faults(kind: Change, data: Json) -> Iterator[Fault]:
    if not isinstance(data, dict):
        yield Fault("data", "a record event's data must be an object with entity, id and data")
        return
    if not isinstance(data.get("entity"), str) or not data["entity"]:
        yield Fault("data.entity", "must be the entity's name")
    if type(data.get("id")) not in (str, int) or data["id"] == "":
        yield Fault("data.id", "must be the record's id, as text or a whole number")
    if not isinstance(data.get("data"), dict) and (kind in ("created", "updated") or data.get("data") is not None):
        yield Fault("data.data", "must be an object: the record's fields")
    if not isinstance(data.get("previous"), dict | None):
        yield Fault("data.previous", "must be an object: the record's fields before the change")
    if not isinstance(data.get("import"), bool | None):
        yield Fault("data.import", "must be true or false")


def upstream_change(
    kind: Change, entity: str, record_id: str, now: JsonObject | None, before: JsonObject | None, imported: bool
) -> RecordChange:
    """A change to a record that Hookline does not store, and so knows no version or times of."""

    def record(data: JsonObject, published: bool) -> JsonObject:
        unknown = {"version": None, "created_at": None, "updated_at": None}
        return {"id": record_id, "entity": entity, "data": data, "published": published, **unknown}

    previous = None if before is None else record(before, kind != "published")
    return RecordChange(
        (kind,), record((before or {}) if now is None else now, kind != "unpublished"), previous, imported
    )
