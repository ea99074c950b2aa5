"""PostgreSQL's statistics can be stale or misleading. A look-up must read only what it is after all the same."""

import gc
import itertools
import re

import pytest
from sqlalchemy import select
from sqlalchemy.dialects.postgresql.asyncpg import dialect

from hookline.adapters.database import connections
from hookline.adapters.database.bulk import Bulk
from hookline.adapters.database.database import Database
from hookline.adapters.database.schema import migrate
from hookline.core.streams.listings import BatchFilter, select_batches
from hookline.core.streams.tables import WAITS_FOR_NO_EVENT, batches
from hookline.core.worker import parked_rows
from hookline.features.installed.tables import metadata

DISTINCT = {"stream", "id", "batch", "place", "key"}
BUSY_TABLES = (
    "batches",
    "connection_calls",
    "gate_members",
    "loops",
    "messages",
    "outbox",
    "parked",
    "processes",
    "runs",
    "event_keys",
    "subscriptions",
)
QUEUES = (
    *("gate_members", "gates", "loose_blobs", "outbox", "parked", "receipts", "troubles"),
    *("connection_calls", "event_key_locks", "event_keys", "outlet_events", "subscriptions"),
)


@pytest.fixture
async def database(fresh_postgres_url):
    await migrate(fresh_postgres_url)
    yield (database := Database(fresh_postgres_url))
    await database.close()


async def fill(connection, first, last, distinct, tables=BUSY_TABLES):
    def value(column):
        number = "n" if column.name in distinct else "1"
        return {str: f"md5({number}::text)", bool: "true", int: number}[column.type.python_type]

    for name in tables:
        columns = metadata.tables[name].c
        into, values = f"{name} ({', '.join(columns.keys())})", ", ".join(map(value, columns))
        await connection.sql(f"INSERT INTO {into} SELECT {values} FROM generate_series({first}, {last}) n")


async def prepare_all(connection):
    """Gives the command that runs each of the program's bulk statements."""
    await connection.sql("SET plan_cache_mode = force_generic_plan")
    commands = []
    parked_rows._drawing(frozenset({0, 1}), 8)  # it is made on demand
    gc.unfreeze()  # a service that ran in this process has hidden them from `get_objects`
    for number, statement in enumerate(each for each in gc.get_objects() if type(each) is Bulk):
        if statement._build.__module__.startswith("hookline."):
            sql, parameters = statement.bind(dialect(), [["0"] * len(statement._columns)])
            await connection._driver.execute(f"PREPARE s{number} AS {sql}")
            commands.append(f"EXECUTE s{number}({', '.join(['NULL'] * len(parameters))})")
    return commands


async def plan_nodes(connection, commands, options="FORMAT JSON"):
    nodes = [(await connection.sql(f"EXPLAIN ({options}) {each}"))[0][0][0]["Plan"] for each in commands]
    for node in nodes:
        nodes += node.get("Plans", [])
    return nodes


def is_narrow(index, keys):
    line = {"gate_members_in_line": "(gate = ", "connection_calls_in_line": "(connection = "}.get(index)
    return line in keys if line else index.endswith("_pkey") and keys


async def wide_scans(connection, commands):
    nodes = await plan_nodes(connection, commands)
    scans = [(node["Index Name"], node.get("Index Cond")) for node in nodes if "Index Name" in node]
    return {(name, keys) for name, keys in scans if name.startswith(BUSY_TABLES) and not is_narrow(name, keys or "")}


@pytest.mark.parametrize("analysed_rows", [0, 100])
async def test_when_one_tenant_fills_tables_that_were_small(database, analysed_rows, monkeypatch):
    async with database.transaction() as connection:
        await fill(connection, 1, analysed_rows, DISTINCT | {"tenant", "gate", "job", "due_at"})
    async with database._connection() as connection:
        await connection.sql("VACUUM ANALYZE")
        commands = await prepare_all(connection)
        assert await wide_scans(connection, commands)
        await fill(connection, 101, 5_000, DISTINCT)

    monkeypatch.setattr(connections, "KEEP_PLANS_S", 0)
    async with database._connection() as connection:
        assert await wide_scans(connection, commands) == set()


