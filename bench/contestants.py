"""Each contestant starts fresh servers, runs the rows that it is given, and stops them."""

import json
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from delay import ROUND_TRIP_MS, DistantPostgres
from hookline_load import load_on
from local_cluster import programs
from local_cluster.ports import HOST, free_port, is_listening
from local_cluster.postgres import Postgres, temporary_data_dir
from local_cluster.process import Command, Process
from rig import cluster
from sink_server import SinkClient, SinkServer
from workloads import Result, Row

Measure = Callable[[Row, int], Awaitable[Result]]

TEMPORAL_SETTINGS = {
    "system.enableEagerWorkflowStart": True,
    "history.transferProcessorMaxPollRPS": 1000,  # at the default, a queued task waits up to 50 ms
    "matching.numTaskqueueWritePartitions": 1,
    "matching.numTaskqueueReadPartitions": 1,
    "frontend.enableServerVersionCheck": False,
}


class TemporalServer(Process):
    """The development server, on a SQLite file that is synced at each commit."""

    def __init__(self, data_dir: Path) -> None:
        super().__init__("temporal", data_dir, free_port())
        self.address = f"{HOST}:{self.port}"

    def prepare(self) -> Command:
        options = [
            *("--headless", "--log-level=error", f"--ip={HOST}", f"--port={self.port}"),
            *(f"--http-port={free_port()}", f"--metrics-port={free_port()}"),
            f"--db-filename={self.data_dir / 'temporal.db'}",
            *("--sqlite-pragma=journal_mode=WAL", "--sqlite-pragma=synchronous=FULL"),
            *(f"--dynamic-config-value={name}={json.dumps(value)}" for name, value in TEMPORAL_SETTINGS.items()),
        ]
        environment = os.environ | {"HOME": str(self.data_dir), "GOGC": "200", "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        return Command([programs.program("temporal", "temporalio-cli"), "server", "start-dev", *options], environment)

    def is_ready(self) -> bool:
        return is_listening(self.port)


@asynccontextmanager
async def hookline(is_distant: bool = False) -> AsyncIterator[Measure]:
    with cluster(is_distant=is_distant) as rig:
        async with load_on(rig) as load:
            yield load.measure


@asynccontextmanager
async def hookline_traced() -> AsyncIterator[Measure]:
    with temporary_data_dir() as folder, SinkServer(folder, "trace receiver") as receiver:
        settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}
        with cluster(settings=settings) as rig:
            async with load_on(rig, receiver) as load:
                yield load.measure
                rig.services.stop()  # which sends the last spans
                if not await SinkClient(load.api.session, receiver.url).trace_bytes():
                    raise SystemExit("The traced cluster sent no traces, so its figures say nothing about tracing")


@asynccontextmanager
async def dbos(is_distant: bool = False) -> AsyncIterator[Measure]:
    with (
        temporary_data_dir() as folder,
        SinkServer(folder) as sink,
        Postgres(folder) as postgres,
        DistantPostgres(folder, postgres) if is_distant else nullcontext(postgres) as server,
    ):
        yield _in_own_process("peer_dbos.py", server.url, sink)


@asynccontextmanager
async def temporal() -> AsyncIterator[Measure]:
    with temporary_data_dir() as folder, SinkServer(folder) as sink, TemporalServer(folder) as server:
        yield _in_own_process("peer_temporal.py", server.address, sink)


def _in_own_process(script: str, server: str, sink: SinkServer) -> Measure:
    results: dict[tuple[Row, int], Result] = {}

    async def measure(row: Row, count: int) -> Result:
        """DBOS and Temporal are called as libraries, not over HTTP, so one run fills both pipeline rows."""
        work = Row.PIPELINE_BULK if row.is_pipeline else row
        if (work, count) not in results:
            command = [sys.executable, str(Path(__file__).with_name(script)), server, sink.url, work, str(count)]
            printed = subprocess.check_output(command)
            results[work, count] = msgspec.json.decode(printed.splitlines()[-1], type=Result)
        return results[work, count]

    return measure


class Contestant(NamedTuple):
    """A system to measure. `sizes` are chosen so that each row takes it some seconds."""

    title: str
    started: Callable[[], AbstractAsyncContextManager[Measure]]
    sizes: dict[Row, int]


def _sizes(pipeline: int, fan_out: int, latency: int) -> dict[Row, int]:
    """For the rows that every system runs."""
    pipelines = dict.fromkeys((Row.PIPELINE_BULK, Row.PIPELINE_SINGLE), pipeline)
    return pipelines | {Row.FAN_OUT: fan_out} | dict.fromkeys((Row.LATENCY_SYNC, Row.LATENCY_QUEUED), latency)


HOOKLINE, TRACED, DBOS, TEMPORAL = "hookline", "hookline-traced", "dbos", "temporal"
DISTANT, DISTANT_DBOS = "hookline-distant", "dbos-distant"
CONTESTANTS = {
    HOOKLINE: Contestant("Hookline", hookline, _sizes(10_000, 10_000, 500) | {Row.LATENCY_EVENT: 200}),
    TRACED: Contestant("Hookline, traced", hookline_traced, {Row.PIPELINE_BULK: 10_000}),
    DISTANT: Contestant(
        f"Hookline, {ROUND_TRIP_MS} ms away",
        partial(hookline, is_distant=True),
        {Row.PIPELINE_BULK: 10_000, Row.PIPELINE_KEYS: 10_000, Row.LATENCY_EVENT: 200},
    ),
    DBOS: Contestant("DBOS", dbos, _sizes(2_000, 2_000, 500)),
    DISTANT_DBOS: Contestant(
        f"DBOS, {ROUND_TRIP_MS} ms away", partial(dbos, is_distant=True), {Row.PIPELINE_BULK: 1_500}
    ),
    TEMPORAL: Contestant("Temporal", temporal, _sizes(600, 2_000, 200)),
}
