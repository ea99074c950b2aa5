"""The work that every contestant is given, and what is noted of it."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

IN_FLIGHT = 64
DEADLINE_S = 600


class Row(StrEnum):
    PIPELINE_BULK = "pipeline-bulk"
    PIPELINE_SINGLE = "pipeline-single"
    PIPELINE_KEYS = "pipeline-keys"
    FAN_OUT = "fan-out"
    LATENCY_SYNC = "latency-sync"
    LATENCY_QUEUED = "latency-queued"
    LATENCY_EVENT = "latency-event"

    @property
    def is_pipeline(self) -> bool:
        return self in (Row.PIPELINE_BULK, Row.PIPELINE_SINGLE, Row.PIPELINE_KEYS)

    @property
    def is_latency(self) -> bool:
        return self in (Row.LATENCY_SYNC, Row.LATENCY_QUEUED, Row.LATENCY_EVENT)

    def labels(self, count: int) -> list[str]:
        """What the sink must have been sent."""
        if self in (Row.LATENCY_SYNC, Row.LATENCY_QUEUED):
            return []
        return [f"{'item' if self is Row.FAN_OUT else 'order'}-{n}" for n in range(count)]


@dataclass(frozen=True)
class Costs:
    """The cost of one batch or element. `rows` counts those that remain afterwards."""

    rows: float
    commits: float
    wal_bytes: float
    stored_bytes: float
    kafka_messages: float
    kafka_bytes: float


@dataclass(frozen=True)
class Result:
    count: int
    seconds: float
    p50_ms: float | None = None
    p99_ms: float | None = None
    cpu_ms: dict[str, float] | None = None  # of one batch or element, by process
    costs: Costs | None = None

    @property
    def figure(self) -> float:
        """The median of a latency, else the rate per second."""
        return self.count / self.seconds if self.p50_ms is None else self.p50_ms


async def in_lanes(lanes: int, numbers: Iterable[int], run: Callable[[int], Awaitable[object]]) -> list[float]:
    """Keeps `lanes` runs in flight. Gives the milliseconds of each."""
    waiting, took_ms = iter(numbers), list[float]()

    async def work() -> None:
        for number in waiting:
            start = time.perf_counter()
            await run(number)
            took_ms.append((time.perf_counter() - start) * 1000)

    await asyncio.gather(*(work() for _ in range(lanes)))
    return took_ms


async def timed(row: Row, count: int, work: Awaitable[list[float]]) -> Result:
    start = time.perf_counter()
    took_ms = await asyncio.wait_for(work, DEADLINE_S)
    seconds = time.perf_counter() - start
    if not row.is_latency:
        return Result(count, seconds)
    percentiles = statistics.quantiles(took_ms, n=100, method="inclusive")
    return Result(count, seconds, percentiles[49], percentiles[98])


def expect(got: object, wanted: object, what: str) -> None:
    if got != wanted:
        raise SystemExit(f"Wrong {what}: {got!r}, not {wanted!r}")
