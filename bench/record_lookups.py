"""How creating and finding records scale, on a PostgreSQL server of its own."""

import argparse
import asyncio
import math
import random
import resource
import statistics
import time
from collections.abc import Awaitable, Callable, Iterator

from sqlalchemy import text

from hookline.adapters.clock import Clock
from hookline.adapters.database.bulk import insert_all
from hookline.adapters.database.database import Database
from hookline.adapters.database.schema import migrate
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.journal.journal import Journal
from hookline.features.records import tables
from hookline.features.records.store import Query, Records, WriteRecord
from hookline.features.records.store.indexes.keys import layouts_of, tails_of
from hookline.features.records.store.indexes.states import SetIndexes
from hookline.features.records.store.indexes.upkeep import ADD_KEYS
from hookline.features.records.store.rows import to_row
from hookline.language.criteria import parse_criteria
from hookline.model.ids import ordered_id
from hookline.model.records import Entity, Record
from hookline.model.values import JsonObject
from hookline.sharing.scans import Scans
from hookline_dispatcher.index_builder import IndexBuilder
from local_cluster.postgres import Postgres, temporary_data_dir

TENANT = "bench"
PERSON = Entity(name="person", unique=["email"])
INDEXED = Entity(name="person", indexes=[["status", "score"], ["name"]])
STATUSES = ("active", "paused", "gone")
RECORDS_AT_ONCE = 2_000
MOST_ROUNDS = 1_000
MOST_ROUNDS_S = 5


def email(n: int) -> str:
    return f"person{n}@example.com"


def name(n: int) -> str:
    return f"Person {n:07}"


def people(size: int) -> Iterator[list[Record]]:
    """The scores are the numbers below `size`, shuffled."""
    now_ms = Clock().now_ms()

    def person(n: int) -> Record:
        score = n * 7919 % size
        data = {"email": email(n), "name": name(n), "status": STATUSES[score % 3], "score": score}
        return Record(f"p{n}", "person", data, True, 1, now_ms, now_ms, ordered_id(now_ms * 1000, n))

    for start in range(0, size, RECORDS_AT_ONCE):
        yield [person(n) for n in range(start, min(start + RECORDS_AT_ONCE, size))]


async def create(database: Database, entity: Entity, size: int) -> None:
    """Each record is a transition of its own."""
    journal = Journal(database, Clock(), lambda rows: None)
    for made in people(size):
        await asyncio.gather(*(journal.commit([WriteRecord(TENANT, entity, None, each)]) for each in made))


async def load(database: Database, entity: Entity, size: int) -> None:
    """Inserts records and their keys directly, which is quicker than `create`."""
    await Journal(database, Clock(), lambda rows: None).commit([SetIndexes(TENANT, "person", [], layouts_of(entity))])
    while await IndexBuilder(database, Scans(), Clock()).build_indexes():
        pass
    indexes = [state.as_index for state in await Records(database).indexes(TENANT, "person")]
    add_records = insert_all(tables.records)
    inserting: list[asyncio.Task[object]] = []
    for made in people(size):
        rows = [to_row(TENANT, each) for each in made]
        keys = [
            (TENANT, key, each.id)
            for index in indexes
            for each in made
            for key in index.keys(tails_of(index.layout, each))
        ]
        await asyncio.gather(*inserting)
        inserting = [asyncio.create_task(database.bulk(*each)) for each in ((add_records, rows), (ADD_KEYS, keys))]
        await asyncio.sleep(0.002)  # they are sent, and the server works while the next are made
    await asyncio.gather(*inserting)


def cases(records: Records, entity: Entity) -> dict[str, Callable[[int], Awaitable[object]]]:
    async def find(criteria: JsonObject, *order: str) -> list[Record]:
        return (await records.find(TENANT, entity, Query(parse_criteria(criteria), order))).records

    async def scan(*order: str) -> int:
        return sum([len(page) async for page in records.scan(TENANT, entity, Query(order=order, limit=None))])

    if entity.indexes:
        return {
            "equality, 1 record": lambda n: find({"name": name(n)}),
            "equality, 50 of a third": lambda n: find({"status": STATUSES[n % 3]}),
            "range, about 33": lambda n: find({"status": "active", "score": {"gt": n - 100, "lte": max(n, 100)}}),
            "range in order, 50": lambda n: find({"status": "active", "score": {"gte": n // 2}}, "score"),
            "prefix, 10": lambda n: find({"name": {"starts_with": name(n)[:-1]}}),
            "order, the highest 50": lambda _: find({"status": "active"}, "-score"),
        }
    return {
        "get by id": lambda n: records.get(TENANT, PERSON.name, f"p{n}"),
        "find by id": lambda n: find({"id": f"p{n}"}),
        "find by a unique field": lambda n: find({"email": email(n)}),
        "the oldest 50": lambda _: find({}),
        "no index: equal text": lambda n: find({"name": name(n)}),
        "no index: a range of numbers": lambda _: find({"score": {"lt": 10}}),
        "no index: the highest 50": lambda _: find({}, "-score"),
        "scan all": lambda _: scan(),
        "scan all, in order": lambda _: scan("-score"),
    }


async def compare(case: str, entity: Entity, stores: dict[int, Database]) -> None:
    """The sizes take turns, so whatever else the machine does slows them alike."""
    rng = random.Random(1)
    work = {size: cases(Records(database, most_find_s=math.inf), entity)[case] for size, database in stores.items()}
    times_s: dict[int, list[float]] = {size: [] for size in stores}
    until_s = time.perf_counter() + MOST_ROUNDS_S
    for _ in range(MOST_ROUNDS):
        for size in stores:
            started_s = time.perf_counter()
            assert await work[size](rng.randrange(size))
            times_s[size].append(time.perf_counter() - started_s)
        if time.perf_counter() > until_s:
            break
    print(f"{case:30}", *(f"{statistics.median(each) * 1000:12,.2f} ms" for each in times_s.values()), flush=True)


async def filled(server_url: str, entity: Entity, size: int) -> Database:
    server = Database(server_url)
    await server.run(text(f"CREATE DATABASE records_{size}"), ALL_TENANTS)
    await server.close()
    await migrate(url := f"{server_url.rpartition('/')[0]}/records_{size}")
    database = Database(url)
    started_s = time.perf_counter()
    await (load if entity.indexes else create)(database, entity, size)
    print(f"{size:,} records, created at {size / (time.perf_counter() - started_s):,.0f} a second", flush=True)
    return database


async def measure(server_url: str, entity: Entity, sizes: list[int], only: str) -> None:
    stores = {size: await filled(server_url, entity, size) for size in sizes}
    for case in cases(Records(stores[sizes[0]]), entity):
        if only in case:
            await compare(case, entity, stores)
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB")
    for database in stores.values():
        await database.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[10_000, 1_000_000])
    parser.add_argument("--only", default="", help="the cases with this in their name")
    parser.add_argument("--indexes", action="store_true", help="queries that use a declared index")
    options = parser.parse_args()
    with temporary_data_dir() as folder, Postgres(folder) as postgres:
        asyncio.run(measure(postgres.url, INDEXED if options.indexes else PERSON, options.sizes, options.only))
