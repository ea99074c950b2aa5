"""What a paused job's queued batches cost while nothing happens.

A thousand come through the API. The rest are copies of their rows, each under an id of its own. Some are then run.
"""

import argparse
import asyncio
import sys
import time

import psutil
import uvloop
from sqlalchemy import Table

from hookline.core.streams.tables import batches, entries
from meters import Database, database_of
from rig import MB, Api, Cluster, cluster, cpu_s, operator_of, until

JOB = "paused"
MOST_SHARE = 0.01
ORIGINALS = 1_000
SAMPLE = 200
APART_US = 200  # the times in the copies' ids, as if 5,000 had come each second


async def at_rest(rig: Cluster, database: Database, title: str, seconds: int) -> float:
    """Returns the share of a core that the services and PostgreSQL use together."""
    await database.execute("VACUUM ANALYZE")  # or autovacuum would still be working off the load
    await database.execute("CHECKPOINT")
    await asyncio.sleep(8)  # for the counts of the last batches to be folded
    processes = [*rig.services.processes, rig.postgres]
    before = [cpu_s(process) for process in processes]
    await asyncio.sleep(seconds)
    shares = [(cpu_s(process) - spent_s) / seconds for process, spent_s in zip(processes, before, strict=True)]
    print(f"{title}, over {seconds} s: {sum(shares):.2%} of a core")
    for process, share in zip(processes, shares, strict=True):
        memory = "" if process is rig.postgres else f", {psutil.Process(process.pid).memory_info().rss / MB:.0f} MB"
        print(f"  {process.name}: {share:.2%}{memory}", flush=True)
    return sum(shares)


async def publish_until(api: Api, database: Database, job: str, count: int, condition: str) -> list[str]:
    """The ids of the job's batches, oldest first, once the condition holds for all."""
    query = f"SELECT id FROM batches WHERE job = $1 AND {condition} ORDER BY id"

    async def all_fit() -> bool:
        return len(await database.fetch(query, job)) == count

    await api.publish(job, range(count))
    assert await until(all_fit, 120, every_s=0.2)
    return [row["id"] for row in await database.fetch(query, job)]


async def copy_rows(rig: Cluster, table: Table, key: str, originals: list[str], count: int) -> None:
    """A batch is its log and its row in `batches`, and only their key holds its id."""
    new_id = "lpad(to_hex($3::bigint + n * $4::bigint), 13, '0') || left(md5(n::text), 15)"
    names = [f'"{column.name}"' for column in table.c]
    statement = f"""
        WITH own AS MATERIALIZED (
            SELECT number, {table}.* FROM unnest($1::text[]) WITH ORDINALITY given (batch, number)
            JOIN {table} ON {key} = given.batch
        )
        INSERT INTO {table} ({", ".join(names)})
        SELECT {", ".join(new_id if name == f'"{key}"' else name for name in names)}
        FROM generate_series(1, $2::int) n JOIN own ON number = 1 + n % {len(originals)}
    """
    async with database_of(rig) as database:
        await database.execute(statement, originals, count, int(originals[0][:13], 16) - count * APART_US - 1, APART_US)


async def queue_up(rig: Cluster, api: Api, database: Database, count: int) -> None:
    began_s = time.monotonic()
    originals = await publish_until(api, database, JOB, min(count, ORIGINALS), "waits_for = 'pause'")
    copies = count - len(originals)
    await asyncio.gather(
        copy_rows(rig, batches, "id", originals, copies), copy_rows(rig, entries, "stream", originals, copies)
    )
    assert await database.fetchval("SELECT count(*) FROM batches WHERE status = 'queued'") == count
    print(f"Queued {count:,} in {time.monotonic() - began_s:.0f} s", flush=True)


async def run_oldest(api: Api, database: Database) -> None:
    """They are copies, if there are any. Each must run on the version that is saved during the pause."""
    query = "SELECT id FROM batches WHERE status = 'queued' AND tenant = 'bench' ORDER BY id LIMIT $1"
    oldest = [row["id"] for row in await database.fetch(query, SAMPLE)]
    await api.save_job(JOB, render("mended {{ event.getId() }}"))
    await api.call("POST", f"/hooks/{JOB}/unpause")
    for each in oldest:
        batch = await api.call("GET", f"/batches/{each}", wait=30)
        assert batch["status"] == "success", batch
        assert batch["actions"][0]["result"]["content"] == f"mended {batch['event_id']}", batch
    print(f"Unpaused: the oldest {len(oldest)} ran on the newest version", flush=True)


async def let_go(api: Api, database: Database, count: int) -> None:
    async def have_ended() -> bool:
        return not await api.has_batches("queued", "running")

    began_s = time.monotonic()
    await run_oldest(api, database)
    assert await until(have_ended, 60 + count / 200, every_s=0.5)
    assert not await api.has_batches("error", "skipped")
    print(f"All ran, {count / (time.monotonic() - began_s):,.0f} a second")


def render(template: str) -> dict[str, str]:
    return {"name": "a", "type": "render_template", "template": template}


async def measure(rig: Cluster, options: argparse.Namespace) -> float:
    async with operator_of(rig.services) as operator, database_of(rig) as database:
        api = await operator.new_tenant("bench")
        for job in (JOB, "other"):
            await api.save_job(job, render("{{ event.getData() }}"))
        await publish_until(api, database, "other", ORIGINALS, "status = 'success'")  # so that idle is not start-up
        await api.call("POST", f"/hooks/{JOB}/pause")
        idle = await at_rest(rig, database, "With none queued", options.idle_seconds)
        await queue_up(rig, api, database, options.batches)
        cost = await at_rest(rig, database, f"With {options.batches:,} queued", options.seconds) - idle
        print(f"The queued batches cost {cost:.2%} of a core (under {MOST_SHARE:.0%})", flush=True)
        if options.unpause:
            await let_go(api, database, options.batches)
        else:
            await run_oldest(api, database)
            await api.call("POST", f"/hooks/{JOB}/pause")
        return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=1_000_000)
    parser.add_argument("--idle-seconds", type=int, default=30, help="to watch with none queued")
    parser.add_argument("--seconds", type=int, default=60, help="to watch them; the reconciler looks once a minute")
    parser.add_argument("--unpause", action="store_true", help="then run all of them, and time that")
    options = parser.parse_args()
    with cluster() as rig:
        sys.exit(uvloop.run(measure(rig, options)) >= MOST_SHARE)


if __name__ == "__main__":
    main()
