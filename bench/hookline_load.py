"""The workloads as Hookline's jobs, fed over HTTP from outside the cluster."""

import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from local_cluster.process import Process
from meters import Database, costs_of, cpu_by_process, database_of, read_totals
from rig import Api, Cluster, operator_of, until
from sink_server import PADDING, SinkClient, SinkServer
from workloads import DEADLINE_S, IN_FLIGHT, Result, Row, expect, in_lanes, timed

TENANT = "bench"
MAX_RUNNING = 1024
MAX_PARALLEL = 256
BULK_EVENTS = 100
BULK_IN_FLIGHT = 4
CONCURRENCY_KEYS = 500
WARM_UP = 2_000
LATENCY_WARM_UP = 200


def render(name: str, template: str) -> dict[str, object]:
    return {"name": name, "type": "render_template", "template": template}


def loop(*actions: object, **settings: object) -> dict[str, object]:
    """Over the event's data, unless the settings give a source."""
    return {"name": "each", "type": "loop", "source": {"body": ""}, "actions": actions, **settings}


PREPARE = render("prepare", "order-{{ event.getData() }}")


def _event(kind: str, number: int) -> dict[str, object]:
    return {"specversion": "1.0", "id": secrets.token_hex(16), "source": "bench", "type": kind, "data": number}


def _job_of(row: Row) -> str:
    return "keyed" if row is Row.PIPELINE_KEYS else "pipeline"


@dataclass(frozen=True)
class Load:
    rig: Cluster
    api: Api
    database: Database
    sink: SinkClient
    watched: Sequence[Process]

    async def define_jobs(self) -> None:
        def send(label: str) -> dict[str, object]:
            body = {"id": label, "pad": PADDING}
            return {"name": "send", "type": "http_request", "method": "POST", "url": self.sink.url, "json": body}

        summarise = render("summarise", "done-{{ runData.get('send').responseData.ok }}")
        pipeline = PREPARE, send("{{ runData.get('prepare').content }}"), summarise
        await self.api.save_job("pipeline", *pipeline)
        one_each = {"limit": 1, "key": f"{{{{ event.getData() % {CONCURRENCY_KEYS} }}}}"}
        await self.api.save_job("keyed", *pipeline, concurrency=one_each)
        await self.api.save_job("fan-out", loop(send("item-{{ loopElement }}"), max_parallel=MAX_PARALLEL))
        await self.api.save_job("queued", PREPARE)
        on_request = {"type": "web", "path": "sync", "auth": "none"}
        await self.api.call("PUT", "/hooks/sync", {"trigger": on_request, "synchronous": True, "actions": [PREPARE]})

    async def warm_up(self, row: Row, count: int) -> None:
        await self.run(row, min(count, LATENCY_WARM_UP if row.is_latency else WARM_UP))

    async def run(self, row: Row, count: int) -> Result:
        """The clock and the CPU meters cover the work alone; the checks come after."""
        since = datetime.now(UTC).isoformat()
        cpu_before = cpu_by_process(self.watched)
        result = await timed(row, count, self._work(row, count))
        cpu_after = cpu_by_process(self.watched)
        await self.sink.check_and_forget(row.labels(count))
        if row.is_pipeline:
            await self._check_pipelines(_job_of(row), since, count)
        return replace(result, cpu_ms={name: (cpu_after[name] - s) * 1000 / count for name, s in cpu_before.items()})

    async def measure(self, row: Row, count: int) -> Result:
        await self.warm_up(row, count)
        before = await read_totals(self.rig, self.database)
        result = await self.run(row, count)
        return replace(result, costs=costs_of(count, before, await read_totals(self.rig, self.database)))

    async def publish(self, count: int, type_of: Callable[[int], str], at_once: int = BULK_EVENTS) -> None:
        """Events of random ids, whose data are the numbers from 0."""

        async def post(first: int) -> None:
            events = [_event(type_of(n), n) for n in range(first, min(first + at_once, count))]
            await self.api.call("POST", "/events", events)

        await in_lanes(IN_FLIGHT if at_once == 1 else BULK_IN_FLIGHT, range(0, count, at_once), post)

    async def settle(self) -> None:
        async def is_idle() -> bool:
            return not await self.api.has_batches("queued", "running")

        expect(await until(is_idle, DEADLINE_S, every_s=0.02), True, "answer to whether all batches ended")

    async def run_job(self, job: str, data: object) -> Any:
        """Gives the batch, once it has succeeded."""
        path = f"/batches/{(await self.api.call('POST', f'/hooks/{job}/run', {'data': data}))['batch']}"
        batch = {"status": "queued"}
        while batch["status"] in ("queued", "running"):
            batch = await self.api.call("GET", path, wait=30)
        expect((batch["status"], batch["error"]), ("success", None), f"end of the job {job}")
        return batch

    async def call_web_job(self, number: int) -> None:
        async with self.api.session.post(f"{self.api.url}/web/{TENANT}/sync", json=number) as response:
            expect((await response.json()).get("status"), "success", "end of the synchronous job")

    async def run_event(self, number: int) -> None:
        """Looks for the batch's end in PostgreSQL itself, so that looking adds no round trip of the cluster's."""
        [event] = (await self.api.call("POST", "/events", _event("pipeline", number)))["event_ids"]
        await self.sink.wait_for(number + 1)
        ending = "SELECT status FROM batches WHERE event_id = $1 AND finished_at IS NOT NULL"
        while not (status := await self.database.fetchval(ending, event)):
            pass
        expect(status, "success", "end of the pipeline")

    async def _work(self, row: Row, count: int) -> list[float]:
        match row:
            case Row.PIPELINE_BULK | Row.PIPELINE_SINGLE | Row.PIPELINE_KEYS:
                await self.publish(count, lambda _: _job_of(row), 1 if row is Row.PIPELINE_SINGLE else BULK_EVENTS)
                await self.sink.wait_for(count)
                await self.settle()
                return []
            case Row.FAN_OUT:
                await self.run_job("fan-out", list(range(count)))
                return []
            case Row.LATENCY_SYNC:
                return await in_lanes(1, range(count), self.call_web_job)
            case Row.LATENCY_QUEUED:
                return await in_lanes(1, range(count), lambda number: self.run_job("queued", number))
            case Row.LATENCY_EVENT:
                return await in_lanes(1, range(count), self.run_event)

    async def _check_pipelines(self, job: str, since: str, count: int) -> None:
        succeeded = await self.api.items("/batches", job=job, status="success", since=since)
        expect(len(succeeded), count, "number of successful batches")
        newest = await self.api.call("GET", f"/batches/{succeeded[0]['id']}")
        expect(newest["actions"][-1]["result"], {"content": "done-true"}, "result of the pipeline")


@asynccontextmanager
async def load_on(rig: Cluster, *also_watched: Process) -> AsyncIterator[Load]:
    """Starts a sink, and makes a tenant that has the workloads' jobs."""
    with SinkServer(rig.postgres.data_dir) as sink:
        async with operator_of(rig.services) as operator, database_of(rig) as database:
            api = await operator.new_tenant(TENANT, max_running=MAX_RUNNING)
            watched = [*rig.services.processes, rig.postgres, rig.kafka, sink, *also_watched]
            watched += filter(None, [rig.delay])
            load = Load(rig, api, database, SinkClient(api.session, sink.url), watched)
            await load.define_jobs()
            yield load
