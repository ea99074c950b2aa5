"""How the time of an indexed search grows with the number of events, on a real cluster.

Some orders are sent for real, and those are searched for. The rest are copies of order 0's rows, made in the database.
They are newer, so a search that read in order of age would pass them all. Nine in ten have a label and a subject of
their own. The tenth keeps order 0's, so a search that read all that it could find would slow down too.
"""

import argparse
import asyncio
import random
import statistics
import sys
import time
from collections.abc import Awaitable, Callable

from display import positive, print_table, showing_steps, verdict
from meters import Database, database_of
from rig import EVENTS_AT_ONCE, Api, Cluster, cluster, operator_of, until
from workloads import DEADLINE_S, expect

MOST_REAL_ORDERS = 1_000
LEAST_EVENTS = 200
PAGE = 10
MOST_RATIO = 2


def digest(salt: str) -> str:
    """Spread over all digests, as real ones are, but rising with n: an index fills far faster in order."""
    return f"lpad(to_hex(n * 4294967295 / $2), 8, '0') || left(md5('{salt}' || n), 24)"


def mostly_own(column: str) -> str:
    return f"CASE WHEN n % 10 = 0 THEN {column} ELSE {digest(column)} END"


def later_id(column: str) -> str:
    return f"lpad(to_hex(('x000' || left({column}, 13))::bit(64)::bigint + 1000 * n), 13, '0') || right({column}, 15)"


# For each table, the columns that differ in copy number n.
COPIED = {
    "events": {"id": digest("event"), "at": "at + n", "about": mostly_own("about")},
    "event_terms": {"event": digest("event"), "at": "at + n", "term": mostly_own("term")},
    "batches": {"id": later_id("id"), "event_id": digest("event")},
    "batch_labels": {"batch": later_id("batch"), "label": mostly_own("label"), "term": mostly_own("term")},
}
COLUMNS = "SELECT attname FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped"

Case = Callable[[int], Awaitable[None]]


async def send_orders(api: Api, database: Database, numbers: range) -> None:
    for start in range(0, len(numbers), EVENTS_AT_ONCE):
        order = {"specversion": "1.0", "source": "bench", "type": "order"}
        part = numbers[start : start + EVENTS_AT_ONCE]
        await api.call("POST", "/events", [order | {"id": str(n), "subject": f"invoice-{n}", "data": n} for n in part])

    async def have_ended() -> bool:
        return bool(await database.fetchval("SELECT count(*) FROM batches WHERE status = 'success'") == numbers.stop)

    expect(await until(have_ended, DEADLINE_S), True, "answer to whether the orders' batches ended")


async def add_copies(rig: Cluster, table: str, numbers: range) -> None:
    async with database_of(rig) as database:
        columns = [column for (column,) in await database.fetch(f"{COLUMNS} ORDER BY attnum", table)]
        values = ", ".join(COPIED[table].get(column, f'"{column}"') for column in columns)
        copy = f"INSERT INTO {table} SELECT {values} FROM first_{table}, generate_series($1::bigint, $2::bigint - 1) n"
        await database.execute(copy, numbers.start, numbers.stop)
        await database.execute(f"VACUUM (ANALYZE) {table}")  # as autovacuum would have, over the days
        expect(await database.fetchval(f"SELECT count(*) FROM {table}"), numbers.stop, f"number of rows in {table}")


def cases(api: Api) -> dict[str, Case]:
    async def search(q: str, order: int, count: int) -> None:
        found = await api.call("GET", "/search", q=q, limit=PAGE)
        for kind in ("events", "batches"):
            expect([each["labels"] for each in found[kind]], [{"order": str(order)}] * count, f"{kind} found for {q}")

    async def by_label(order: int, count: int) -> None:
        found = (await api.call("GET", "/batches", label=f"order:{order}", limit=PAGE))["items"]
        expect([each["labels"] for each in found], [{"order": str(order)}] * count, f"batches of order {order}")

    return {
        "/search, a label's value": lambda n: search(str(n), n, 1),
        "/search, a subject": lambda n: search(f"invoice-{n}", n, 1),
        "/search, nothing found": lambda n: search(f"absent-{n}", n, 0),
        "/search, a value that a tenth have": lambda _: search("0", 0, PAGE),
        "/batches?label=": lambda n: by_label(n, 1),
        "/batches?label=, one that a tenth have": lambda _: by_label(0, PAGE),
    }


async def medians_ms(api: Api, orders: int, rounds: int) -> dict[str, float]:
    """The cases take turns, so that a slow moment of the machine does not fall on one."""
    chance, times_s = random.Random(1), {name: list[float]() for name in cases(api)}
    for _ in range(rounds):
        for name, case in cases(api).items():
            began = time.perf_counter()
            await case(chance.randrange(1, orders))
            times_s[name].append(time.perf_counter() - began)
    return {name: 1000 * statistics.median(each) for name, each in times_s.items()}


async def measure(rig: Cluster, small: int, large: int, rounds: int) -> list[dict[str, float]]:
    async with operator_of(rig.services) as operator, database_of(rig) as database:
        api, orders, medians = await operator.new_tenant("bench"), min(small // 10, MOST_REAL_ORDERS), []
        await api.save_job("order", labels={"order": "{{ event.getData() }}"})
        with showing_steps(5) as steps:
            steps.begin(f"Sending {orders:,} orders")
            await send_orders(api, database, range(1))
            for table in COPIED:
                await database.execute(f"CREATE TABLE first_{table} AS TABLE {table}")
            await send_orders(api, database, range(1, orders))
            for copies in (range(orders, small), range(small, large)):
                steps.begin(f"Filling up to {copies.stop:,} events")
                await asyncio.gather(*(add_copies(rig, table, copies) for table in COPIED))
                await database.execute("CHECKPOINT")
                steps.begin("Searching")
                medians.append(await medians_ms(api, orders, rounds))
    return medians


def report(small: int, large: int, rounds: int, few: dict[str, float], many: dict[str, float]) -> bool:
    rows = [(name, f"{few[name]:.2f} ms", f"{many[name]:.2f} ms", f"{many[name] / few[name]:.2f}") for name in few]
    print_table((f"Median of {rounds:,}", f"{small:,} events", f"{large:,} events", "Ratio"), rows)
    worst = max(many[name] / few[name] for name in few)
    return verdict(f"The largest ratio is {worst:.2f}", f"at most {MOST_RATIO}", worst <= MOST_RATIO)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=positive, default=10_000, help="events at the first measurement")
    parser.add_argument("--large", type=positive, default=1_000_000, help="events at the second")
    parser.add_argument("--rounds", type=positive, default=200, help="searches of each kind, one at a time")
    options = parser.parse_args()
    if not LEAST_EVENTS <= options.small < options.large:
        parser.error(f"--small must be at least {LEAST_EVENTS}, and --large more than that")
    sizes = options.small, options.large, options.rounds
    with cluster(("gateway", "dispatcher", "executor")) as rig:
        medians = asyncio.run(measure(rig, *sizes))
    sys.exit(0 if report(*sizes, *medians) else 1)
