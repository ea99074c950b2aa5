"""How creating and finding records scale, on a PostgreSQL server of its own.

PYTHONPATH=scripts .venv/bin/python bench/record_lookups.py
"""

import argparse
import asyncio
import random
import resource
import statistics
import time
from collections.abc import Awaitable, Callable

from hookline.clock import Clock
from hookline.criteria import parse_criteria
from hookline.model.records import Entity, Record
from hookline.model.values import JsonObject
from hookline.store.database import Database
from hookline.store.journal import Journal
from hookline.store.records import Query, Records, WriteRecord
from hookline.store.schema import migrate
from local_cluster.postgres import Postgres, temporary_data_dir

TENANT = "bench"
PERSON = Entity(name="person", unique=["email"])
RECORDS_AT_ONCE = 2_000
MOST_ROUNDS = 1_000
MOST_ROUNDS_S = 3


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


async def median_ms(work: Callable[[int], Awaitable[object]], size: int) -> float:
    rng = random.Random(size)
    times_s: list[float] = []
    while True:
        started = time.perf_counter()
        assert await work(rng.randrange(size))
        times_s.append(time.perf_counter() - started)
        if len(times_s) == MOST_ROUNDS or sum(times_s) > MOST_ROUNDS_S:
            break
    return statistics.median(times_s) * 1000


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


async def measure(url: str, sizes: list[int]) -> None:
    await migrate(url)
    database = Database(url)
    stored = 0
    for size in sizes:
        started = time.perf_counter()
        await create(database, range(stored, size))
        print(f"{size:,} records, created at {(size - stored) / (time.perf_counter() - started):,.0f} a second")
        stored = size
        for name, work in cases(Records(database)).items():
            print(f"  {name:30}{await median_ms(work, size):10,.2f} ms", flush=True)
        print(f"  {'peak memory':30}{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:10,.0f} MB")
    await database.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[10_000, 1_000_000])
    sizes = sorted(parser.parse_args().sizes)
    with temporary_data_dir() as folder, Postgres(folder) as postgres:
        asyncio.run(measure(postgres.url, sizes))
