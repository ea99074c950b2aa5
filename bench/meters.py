"""Running totals of what a cluster has used. Two readings give the cost of the work between them."""

import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, TypeAlias

import asyncpg
from aiokafka import AIOKafkaConsumer, TopicPartition

from local_cluster.kafka import Kafka
from local_cluster.process import Process
from rig import Cluster, cpu_s
from workloads import Costs

Database: TypeAlias = "asyncpg.Connection[Any]"

LOAD = "load generator"


class Totals(NamedTuple):
    rows: int
    commits: int
    wal_bytes: int
    stored_bytes: int
    kafka_messages: int
    kafka_bytes: int


@asynccontextmanager
async def database_of(rig: Cluster) -> AsyncIterator[Database]:
    connection = await asyncpg.connect(rig.postgres.url)
    try:
        yield connection
    finally:
        await connection.close()


async def table_bytes(database: Database) -> dict[str, int]:
    """With indexes and TOAST."""
    sizes = await database.fetch("SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables")
    return {size["relname"]: size["pg_total_relation_size"] for size in sizes}


def cpu_by_process(processes: Iterable[Process]) -> dict[str, float]:
    return {process.name: cpu_s(process) for process in processes} | {LOAD: time.process_time()}


async def read_totals(rig: Cluster, database: Database) -> Totals:
    """Counts rows with a query, since PostgreSQL's statistics can be ten seconds behind."""
    sizes = await table_bytes(database)
    rows = sum([await database.fetchval(f'SELECT count(*) FROM ONLY "{table}"') for table in sizes])
    commits = await database.fetchval("SELECT pg_current_xact_id()::text::bigint")
    wal_bytes = await database.fetchval("SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint")
    return Totals(rows, commits, wal_bytes, sum(sizes.values()), *await _kafka_totals(rig.kafka))


def costs_of(count: int, before: Totals, after: Totals) -> Costs:
    return Costs(*((end - start) / count for start, end in zip(before, after, strict=True)))


async def _kafka_totals(kafka: Kafka) -> tuple[int, int]:
    """Messages, and their bytes as the broker keeps them. Kafka's own topics are left out."""
    segments = list((kafka.data_dir / "kafka" / "data").glob("[!_]*/*.log"))
    names = {segment.parent.name.rpartition("-") for segment in segments}
    async with AIOKafkaConsumer(bootstrap_servers=kafka.servers) as consumer:
        await consumer.topics()
        ends = await consumer.end_offsets([TopicPartition(topic, int(number)) for topic, _, number in names])
    return sum(ends.values()), sum(segment.stat().st_size for segment in segments)
