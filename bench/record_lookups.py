"""How creating and finding records scale, on a PostgreSQL server of its own."""

import argparse
import asyncio
import math
import random
import resource
import statistics
import time
from collections.abc import Awaitable, Callable

from sqlalchemy import text

from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.adapters.database.schema import migrate
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.journal.journal import Journal
from hookline.features.records.store import Query, Records, WriteRecord
from hookline.language.criteria import parse_criteria
from hookline.model.records import Entity, Record
from hookline.model.values import JsonObject
from local_cluster.postgres import Postgres, temporary_data_dir

TENANT = "bench"
PERSON = Entity(name="person", unique=["email"])
RECORDS_AT_ONCE = 2_000
MOST_ROUNDS = 1_000
MOST_ROUNDS_S = 10


def email(n: int) -> str:
    return f"person{n}@example.com"


async def create(database: Database, numbers: range) -> None:
    """Each record is a transition of its own."""
    clock = Clock()
    journal = Journal(database, clock, lambda rows: None)

    def write(n: int) -> WriteRecord:
        data = {"email": email(n), "name": f"Person {n}", "score": n * 7919 % 1_000_003, "tags": ["a", "b"]}
        record = Record(f"p{n}", PERSON.name, data, True, 1, clock.now_ms(), clock.now_ms(), clock.new_id())
        return WriteRecord(TENANT, PERSON, None, record)

    for start in range(0, len(numbers), RECORDS_AT_ONCE):
        await asyncio.gather(*(journal.commit([write(n)]) for n in numbers[start : start + RECORDS_AT_ONCE]))


def cases(records: Records) -> dict[str, Callable[[int], Awaitable[object]]]:
    async def find(criteria: JsonObject, *order: str) -> list[Record]:
        return (await records.find(TENANT, PERSON, Query(parse_criteria(criteria), order))).records

    async def scan(*order: str) -> int:
        return sum([len(page) async for page in records.scan(TENANT, PERSON, Query(order=order, limit=None))])

    return {
        "get by id": lambda n: records.get(TENANT, PERSON.name, f"p{n}"),
        "find by id": lambda n: find({"id": f"p{n}"}),
        "find by a unique field": lambda n: find({"email": email(n)}),
        "the oldest 50": lambda _: find({}),
        "no index: equal text": lambda n: find({"name": f"Person {n}"}),
        "no index: a range of numbers": lambda _: find({"score": {"lt": 10}}),
        "no index: the highest 50": lambda _: find({}, "-score"),
        "scan all": lambda _: scan(),
        "scan all, in order": lambda _: scan("-score"),
    }


async def compare(name: str, stores: dict[int, Database]) -> None:
    """The sizes take turns, so whatever else the machine does slows them alike."""
    rng = random.Random(1)
    work = {size: cases(Records(database, most_find_s=math.inf))[name] for size, database in stores.items()}
    times_s: dict[int, list[float]] = {size: [] for size in stores}
    until_s = time.perf_counter() + MOST_ROUNDS_S
    for _ in range(MOST_ROUNDS):
        for size in stores:
            started_s = time.perf_counter()
            assert await work[size](rng.randrange(size))
            times_s[size].append(time.perf_counter() - started_s)
        if time.perf_counter() > until_s:
            break
    print(f"{name:30}", *(f"{statistics.median(each) * 1000:12,.2f} ms" for each in times_s.values()), flush=True)


async def filled(server_url: str, size: int) -> Database:
    server = Database(server_url)
    await server.run(text(f"CREATE DATABASE records_{size}"), ALL_TENANTS)
    await server.close()
    await migrate(url := f"{server_url.rpartition('/')[0]}/records_{size}")
    database = Database(url)
    started_s = time.perf_counter()
    await create(database, range(size))
    print(f"{size:,} records, created at {size / (time.perf_counter() - started_s):,.0f} a second", flush=True)
    return database


async def measure(server_url: str, sizes: list[int], only: str) -> None:
    stores = {size: await filled(server_url, size) for size in sizes}
    for name in cases(Records(stores[sizes[0]])):
        if only in name:
            await compare(name, stores)
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB")
    for database in stores.values():
        await database.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[10_000, 1_000_000])
    parser.add_argument("--only", default="", help="the cases with this in their name")
    options = parser.parse_args()
    with temporary_data_dir() as folder, Postgres(folder) as postgres:
        asyncio.run(measure(postgres.url, options.sizes, options.only))
