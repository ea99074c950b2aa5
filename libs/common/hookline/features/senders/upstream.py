"""From a message of an upstream Kafka topic to an event."""

from hookline.adapters.bus.interface import Delivery
from hookline.adapters.clock import Clock
from hookline.adapters.http.bodies import decode_text, media_type, parse_json
from hookline.adapters.telemetry.traceparent import parse_traceparent
from hookline.features.senders.cloudevents import Sender, binary_data, to_event
from hookline.features.senders.debezium import debezium_event
from hookline.features.senders.sources import Source
from hookline.model.errors import MalformedError
from hookline.model.events import Event
from hookline.model.limits import Limits
from hookline.model.values import Json


def upstream_event(delivery: Delivery, source: Source, clock: Clock, limits: Limits) -> Event | None:
    """None for a tombstone. An unreadable message raises a HooklineError that says why."""
    if len(delivery.value) > limits.max_body_bytes:
        raise limits.exceeded("max_body_bytes", "the message")
    headers = {name.lower(): value for name, value in delivery.headers if value is not None}
    trace = parse_traceparent(headers.get("traceparent", b"").decode(errors="replace"))
    sender = Sender(source.tenant, source.topic, trace)
    if source.format == "debezium":
        return debezium_event(delivery, headers, source, sender, clock, limits)
    if not delivery.value and "ce_specversion" not in headers:
        return None
    return to_event(_cloud_event(delivery.value, headers, limits), sender, clock, limits)


def _cloud_event(value: bytes, headers: dict[str, bytes], limits: Limits) -> Json:
    """In the JSON format, from either mode of the Kafka protocol binding."""
    media = media_type(headers.get("content-type", b"application/json").decode(errors="replace"))
    if media.name.startswith("application/cloudevents") or "ce_specversion" not in headers:
        if not media.is_json:
            raise MalformedError(f"not a CloudEvent in JSON ({media.name!r:.80}), and no ce_specversion header")
        return parse_json(decode_text(value, media), limits)
    try:
        attributes = {name[3:]: text.decode() for name, text in headers.items() if name.startswith("ce_")}
    except UnicodeDecodeError:
        raise MalformedError("a ce_ header is not valid UTF-8") from None
    if "content-type" in headers:
        attributes["datacontenttype"] = headers["content-type"].decode(errors="replace")
    return attributes | {"data": binary_data(value, media, limits)}
