"""Answers a Prometheus scrape.

Gauges are read only then, so a process that nobody scrapes makes no queries for them.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from itertools import accumulate

import structlog
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client import Metric as Exposed
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from hookline.adapters.bus.interface import Bus
from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.adapters.telemetry.busiest import OTHERS, largest_by_tenant
from hookline.adapters.telemetry.names import Metric
from hookline.adapters.telemetry.series import Labels, Series
from hookline.core.monitoring.backlog import OutboxWatch, count_held, count_parked
from hookline.core.monitoring.telemetry import Telemetry
from hookline.core.worker.dead_letters import count_dead_letters
from hookline.model.errors import UnavailableError
from hookline.model.topics import Topic

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
PATIENCE_S = 2  # with a slow database, a scrape gets the last values
REST_FACTOR = 20  # a count that took t is not repeated for 20 t, to spare the database

Gauges = dict[Metric, Mapping[Labels, float]]
Readiness = Callable[[], Awaitable[dict[str, bool]]]

logger = structlog.get_logger()


class Backlog:
    """The gauges of the whole cluster."""

    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._outbox = OutboxWatch(database)
        self._gauges: Gauges = {}
        self._looking: asyncio.Task[None] | None = None
        self._rest_until = 0

    async def gauges(self) -> Gauges:
        if self._looking is None or (self._looking.done() and self._clock.now_ms() >= self._rest_until):
            self._looking = asyncio.create_task(self._look())
        await asyncio.wait([self._looking], timeout=PATIENCE_S)
        return self._gauges

    async def _look(self) -> None:
        database, began = self._database, self._clock.now_ms()
        none_parked: dict[Labels, float] = {(OTHERS, topic): 0 for topic in Topic if topic is not Topic.DEAD_LETTERS}
        try:
            self._gauges = {
                Metric.OUTBOX_AGE: {(): await self._outbox.age_ms(began) / 1000},
                Metric.PARKED: none_parked | largest_by_tenant(await count_parked(database)),
                Metric.HELD: {(OTHERS,): 0} | largest_by_tenant(await count_held(database)),
                Metric.DEAD_LETTERS: {(): await count_dead_letters(database)},
            }
        except UnavailableError as error:
            logger.warning("metrics.look_failed", reason=str(error))
            self._gauges = {}
        else:
            self._rest_until = began + REST_FACTOR * (self._clock.now_ms() - began)


class Exposition(Collector):
    def __init__(
        self, telemetry: Telemetry, bus: Bus, clock: Clock, readiness: Readiness, backlog: Backlog | None
    ) -> None:
        self._telemetry = telemetry
        self._bus = bus
        self._clock = clock
        self._readiness = readiness
        self._backlog = backlog
        self._gauges: Gauges = {}
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    async def text(self) -> bytes:
        checks = await self._readiness()
        of_cluster = await self._backlog.gauges() if self._backlog and checks["database"] else {}
        self._gauges = of_cluster | {
            Metric.READY: {(check,): passed for check, passed in checks.items()},
            Metric.LAG: {(topic,): lag for topic, lag in self._bus.lag().items()},
        }
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Exposed]:
        yield from map(_counted, self._telemetry.series(self._clock.now_ms()))
        for metric, values in self._gauges.items():
            gauge = GaugeMetricFamily(metric.value.name, metric.value.meaning, labels=metric.value.labels)
            for labels, value in values.items():
                gauge.add_metric(labels, value)
            yield gauge


def _counted(series: Series) -> Exposed:
    name, kind, label_names, meaning, buckets = series.metric.value
    if kind == "counter":
        counter = CounterMetricFamily(name, meaning, labels=label_names)
        for labels, [count] in series.rows.items():
            counter.add_metric(labels, count)
        return counter
    histogram = HistogramMetricFamily(name, meaning, labels=label_names)
    bounds = [floatToGoString(bound) for bound in (*buckets, float("inf"))]  # type: ignore[no-untyped-call]
    for labels, (*counts, total) in series.rows.items():
        histogram.add_metric(labels, list(zip(bounds, accumulate(counts), strict=True)), total)
    return histogram