async def test_a_key_is_searched_whole_when_its_first_column_seems_to_be_enough(database):
    async with database._connection() as connection:
        await fill(connection, 1, 300, DISTINCT | {"tenant", "gate", "job", "due_at"})
        await connection.sql("VACUUM ANALYZE")
        await fill(connection, 301, 5_000, DISTINCT)
        nodes = await plan_nodes(connection, await prepare_all(connection))
    scans = [node for node in nodes if node.get("Index Name") in [f"{name}_pkey" for name in BUSY_TABLES]]
    assert len(scans) > len(BUSY_TABLES)
    left_to_filters = {
        (scan["Index Name"], column.name)
        for scan in scans
        for column in metadata.tables[scan["Index Name"].removesuffix("_pkey")].primary_key
        if re.search(rf"\({column.name} = (ANY \(ARRAY\[)?\(?given", scan.get("Filter", ""))
    }
    assert left_to_filters == set()


async def test_when_a_queue_fills_again_that_was_vacuumed_while_it_was_empty(database):
    """Its pages stay, so the planner takes it for empty however many rows they have now."""
    async with database._connection() as connection:
        await fill(connection, 1, 5_000, DISTINCT | {"key", "work"}, QUEUES)
        for name in QUEUES:
            await connection.sql(f"DELETE FROM {name}")
            await connection.sql(f"VACUUM (ANALYZE, TRUNCATE false) {name}")
        nodes = await plan_nodes(connection, await prepare_all(connection))
    scans = [node for node in nodes if node.get("Relation Name") in QUEUES and node["Node Type"].endswith("Scan")]
    assert len(scans) > len(QUEUES)
    assert [node.get("Index Name") for node in scans if not {"Index Cond", "Recheck Cond"} & node.keys()] == []


async def test_common_values_that_never_meet_are_not_searched_for(database):
    rows = """
        INSERT INTO batches (tenant, id, seq, job, status, trigger, job_version, depth, trace_id, created_at)
        SELECT 'acme', lpad(to_hex(n), 9, '0'), 1, kind[1], kind[2], kind[3], 1, 0, repeat('0', 200), 0
        FROM generate_series(1, 20000) n, string_to_array(
            CASE n % 20 WHEN 0 THEN 'hook success web' WHEN 1 THEN 'zap error event' ELSE 'order success event' END, ' '
        ) kind
    """
    filters = itertools.product((None, "order", "hook"), ("success", "error"), ("event", "web"))
    queries = [select_batches(BatchFilter(*each)).where(batches.c.tenant == "acme").limit(50) for each in filters]
    commands = [query.compile(dialect=dialect(), compile_kwargs={"literal_binds": True}) for query in queries]
    async with database._connection() as connection:
        await connection.sql(rows)
        await connection.sql("ANALYZE batches")
        nodes = await plan_nodes(connection, commands, "ANALYZE, FORMAT JSON")
    assert sum(node.get("Rows Removed by Filter", 0) for node in nodes) == 0


async def test_a_look_through_waiting_batches_reads_none_that_wait_for_events(database):
    rows = """
        INSERT INTO batches (tenant, id, seq, job, status, waits_for, trigger, job_version, depth, trace_id, created_at)
        SELECT 'acme', md5(n::text), 1, 'saga', 'waiting', CASE n % 1000 WHEN 0 THEN 'time' ELSE 'event' END,
            'event', 1, 0, '', 0
        FROM generate_series(1, 5000) n
    """
    query = select(batches.c.seq).where(batches.c.tenant == "acme", batches.c.status == "waiting", WAITS_FOR_NO_EVENT)
    command = query.order_by(batches.c.id).compile(dialect=dialect(), compile_kwargs={"literal_binds": True})
    async with database._connection() as connection:
        await connection.sql(rows)
        await connection.sql("ANALYZE batches")
        nodes = await plan_nodes(connection, [command], "ANALYZE, FORMAT JSON")
    assert sum(node.get("Rows Removed by Filter", 0) for node in nodes) == 0
