"""The installations that the rows run on."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from enum import Enum
from pathlib import Path
from typing import NamedTuple

import aiohttp
import asyncpg

from local_cluster.ports import HOST, free_port
from local_cluster.postgres import temporary_data_dir
from local_cluster.process import Command
from local_cluster.seaweed import Seaweed
from local_cluster.services import Service
from neighbourhood.memory_limits import chart_limits
from neighbourhood.store_proxy import StoreProxy
from rig import Api, Sink, cluster
from sink_server import SinkServer


class Setup(Enum):
    CLUSTER = "a cluster"
    CLUSTER_WITH_S3 = "a cluster with an S3 server"
    CLUSTER_OF_ITS_OWN = "a cluster that no other row uses afterwards"
    EMBEDDED = "hookline dev"


class Stage(NamedTuple):
    operator: Api
    services: Sequence[Service]
    sink: Sink  # for the neighbours
    quiet_sink: SinkServer
    database: asyncpg.Connection | None = None
    store: StoreProxy | None = None


class _Embedded(Service):
    operator_key = "the-operator-key-of-the-benchmark"

    def __init__(self, folder: Path) -> None:
        super().__init__("dev", "dev", folder, free_port(), {**os.environ, "HOOKLINE_OPERATOR_KEY": self.operator_key})

    def prepare(self) -> Command:
        arguments = ["dev", "--port", str(self.port), "--data-dir", str(self.data_dir / "state")]
        return Command([self.program, *arguments], self.environment)


@asynccontextmanager
async def staged(setup: Setup) -> AsyncIterator[Stage]:
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(temporary_data_dir())
        sinks = await stack.enter_async_context(Sink().serving()), stack.enter_context(SinkServer(folder))
        session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(900))
        await stack.enter_async_context(session)
        if setup is Setup.EMBEDDED:
            server = stack.enter_context(_Embedded(folder))
            yield Stage(Api(session, server.url, server.operator_key), [server], *sinks)
            return
        store, settings = None, {}
        if setup is Setup.CLUSTER_WITH_S3:
            seaweed = stack.enter_context(Seaweed(folder))
            store = StoreProxy(seaweed.port)
            store.start()
            settings = seaweed.environment | {"AWS_ENDPOINT_URL_S3": f"http://{HOST}:{store.port}"}
        _, postgres, services, _ = stack.enter_context(cluster(settings=settings, memory_limits=chart_limits()))
        database = await asyncpg.connect(postgres.url)
        stack.push_async_callback(database.close)
        yield Stage(Api(session, services.url, services.operator_key), services.processes, *sinks, database, store)
