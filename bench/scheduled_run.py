"""Time and memory of a run over many records, in one executor, on a PostgreSQL server of its own."""

import argparse
import asyncio
import secrets
import tempfile
import time
from pathlib import Path

import psutil

from hookline.adapters.bus.embedded import EmbeddedBus
from hookline.adapters.clock import Clock
from hookline.adapters.database.schema import migrate
from hookline.adapters.settings import Settings
from hookline.features.installed.action_types import installed_action_types
from hookline.features.records.store import WriteRecord
from hookline.model.events import Event
from hookline.model.kinds import ENTITY, JOB
from hookline.model.records import Entity, Record
from hookline.model.tenant import Tenant
from hookline.runtime import Runtime
from hookline_dispatcher.service import scheduler
from hookline_executor.service import executor
from hookline_gateway.gateway import Gateway
from local_cluster.postgres import Postgres, temporary_data_dir

TENANT = "bench"
PERSON = Entity(name="person")
RECORDS_AT_ONCE = 2_000
SAMPLE_EVERY_S = 0.1
IDLE_LOOKS = 1_000


async def create_records(runtime: Runtime, count: int) -> None:
    now = runtime.clock.now_ms()
    for start in range(0, count, RECORDS_AT_ONCE):
        records = (
            Record(f"p{n}", PERSON.name, {"email": f"person{n}@example.com"}, True, 1, now, now, runtime.clock.new_id())
            for n in range(start, min(start + RECORDS_AT_ONCE, count))
        )
        await runtime.journal.commit([WriteRecord(TENANT, PERSON, None, record) for record in records])


def report(phase: str, took_s: float, samples_mb: list[float]) -> None:
    quarter = -(-len(samples_mb) // 4)
    peaks = [max(samples_mb[start : start + quarter]) for start in range(0, len(samples_mb), quarter or 1)]
    print(f"  {phase}: {took_s:.1f} s; peak MB in each quarter:", *(f"{mb:.0f}" for mb in peaks), flush=True)


async def time_run(runtime: Runtime, items: int, batch_size: int) -> None:
    source = {"type": "query", "entity": PERSON.name, "limit": items}
    trigger = {"type": "schedule", "frequency": "yearly", "source": source, "batch_size": batch_size}
    action = {"name": "count", "type": "render_template", "template": "{{ event.getData().records | length }}"}
    written = {"name": "job", "trigger": trigger | {"input_as_list": True}, "actions": [action]}
    await Gateway(runtime).editor().save(TENANT, JOB, "job", written)
    cause = Event(TENANT, "manual", "hookline.job.run", runtime.clock.now_ms(), runtime.clock.new_trace_id())
    new = await runtime.run_starter.start((await runtime.catalogs.get(TENANT)).job("job"), cause)
    await runtime.journal.commit(new.writes)
    print(f"{items:,} records, {batch_size:,} to a batch", flush=True)
    for phase, done_field in (("snapshot", "snapshot"), ("batches", "finished_at")):
        started_s, samples_mb = time.perf_counter(), []
        while getattr(run := await runtime.runs.get(TENANT, new.id), done_field) is None:
            samples_mb.append(psutil.Process().memory_info().rss / 2**20)
            await asyncio.sleep(SAMPLE_EVERY_S)
        report(phase, time.perf_counter() - started_s, samples_mb)
    assert run
    print(f"  {run.status}: {run.processed:,} of {run.total_batches:,} batches, {run.errors} errors", flush=True)


async def measure(database_url: str, folder: Path, records: int, singly: int) -> None:
    await migrate(database_url)
    key = secrets.token_hex()
    settings = Settings(database_url=database_url, files_url=folder.as_uri(), operator_key=key, secret_key=key)
    async with (
        EmbeddedBus(folder / "bus.db") as bus,
        Runtime(settings, bus, installed_action_types(), Clock()).running() as runtime,
    ):
        await runtime.tenants.create(Tenant(name=TENANT), key)
        await Gateway(runtime).editor().save(TENANT, ENTITY, PERSON.name, PERSON.model_dump())
        await create_records(runtime, records)
        print(f"before the runs: {psutil.Process().memory_info().rss / 2**20:.0f} MB", flush=True)
        [worker] = executor(runtime).workers
        working = asyncio.create_task(worker.run())
        await time_run(runtime, records, batch_size=100)
        await time_run(runtime, min(singly, records), batch_size=1)
        working.cancel()
        await asyncio.wait([working])
        started_s = time.process_time()
        for _ in range(IDLE_LOOKS):
            await scheduler(runtime).fire_due()
        print(f"a look with nothing due: {(time.process_time() - started_s) / IDLE_LOOKS * 1000:.2f} ms of CPU")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--singly", type=int, default=30_000, help="how many of them to run with one to a batch")
    options = parser.parse_args()
    with temporary_data_dir() as data, Postgres(data) as postgres, tempfile.TemporaryDirectory() as files:
        asyncio.run(measure(postgres.url, Path(files), options.records, options.singly))
