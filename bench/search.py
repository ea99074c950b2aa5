"""How the time of an indexed search grows with the number of events, on a real cluster.

Some orders are sent for real, and those are searched for. The rest are copies of one order's rows, made in the database
with ids, labels and subjects of their own. They are newer, so a search that read in order of age would pass them all.
"""

import argparse
import asyncio
import random
import statistics
import sys
import time
from collections.abc import Awaitable, Callable

from display import positive, print_table, verdict
from meters import Database, database_of
from rig import EVENTS_AT_ONCE, Api, Cluster, cluster, operator_of, until
from workloads import DEADLINE_S, expect

MOST_REAL_ORDERS = 2_000
COPIES_AT_ONCE = 100_000
MOST_RATIO = 2

_LATER_ID = "lpad(to_hex(('x000' || left({0}, 13))::bit(64)::bigint + 1000 * n), 13, '0') || left(md5(n::text), 15)"
# For each table, the columns that differ in copy number n.
COPIED = {
    "events": {"id": "md5('event' || n)", "at": "at + n", "about": "md5('subject' || n)"},
    "event_terms": {"event": "md5('event' || n)", "at": "at + n", "term": "md5('value' || n)"},
    "batches": {"id": _LATER_ID.format("id"), "event_id": "md5('event' || n)"},
    "batch_labels": {"batch": _LATER_ID.format("batch"), "label": "md5('label' || n)", "term": "md5('value' || n)"},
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


async def add_copies(database: Database, numbers: range) -> None:
    for table, changed in COPIED.items():
        columns = [column for (column,) in await database.fetch(COLUMNS, table)]
        values = ", ".join(changed.get(column, f'"{column}"') for column in columns)
        copy = f"INSERT INTO {table} SELECT {values} FROM first_{table}, generate_series($1::bigint, $2::bigint) n"
        for start in range(numbers.start, numbers.stop, COPIES_AT_ONCE):
            await database.execute(copy, start, min(start + COPIES_AT_ONCE, numbers.stop) - 1)
    await database.execute(f"VACUUM (ANALYZE) {', '.join(COPIED)}")  # as autovacuum would have, over the days
    await database.execute("CHECKPOINT")


def cases(api: Api) -> dict[str, Case]:
    async def search(q: str, count: int) -> None:
        found = await api.call("GET", "/search", q=q)
        expect((len(found["events"]), len(found["batches"])), (count, count), f"events and batches found for {q}")

    async def by_label(n: int) -> None:
        expect(len((await api.call("GET", "/batches", label=f"order:{n}"))["items"]), 1, "batches with the label")

    return {
        "/search, a label's value": lambda n: search(str(n), 1),
        "/search, a subject": lambda n: search(f"invoice-{n}", 1),
        "/search, nothing found": lambda n: search(f"absent-{n}", 0),
        "/batches?label=": by_label,
    }


async def median_ms(case: Case, orders: int, rounds: int) -> float:
    chance, times_s = random.Random(1), []
    for _ in range(rounds):
        began = time.perf_counter()
        await case(chance.randrange(orders))
        times_s.append(time.perf_counter() - began)
    return 1000 * statistics.median(times_s)


async def measure(rig: Cluster, small: int, large: int, rounds: int) -> bool:
    async with operator_of(rig.services) as operator, database_of(rig) as database:
        api, orders = await operator.new_tenant("bench"), min(small, MOST_REAL_ORDERS)
        await api.save_job("order", labels={"order": "{{ event.getData() }}"})
        await send_orders(api, database, range(1))
        for table in COPIED:
            await database.execute(f"CREATE TEMPORARY TABLE first_{table} AS TABLE {table}")
        await send_orders(api, database, range(1, orders))
        times: dict[str, list[float]] = {name: [] for name in cases(api)}
        for copies in (range(orders, small), range(small, large)):
            await add_copies(database, copies)
            expect(await database.fetchval("SELECT count(*) FROM events"), copies.stop, "events stored")
            for name, case in cases(api).items():
                times[name].append(await median_ms(case, orders, rounds))
    rows = [(name, f"{few:.2f} ms", f"{many:.2f} ms", f"{many / few:.2f}") for name, (few, many) in times.items()]
    print_table((f"Median of {rounds:,}", f"{small:,} events", f"{large:,} events", "Ratio"), rows)
    worst = max(many / few for few, many in times.values())
    return verdict(f"The largest ratio is {worst:.2f}", f"at most {MOST_RATIO}", worst <= MOST_RATIO)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=positive, default=10_000, help="events at the first measurement")
    parser.add_argument("--large", type=positive, default=1_000_000, help="events at the second")
    parser.add_argument("--rounds", type=positive, default=300, help="searches of each kind, one at a time")
    options = parser.parse_args()
    if options.large <= options.small:
        parser.error("--large must be more than --small")
    with cluster(("gateway", "dispatcher", "executor")) as rig:
        holds = asyncio.run(measure(rig, options.small, options.large, options.rounds))
    sys.exit(0 if holds else 1)
