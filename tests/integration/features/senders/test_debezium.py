"""Changes in a real PostgreSQL go through the real Debezium connector, and start jobs with the right values.

One connector is configured as the manual says. Another has Debezium's defaults, under which less is known.
"""

import asyncio
import json
import re
import uuid
from decimal import Decimal

import asyncpg
import pytest

from local_cluster.debezium import Debezium
from local_cluster.ports import HOST
from local_cluster.postgres import ROLE, Postgres, temporary_data_dir
from local_cluster.services import Services
from tests.support.actions import call
from tests.support.checkout import CHECKOUT
from tests.support.client import Operator, expect
from tests.support.recorder import Recorder
from tests.support.waiting import eventually

PATIENCE_S = 120
MANUAL = CHECKOUT / "docs/how-to/connect-postgresql.md"
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"

# The type, a value in SQL, and what a job must get.
VALUES = [
    ("smallint", "-7", -7),
    ("integer", "36", 36),
    ("bigint", "9223372036854775807", 2**63 - 1),
    ("real", "1.1", Decimal("1.1")),
    ("double precision", "0.1", Decimal("0.1")),
    ("double precision", "'NaN'", "NaN"),
    ("boolean", "true", True),
    ("numeric(12,2)", "-43.50", Decimal("-43.50")),
    ("numeric(20,0)", "12345678901234567890", 12345678901234567890),
    ("numeric", "1.123456789012345678", Decimal("1.123456789012345678")),
    ("money", "12.34", Decimal("12.34")),
    ("price", "1.5", Decimal("1.50")),
    ("text", "'Köln 😀'", "Köln 😀"),
    ("varchar(9)", "'007'", "007"),
    ("char(3)", "'a'", "a  "),
    ("citext", "'Ab'", "Ab"),
    ("bytea", r"'\x00ff'", "AP8="),
    ("date", "'1990-05-17'", "1990-05-17"),
    ("date", "'1500-01-01'", "1500-01-01"),
    ("date", "'0044-03-15 BC'", "-0043-03-15"),
    ("date", "'infinity'", "infinity"),
    ("date", "'-infinity'", "-infinity"),
    ("time", "'12:34:56.789012'", "12:34:56.789012"),
    ("time(3)", "'12:34:56.789'", "12:34:56.789"),
    ("time", "'24:00'", "24:00:00"),
    ("timetz", "'12:34:56+02'", "10:34:56Z"),
    ("timestamp", "'2024-02-29 12:34:56.789012'", "2024-02-29T12:34:56.789012"),
    ("timestamp(3)", "'1960-02-29 12:34:56.5'", "1960-02-29T12:34:56.5"),
    ("timestamp", "'infinity'", "infinity"),
    ("timestamp(3)", "'-infinity'", "-infinity"),
    ("timestamptz", "'2024-02-29 12:34:56.789012+02'", "2024-02-29T10:34:56.789012Z"),
    ("interval", "'3 days 04:05:06.5'", "P0Y0M3DT4H5M6.5S"),
    ("uuid", f"'{UUID}'", UUID),
    ("json", """'{"a": 1.10}'""", {"a": Decimal("1.10")}),
    ("jsonb", "'[1, null]'", [1, None]),
    ("hstore", "'a=>1, b=>NULL'", {"a": "1", "b": None}),
    ("xml", "'<a/>'", "<a/>"),
    ("mood", "'glad'", "glad"),
    ("inet", "'192.0.2.1'", "192.0.2.1"),
    ("cidr", "'192.0.2.0/24'", "192.0.2.0/24"),
    ("macaddr", "'08:00:2b:01:02:03'", "08:00:2b:01:02:03"),
    ("bit(1)", "B'1'", True),
    ("bit(10)", "B'1000000101'", 517),
    ("varbit", "B'101'", 5),
    ("tsvector", "'a b'", "'a' 'b'"),
    (
        "point",
        "'(1.5,2)'",
        {"x": Decimal("1.5"), "y": Decimal("2.0"), "wkb": "AQEAAAAAAAAAAAD4PwAAAAAAAABA", "srid": None},
    ),
    ("int4range", "'[1,5)'", "[1,5)"),
    ("daterange", "'[2024-01-01,2024-02-01)'", "[2024-01-01,2024-02-01)"),
    ("integer[]", "'{1,NULL}'", [1, None]),
    ("text[]", """'{a,"b c"}'""", ["a", "b c"]),
    ("date[]", "'{1990-05-17}'", ["1990-05-17"]),
    ("timestamp[]", "'{2024-02-29 12:34:56}'", ["2024-02-29T12:34:56"]),
    ("numeric(5,2)[]", "'{1.50}'", [Decimal("1.50")]),
    ("jsonb[]", """ARRAY['{"a": 1}'::jsonb]""", [{"a": 1}]),
]
COLUMNS = {f"{re.sub(r'[^a-z]', '', each[0])}_{index}": each for index, each in enumerate(VALUES)}
LITERALS = ", ".join(literal for _, literal, _ in VALUES)

