import json

import pytest
from cloudevents.core.bindings.kafka import to_binary_event, to_structured_event
from cloudevents.core.v1.event import CloudEvent

from hookline.adapters.bus.interface import Delivery
from hookline.adapters.clock import Clock
from hookline.features.senders.sources import Source
from hookline.features.senders.upstream import upstream_event
from hookline.model.errors import HooklineError
from hookline.model.limits import Limits

TRACE = "4b" * 16
ATTRIBUTES = {"specversion": "1.0", "id": "7%20", "source": "/shop", "type": "order.paid"}
BINARY = {f"ce_{name}": value.encode() for name, value in ATTRIBUTES.items()}
ROW = {"id": 7, "name": "Ada"}


def read(source_format, value, key=None, headers=None, offset=0, tenant="acme"):
    value, key = (each if isinstance(each, bytes | None) else json.dumps(each).encode() for each in (value, key))
    delivery = Delivery(0, offset, value, key, list((headers or {}).items()))
    return upstream_event(delivery, Source(tenant, "shop.people", source_format, 0), Clock(), Limits())


def change(op, before=None, after=ROW, **source):
    return {"op": op, "before": before, "after": after, "source": {"table": "person"} | source, "ts_ms": 1}


def with_schema(payload):
    return {"schema": {"type": "struct"}, "payload": payload}


def test_both_modes_give_the_same_event():
    structured = {"Content-Type": b"Application/CloudEvents+JSON; charset=UTF-8"}
    events = [
        read("cloudevents", ATTRIBUTES | {"data": ROW}, headers=structured),
        read("cloudevents", ATTRIBUTES | {"data": ROW}, headers=structured | BINARY),
        read("cloudevents", ATTRIBUTES | {"data": ROW}),
        read("cloudevents", ROW, headers=BINARY | {"content-type": b"application/json", "other": b"\xff"}),
        read("cloudevents", ROW, headers=BINARY | {"content-type": None}),
    ]
    assert [(each.id, each.type, each.data) for each in events] == [(events[0].id, "order.paid", ROW)] * 5


@pytest.mark.parametrize("mode", [to_binary_event, to_structured_event])
def test_what_the_sdk_writes_keeps_its_attributes(mode):
    attributes = ATTRIBUTES | {"subject": "Köln", "region": "north", "datacontenttype": "application/json"}
    message = mode(CloudEvent(dict(attributes), ROW))
    event = read("cloudevents", message.value, headers=message.headers)
    assert event.data == ROW and event.attributes.items() >= attributes.items()


@pytest.mark.parametrize(
    ("media", "value", "data"),
    [(b"text/plain; charset=latin1", b"\xe9", "é"), (b"application/avro", b"\xff\0", "/wA="), (b"a/b", b"", None)],
)
def test_binary_data_follows_its_type(media, value, data):
    assert read("cloudevents", value, headers=BINARY | {"content-type": media}).data == data


@pytest.mark.parametrize(("source_format", "value"), [("cloudevents", ATTRIBUTES), ("debezium", change("c"))])
def test_the_trace_comes_from_the_headers(source_format, value):
    event = read(source_format, value, 7, {"traceparent": f"00-{TRACE}-{'a' * 16}-01".encode()})
    assert (event.trace_id, event.parent_span) == (TRACE, "a" * 16)
    assert len(read(source_format, value, 7, {"traceparent": b"\xff"}).trace_id) == 32


@pytest.mark.parametrize("wrap", [with_schema, lambda payload: payload])
@pytest.mark.parametrize(
    ("envelope", "kind", "previous", "imported"),
    [
        (change("c"), "created", None, False),
        (change("r"), "created", None, True),
        (change("u", {"id": 7}), "updated", {"id": 7}, False),
        (change("d", ROW, None), "deleted", ROW, False),
    ],
)
def test_a_debezium_change_is_a_record_event(wrap, envelope, kind, previous, imported):
    event = read("debezium", wrap(envelope), wrap({"id": 7}))
    found = event.change
    assert (event.type, found.entity, found.record["id"]) == (f"hookline.record.{kind}", "person", "7")
    assert (event.payload, found.previous and found.previous["data"], found.imported) == (ROW, previous, imported)


@pytest.mark.parametrize(("key", "record_id"), [({"id": "a"}, "a"), ({"a": 1, "b": "x"}, '[1,"x"]'), (0, "0")])
def test_the_key_is_the_id(key, record_id):
    assert read("debezium", change("c"), key).change.record["id"] == record_id


def test_a_change_is_known_by_its_place_in_the_log_or_else_by_its_offset():
    def id_of(envelope, **options):
        return read("debezium", envelope, {"id": 7}, **options).id

    first = id_of(change("u", lsn=5, sequence="a"))
    assert first == id_of(change("u", lsn=5, sequence="b") | {"ts_ms": 2}, offset=9)
    assert first not in (id_of(change("u", lsn=6)), id_of(change("u", lsn=5), tenant="other"))
    assert id_of(change("u")) == id_of(change("u")) != id_of(change("u"), offset=1)


@pytest.mark.parametrize(
    ("source_format", "value"),
    [("cloudevents", b""), ("debezium", b""), ("debezium", b"null"), ("debezium", with_schema(None))],
)
def test_a_tombstone_is_passed_over(source_format, value):
    assert read(source_format, value, {"id": 7}) is None


@pytest.mark.parametrize(
    ("source_format", "value", "key", "headers", "reason"),
    [
        ("cloudevents", b"{", None, {}, "not valid JSON"),
        ("cloudevents", {"id": "1"}, None, {}, "specversion"),
        ("cloudevents", b"x", None, {"content-type": b"application/cloudevents+avro"}, "cloudevents\\+avro"),
        ("cloudevents", b"1", None, BINARY | {"ce_id": b"\xff"}, "UTF-8"),
        ("cloudevents", ATTRIBUTES | {"type": "hookline.batch.failed"}, None, {}, "reserved"),
        ("debezium", b"\0\0\0\0\1", 7, {}, "JsonConverter"),
        ("debezium", ROW, 7, {}, "not a Debezium change event"),
        ("debezium", change("t"), None, {}, "op: 't'"),
        ("debezium", change([]), 7, {}, "op: "),
        ("debezium", change("c", table=None), 7, {}, "source.table"),
        ("debezium", change("u", after=None), 7, {}, "after"),
        ("debezium", change("c"), None, {}, "primary key"),
        ("debezium", change("c"), b"Struct{id=7}", {}, "key: not valid JSON"),
    ],
)
def test_an_unreadable_message_says_why(source_format, value, key, headers, reason):
    with pytest.raises(HooklineError, match=reason):
        read(source_format, value, key, headers)
