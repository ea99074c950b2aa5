"""Debezium's change events, as Kafka Connect's JSON converter writes them, with or without `schema`."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from hookline.adapters.bus.interface import Delivery
from hookline.adapters.clock import Clock
from hookline.adapters.http.bodies import JSON, decode_text, parse_json
from hookline.features.senders.cloudevents import Sender, upstream_change
from hookline.features.senders.debezium_rows import Rows, decode_rows
from hookline.features.senders.sources import Source
from hookline.model.errors import Fault, InvalidError, MalformedError
from hookline.model.events import RECORD_PREFIX, Change, Event
from hookline.model.ids import derived_id
from hookline.model.limits import Limits
from hookline.model.traces import Trace
from hookline.model.values import Json, JsonObject, dump_json

_CHANGES: dict[str, Change] = {"c": "created", "r": "created", "u": "updated", "d": "deleted"}
_LOG_POSITIONS = ("lsn", "pos", "change_lsn", "scn")  # of PostgreSQL; MySQL and MariaDB; SQL Server and Db2; Oracle
_CONNECTOR_STATE = ("version", "sequence", "snapshot", "xmin")  # may differ when one change is sent again


def debezium_event(
    delivery: Delivery, headers: Mapping[str, bytes], source: Source, sender: Sender, clock: Clock, limits: Limits
) -> Event | None:
    """None for a tombstone."""
    schema, envelope = _schema_and_payload(delivery.value, limits)
    if envelope is None:
        return None
    if faults := list(_faults(envelope)):
        raise InvalidError(faults)
    op, kind = envelope["op"], _CHANGES[envelope["op"]]
    rows = Rows(_key(delivery.key, limits), envelope.get("before"), envelope.get("after"))
    # Made from the undecoded values, so that a change is the same event whether or not it is decoded.
    identity = dump_json([_position(envelope["source"], delivery), op, _record_id(rows.key), rows.before, rows.after])
    if source.decode:
        rows = decode_rows(envelope, schema, rows.key, headers, limits)
    table = envelope["source"]["table"]
    change = upstream_change(kind, table, _record_id(rows.key), rows.after, rows.before, imported=op == "r")
    trace = sender.trace or Trace(clock.new_trace_id())
    return Event(
        sender.tenant,
        "record",
        RECORD_PREFIX + kind,
        clock.now_ms(),
        trace.id,
        id=derived_id(sender.tenant, "debezium", source.topic, identity),
        source=source.topic,
        actor=sender.actor,
        change=replace(change, maybe_changed=rows.maybe_changed),
        parent_span=trace.parent_span,
        sampling=trace.sampling,
        attributes={"unknown": list(rows.unknown)} if source.decode else None,
    )


def _schema_and_payload(content: bytes | None, limits: Limits) -> tuple[Json, Json]:
    if not content:
        return None, None
    if content.startswith(b"\0"):
        raise MalformedError("the message is in a schema registry's format; use Kafka Connect's JsonConverter")
    written = parse_json(decode_text(content, JSON), limits)
    if isinstance(written, dict) and written.keys() == {"schema", "payload"}:
        return written["schema"], written["payload"]
    return None, written


def _faults(envelope: Json) -> Iterator[Fault]:
    if not isinstance(envelope, dict) or "op" not in envelope:
        yield Fault("", "not a Debezium change event: it must be an object with op, source, before and after")
        return
    if not isinstance(op := envelope["op"], str) or op not in _CHANGES:
        yield Fault("op", f"{op!r:.40} is no change to one record; those are {', '.join(_CHANGES)}")
        return
    source = envelope.get("source")
    if not isinstance(source, dict) or not isinstance(source.get("table"), str) or not source["table"]:
        yield Fault("source.table", "must be the table's name")
    if not isinstance(envelope.get("after"), dict | None if op == "d" else dict):
        yield Fault("after", "must be an object: the row after the change")
    if not isinstance(envelope.get("before"), dict | None):
        yield Fault("before", "must be an object: the row before the change")


def _key(content: bytes | None, limits: Limits) -> Json:
    try:
        return _schema_and_payload(content, limits)[1]
    except MalformedError as error:
        raise InvalidError([Fault("key", str(error))]) from None


def _record_id(key: Json) -> str:
    """The value of a key of one column; those of several, as a JSON array."""
    values = list(key.values()) if isinstance(key, dict) else [key]
    if all(value is None or value == "" for value in values):
        raise InvalidError([Fault("key", "is missing; give the table a primary key, or set message.key.columns")])
    if len(values) > 1:
        return dump_json(values)
    return values[0] if isinstance(values[0], str) else dump_json(values[0])


def _position(source: JsonObject, delivery: Delivery) -> Json:
    """A restarted connector sends changes again at new offsets, so their place in the database's log comes first."""
    if any(source.get(name) for name in _LOG_POSITIONS):
        return {name: value for name, value in source.items() if name not in _CONNECTOR_STATE}
    return [delivery.partition, delivery.offset, source]
