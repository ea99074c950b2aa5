"""The cases of decoding that the real connector's test does not reach."""

import base64
import json
from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookline.adapters.bus.interface import Delivery
from hookline.adapters.clock import Clock
from hookline.features.senders.connect_values import decode_value
from hookline.features.senders.sources import Source
from hookline.features.senders.upstream import upstream_event
from hookline.model.errors import InvalidError
from hookline.model.limits import Limits
from hookline.model.values import dump_json

DATE = {"type": "int32", "name": "io.debezium.time.Date"}
TEXT, NUMBER = {"type": "string"}, {"type": "int32"}


def decimal(scale):
    return {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": str(scale)}}


def named(name):
    return {"type": "int64", "name": name}


def read(columns, before=None, after=None, connector="postgresql", decode=True, headers=()):
    fields = [schema | {"field": name} for name, schema in ({"id": NUMBER} | columns).items()]
    schema = {"type": "struct", "fields": [{"field": "after", "type": "struct", "fields": fields}]}
    before, after = (row and {"id": 7} | row for row in (before, after))
    source = {"connector": connector, "table": "person", "lsn": 5}
    payload = {"op": "u" if after else "d", "before": before, "after": after, "source": source}
    value = {"schema": schema, "payload": payload} if columns else payload
    delivery = Delivery(0, 0, json.dumps(value).encode(), b'{"id": 7}', list(headers))
    return upstream_event(delivery, Source("acme", "people", "debezium", 0, decode), Clock(), Limits())


@pytest.mark.parametrize(
    ("schema", "value", "decoded"),
    [
        (DATE, 3_663_382, '"+12000-01-01"'),
        (named("io.debezium.time.NanoTimestamp"), -1, '"1969-12-31T23:59:59.999999999"'),
        (named("io.debezium.time.MicroTime"), -90_000_000_000, '"-25:00:00"'),
        (named("io.debezium.time.MicroDuration"), -500_000, '"PT-0.5S"'),
        (named("org.apache.kafka.connect.data.Timestamp"), 86_400_001, '"1970-01-02T00:00:00.001"'),
        (named("com.example.Other"), 5, "5"),
        (decimal(-2), "DA==", "1200"),
        (decimal(8), "AQ==", "0.00000001"),
        (decimal(2), 1.5, "1.5"),
    ],
)
def test_a_value(schema, value, decoded):
    assert dump_json(decode_value(value, schema, Limits())) == decoded


@settings(derandomize=True, database=None, deadline=None)
@given(st.datetimes())
def test_any_timestamp_reads_back_as_itself(moment):
    ticks = (moment - datetime(1970, 1, 1)) // timedelta(microseconds=1)
    assert datetime.fromisoformat(decode_value(ticks, named("io.debezium.time.MicroTimestamp"), Limits())) == moment


def test_decoding_does_not_make_a_change_new():
    plain, decoded = (read({"born": DATE}, after={"born": 7441}, decode=decode) for decode in (False, True))
    assert (plain.id, plain.payload["born"], decoded.payload["born"]) == (decoded.id, 7441, "1990-05-17")


def test_a_deleted_rows_zeros_are_kept_only_if_it_is_known_to_be_whole():
    columns = {"name": TEXT, "age": NUMBER, "note": TEXT | {"optional": True}}
    row = {"name": "Ada", "age": 0, "note": None}
    assert read(columns, row).payload == {"id": 7, "name": "Ada"}
    assert read(columns, row | {"note": "x"}).payload["age"] == 0
    assert read(columns, row, connector="mysql").payload == {"id": 7} | row
    assert read(columns, row, headers=[("replica.identity", b"full")]).payload == {"id": 7} | row


def test_an_untouched_long_value_is_taken_from_the_old_row():
    event = read({"bio": TEXT}, {"bio": "long"}, {"bio": "__debezium_unavailable_value"})
    assert (event.payload["bio"], event.change.changed_fields()) == ("long", [])


@pytest.mark.parametrize(
    ("columns", "value", "reason"),
    [
        ({}, 1, "schemas.enable"),
        ({"b": TEXT}, 1, "does not describe the column 'a'"),
        ({"a": DATE}, "soon", "after.a: cannot be read as io.debezium.time.Date"),
        ({"a": TEXT | {"name": "io.debezium.data.Json"}}, "{", "after.a: .* not valid JSON"),
        ({"a": decimal(2)}, "?", "after.a: cannot be read"),
        ({"a": decimal(10**9)}, "AQ==", "a scale of over"),
        ({"a": decimal(0)}, base64.b64encode(b"1" * 2_000).decode(), "a number of over"),
    ],
    ids=range(7),
)
def test_what_cannot_be_decoded_says_why(columns, value, reason):
    with pytest.raises(InvalidError, match=reason):
        read(columns, after={"a": value})