WORDS = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n)"
LIST = "(SELECT array_agg({}) FROM generate_series(1, 1200) n)".format
LONG_VALUES = {
    "words text": WORDS,
    "document jsonb": f"to_jsonb({WORDS})",
    "picture bytea": f"{WORDS}::bytea",
    "pairs hstore": f"hstore('a', {WORDS})",
    "tags text[]": LIST("left(md5(n::text), 8)"),
    "counts integer[]": LIST("hashtext(n::text)"),
    "ids uuid[]": LIST("md5(n::text)::uuid"),
    "days date[]": LIST("date '2000-01-01' + hashtext(n::text) % 90000"),
    "scores float8[]": LIST("sin(n)"),
}
LONG_COLUMNS = [column.split()[0] for column in LONG_VALUES]

SCHEMA = f"""
    CREATE EXTENSION hstore;
    CREATE EXTENSION citext;
    CREATE TYPE mood AS ENUM ('glad');
    CREATE DOMAIN price AS numeric(6,2);
    CREATE TABLE typed (id int PRIMARY KEY, {", ".join(f"{name} {each[0]}" for name, each in COLUMNS.items())});
    CREATE TABLE required (
        id int PRIMARY KEY, {", ".join(f"{name} {each[0]} NOT NULL" for name, each in COLUMNS.items())});
    CREATE TABLE person (
        id int PRIMARY KEY, name text NOT NULL, age int NOT NULL, tier text DEFAULT 'basic', note text);
    CREATE TABLE whole_person (LIKE person INCLUDING ALL);
    CREATE TABLE article (id int PRIMARY KEY, views int, {", ".join(LONG_VALUES)});
    CREATE TABLE whole_article (LIKE article INCLUDING ALL);
    CREATE TABLE rate (day date, amount numeric(5,2), PRIMARY KEY (day, amount));
    ALTER TABLE typed REPLICA IDENTITY FULL;
    ALTER TABLE whole_person REPLICA IDENTITY FULL;
    ALTER TABLE whole_article REPLICA IDENTITY FULL;
    INSERT INTO typed VALUES (1, {LITERALS});
    INSERT INTO person VALUES (8, 'Bo', 50, NULL, NULL), (9, 'Cy', 60, 'basic', NULL);
"""
TABLES = re.findall(r"CREATE TABLE (\w+)", SCHEMA)
CHANGES = [
    f"INSERT INTO typed VALUES (2, {LITERALS})",
    "DELETE FROM typed WHERE id = 2",
    "INSERT INTO typed (id) VALUES (3)",
    f"INSERT INTO required VALUES (1, {LITERALS})",
    "DELETE FROM required",
    "UPDATE person SET age = 51 WHERE id = 8",
    "INSERT INTO rate VALUES ('1990-05-17', 1.5)",
    *(
        statement
        for table in ("person", "whole_person")
        for statement in (
            f"INSERT INTO {table} VALUES (1, 'Ada', 0, NULL, 'new')",
            f"UPDATE {table} SET tier = 'basic' WHERE id = 1",
            f"UPDATE {table} SET id = 2 WHERE id = 1",
        )
    ),
    *(
        statement
        for table in ("article", "whole_article")
        for statement in (
            f"INSERT INTO {table} VALUES (1, 0, {', '.join(LONG_VALUES.values())})",
            f"UPDATE {table} SET views = 1",
        )
    ),
]
TOLD = {
    "entity": "{{ event.getRecord().entity }}",
    "id": "{{ event.getRecordId() }}",
    "type": "{{ event.getType() }}",
    "imported": "{{ event.isImport() }}",
    "data": "{{ event.getData() }}",
    "changed": "{{ event.getChangedFields() }}",
    "unknown": "{{ event.getAttributes().unknown }}",
}


