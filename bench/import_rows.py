"""Imports many rows into a real cluster, and then has PostgreSQL `COPY` the same records into the same table.

Reports both times, the gateway's peak memory, and how promptly it answers meanwhile.
"""

import argparse
import asyncio
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import asyncpg
import httpx2
import psutil

from rig import Cluster, cluster

MEDIA_TYPES = {"csv": "text/csv", "ndjson": "application/x-ndjson", "json": "application/json"}
MOST_MEGABYTES = 300
TIMES_COPY = 10
PROBE_EVERY_S = 0.05
ENTITY = {
    "schema": {
        "type": "object",
        "required": ["email"],
        "properties": {
            "email": {"type": "string"},
            "name": {"type": "string"},
            "age": {"type": "integer"},
            "balance": {"type": "number"},
            "active": {"type": "boolean"},
        },
    },
    "unique": ["email"],
}


def lines(file_format: str, count: int, all_bad: bool) -> Iterator[str]:
    yield {"csv": "email,name,age,balance,active\n", "ndjson": "", "json": "["}[file_format]
    for number in range(count):
        age = "old" if all_bad else number % 90
        row = {
            "email": f"p{number}@example.com",
            "name": f"P {number}",
            "age": age,
            "balance": number / 4,
            "active": True,
        }
        if file_format == "csv":
            yield ",".join(map(str, row.values())) + "\n"
        else:
            yield f"{',' if number and file_format == 'json' else ''}{json.dumps(row)}\n"
    yield "]" if file_format == "json" else ""


def chunks(texts: Iterator[str]) -> Iterator[bytes]:
    while chunk := "".join(islice(texts, 1_000)):
        yield chunk.encode()


async def copy_seconds(database_url: str) -> float:
    """Empties the table of records, and fills it again from a file."""
    database = await asyncpg.connect(database_url)
    with tempfile.TemporaryFile() as file:
        await database.copy_from_query("SELECT * FROM records ORDER BY serial", output=file)
        await database.execute("TRUNCATE records; CHECKPOINT")
        file.seek(0)
        began = time.monotonic()
        await database.copy_to_table("records", source=file)
        seconds = time.monotonic() - began
    await database.close()
    return seconds


def measure(rig: Cluster, file_format: str, count: int, all_bad: bool) -> bool:
    services = rig.services
    operator = {"Authorization": f"Bearer {services.operator_key}"}
    with httpx2.Client(base_url=services.url, timeout=None, trust_env=False) as client, ThreadPoolExecutor() as pool:
        tenant = client.post("/api/v1/tenants", json={"name": "bench"}, headers=operator).raise_for_status().json()
        client.headers["Authorization"] = f"Bearer {tenant['api_key']}"
        client.put("/api/v1/entities/person", json=ENTITY).raise_for_status()

        gateway = psutil.Process(services["gateway"].pid)
        sizes, began = [gateway.memory_info().rss], time.monotonic()
        waits_ms: list[float] = []
        body, headers = chunks(lines(file_format, count, all_bad)), {"Content-Type": MEDIA_TYPES[file_format]}
        importing = pool.submit(client.post, "/api/v1/records/person/import", content=body, headers=headers)
        while not waits_ms or not importing.done():
            waits_ms.append(client.get("/healthz").elapsed.total_seconds() * 1000)
            sizes.append(gateway.memory_info().rss)
            time.sleep(PROBE_EVERY_S)
        seconds, report = time.monotonic() - began, importing.result().raise_for_status().json()

    peak_mb, cpu = max(sizes) / 1e6, gateway.cpu_times()
    print(f"{file_format}: {report['created']:,} created and {len(report['failed']):,} failed in {seconds:.0f} s")
    print(
        f"gateway memory: {sizes[0] / 1e6:.0f} MB before, {peak_mb:.0f} MB at most; CPU {cpu.user + cpu.system:.0f} s"
    )
    print(f"/healthz meanwhile: median {statistics.median(waits_ms):.0f} ms, longest {max(waits_ms):.0f} ms")
    if not all_bad:
        copy_s = asyncio.run(copy_seconds(rig.postgres.url))
        print(f"COPY: {copy_s:.1f} s. The import took {seconds / copy_s:.0f} times that; the target is {TIMES_COPY}")
    return peak_mb < MOST_MEGABYTES and count == (len(report["failed"]) if all_bad else report["created"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--format", choices=MEDIA_TYPES, default="csv")
    parser.add_argument("--all-bad", action="store_true", help="every row has a wrong type, and is reported")
    arguments = parser.parse_args()
    with cluster() as rig:
        is_met = measure(rig, arguments.format, arguments.rows, arguments.all_bad)
    sys.exit(0 if is_met else f"a row was lost, or the gateway took over {MOST_MEGABYTES} MB")


if __name__ == "__main__":
    main()
