"""Reads the tenants' upstream Kafka topics, with a worker for each source."""

import asyncio
from functools import partial

import structlog

from hookline.bus.interface import Delivery, Upstream
from hookline.intake.upstream import upstream_event
from hookline.model.errors import UnavailableError
from hookline.model.events import Event
from hookline.runner.worker import Worker
from hookline.runtime import Runtime
from hookline.store.sources import Source, all_sources
from hookline_dispatcher.dispatch import dispatch

LOOK_EVERY_MS = 1_000

logger = structlog.get_logger()


class SourceWorker(Worker):
    def __init__(self, runtime: Runtime, source: Source) -> None:
        super().__init__(runtime, Upstream(source.topic, source.tenant), partial(dispatch, runtime))
        self._source = source

    async def _read(self, delivery: Delivery) -> Event | None:
        return upstream_event(delivery, self._source, self._runtime.clock, self._runtime.settings)


async def read_sources(runtime: Runtime) -> None:
    """Keeps the workers in step with the sources. When cancelled, each finishes what it has in hand."""
    if not runtime.bus.reads_upstream:
        return
    reading: dict[Source, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as tasks:
        while True:
            try:
                wanted = await all_sources(runtime.database)
            except UnavailableError as error:
                logger.warning("sources.look_failed", reason=str(error))
                wanted = set(reading)
            for source in reading.keys() - wanted:
                logger.info("source.stopped", tenant=source.tenant, topic=source.topic)
                reading.pop(source).cancel()
            for source in wanted - reading.keys():
                logger.info("source.started", tenant=source.tenant, topic=source.topic, format=source.format)
                reading[source] = tasks.create_task(SourceWorker(runtime, source).run())
            await runtime.clock.sleep_until(runtime.clock.now_ms() + LOOK_EVERY_MS)