def connector_configurations(postgres, prefix):
    manual = json.loads(re.search(r'```json\n(\{\n  "name".*?)```', MANUAL.read_text(), re.DOTALL)[1])["config"]
    manual |= {"database.hostname": HOST, "database.port": str(postgres.port), "database.dbname": "postgres"}
    manual |= {"database.user": ROLE, "table.include.list": "public[.].*", "topic.prefix": f"{prefix}-manual"}
    needed = ("connector.", "plugin.", "database.", "topic.creation.")
    defaults = {name: value for name, value in manual.items() if name.startswith(needed)}
    return {"manual": manual, "defaults": defaults | {"topic.prefix": f"{prefix}-defaults"}}


async def execute(postgres, *statements):
    connection = await asyncpg.connect(postgres.url)
    try:
        return [await connection.execute(statement) for statement in statements]
    finally:
        await connection.close()


def make_changes(postgres, debezium):
    def both_are_streaming():
        debezium.check_alive()
        return asyncio.run(execute(postgres, "SELECT FROM pg_stat_replication WHERE state = 'streaming'")) == [
            "SELECT 2"
        ]

    eventually(both_are_streaming, PATIENCE_S)
    asyncio.run(execute(postgres, *CHANGES))


@pytest.fixture(scope="module")
def told(kafka_servers, new_postgres_database):
    """`told(connector, table, change, id)` is what the job that this change started has sent."""
    prefix, kinds = f"test-{uuid.uuid4().hex[:12]}", ("gateway", "dispatcher", "executor")
    settings = {
        "HOOKLINE_KAFKA_PREFIX": prefix,
        "HOOKLINE_KAFKA_PARTITIONS": "1",
        "HOOKLINE_EGRESS_ALLOW": f"{HOST}/32",
    }
    with (
        temporary_data_dir() as folder,
        Postgres(folder, {"wal_level": "logical", "shared_buffers": "32MB"}) as postgres,
        new_postgres_database() as url,
        Services(folder, database_url=url, kafka_servers=kafka_servers, kinds=kinds, settings=settings) as services,
        Operator(services.url, services.operator_key) as operator,
        Recorder() as remote,
    ):
        asyncio.run(execute(postgres, SCHEMA))
        connectors = connector_configurations(postgres, prefix)
        with Debezium(folder, kafka_servers, connectors) as debezium:
            make_changes(postgres, debezium)
            for name, configuration in connectors.items():
                tell = call("tell", remote.url("/"), method="POST", json=TOLD | {"connector": name})
                with operator.new_tenant() as tenant:
                    for table in TABLES:
                        tenant.save(table.replace("_", "-"), tell, trigger={"type": "record", "entity": table})
                        path = f"/tenants/{tenant.name}/sources/{configuration['topic.prefix']}.public.{table}"
                        expect(operator.put(path, json={"format": "debezium", "decode": True}), 201)

            def find(connector, table, change, record_id):
                wanted = {"connector": connector, "entity": table, "type": f"hookline.record.{change}", "id": record_id}

                def probe():
                    assert operator.items("/dead-letters") == []
                    bodies = (json.loads(request.body, parse_float=Decimal) for request in list(remote.requests))
                    return [body for body in bodies if body.items() >= wanted.items()]

                [body] = eventually(probe, PATIENCE_S)
                return body

            yield find


both_connectors = pytest.mark.parametrize("connector", ["manual", "defaults"])


def spelled(row):
    """So that 43.50 is not 43.5, and 1 is not true."""
    return {name: repr(value) for name, value in row.items()}


@both_connectors
@pytest.mark.parametrize(("change", "record_id"), [("created", 1), ("created", 2), ("deleted", 2)])
def test_every_type_has_its_value_in_a_snapshot_an_insert_and_a_delete(told, connector, change, record_id):
    expected = {"id": record_id} | {name: value for name, (_, _, value) in COLUMNS.items()}
    if connector == "defaults":
        expected |= {name: "PT273906.5S" for name in COLUMNS if name.startswith("interval")}
    body = told(connector, "typed", change, str(record_id))
    assert spelled(body["data"]) == spelled(expected)
    assert (body["imported"], body["unknown"]) == (record_id == 1, [])


@both_connectors
def test_null_is_null_in_every_type(told, connector):
    assert told(connector, "typed", "created", "3")["data"] == {"id": 3} | dict.fromkeys(COLUMNS)


@both_connectors
def test_a_delete_that_logged_only_its_key_has_no_other_value_of_any_type(told, connector):
    body = told(connector, "required", "deleted", "1")
    assert (body["data"], body["unknown"]) == ({"id": 1}, list(COLUMNS))


@both_connectors
def test_a_key_is_decoded(told, connector):
    assert told(connector, "rate", "created", '["1990-05-17",1.50]')["data"]["day"] == "1990-05-17"


@pytest.mark.parametrize(
    ("change", "record_id", "tier"),
    [("created", "8", None), ("created", "9", "basic"), ("created", "1", None), ("updated", "1", "basic")],
)
def test_null_is_told_from_the_default_or_else_left_out(told, change, record_id, tier):
    assert told("manual", "person", change, record_id)["data"]["tier"] == tier
    doubtful = told("defaults", "person", change, record_id)
    assert ("tier" in doubtful["data"], doubtful["unknown"]) == (False, ["tier"])


def test_the_changed_fields_are_exact_with_the_old_row_and_otherwise_all(told):
    assert told("manual", "whole_person", "updated", "1")["changed"] == ["tier"]
    assert "note" in told("manual", "person", "updated", "8")["changed"]  # to null, for all that is known
    assert set(told("defaults", "person", "updated", "1")["changed"]) == {"id", "name", "age", "tier", "note"}


def test_a_changed_key_is_a_delete_and_a_create(told):
    ada = {"name": "Ada", "age": 0, "tier": "basic", "note": "new"}
    assert told("manual", "person", "deleted", "1")["data"] == {"id": 1}
    assert told("manual", "whole_person", "deleted", "1")["data"] == {"id": 1} | ada
    assert told("manual", "person", "created", "2")["data"] == {"id": 2} | ada


@both_connectors
def test_long_values_that_an_update_left_alone_are_whole_or_left_out(told, connector):
    partial = told(connector, "article", "updated", "1")
    assert (partial["data"], partial["unknown"]) == ({"id": 1, "views": 1}, LONG_COLUMNS)
    assert "words" not in partial["changed"]
    whole, created = (told(connector, "whole_article", change, "1") for change in ("updated", "created"))
    assert (whole["data"], whole["changed"]) == (created["data"] | {"views": 1}, ["views"])
    assert (len(whole["data"]["words"]), len(whole["data"]["scores"])) == (9_600, 1_200)
