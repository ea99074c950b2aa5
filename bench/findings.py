"""The comparison's results, as medians over the rounds, and the tables made of them."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from contestants import CONTESTANTS, DBOS, DISTANT, HOOKLINE, TEMPORAL, TRACED
from display import print_table
from local_cluster.services import SERVICES
from workloads import Result, Row

SIZED_FOR_PER_S = 100_000


class Heading(NamedTuple):
    title: str
    unit: str


HEADINGS = {
    Row.PIPELINE_BULK: Heading("Pipeline, 100 events a request", "runs/s"),
    Row.PIPELINE_SINGLE: Heading("Pipeline, one event a request", "runs/s"),
    Row.PIPELINE_KEYS: Heading("Pipeline, 500 concurrency keys", "runs/s"),
    Row.FAN_OUT: Heading("Fan-out", "elements/s"),
    Row.LATENCY_SYNC: Heading("Latency p50, synchronous", "ms"),
    Row.LATENCY_QUEUED: Heading("Latency p50, queued", "ms"),
    Row.LATENCY_EVENT: Heading("Latency p50, an event to the end of its pipeline", "ms"),
}
COST_TITLES = {
    "rows": "PostgreSQL rows kept",
    "commits": "PostgreSQL commits",
    "wal_bytes": "PostgreSQL WAL",
    "stored_bytes": "PostgreSQL growth",
    "kafka_messages": "Kafka messages",
    "kafka_bytes": "Kafka log",
}


def shown(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.1f}"


@dataclass
class Findings:
    """A result for each round, by row and contestant."""

    results: dict[Row, dict[str, list[Result]]] = field(default_factory=dict)

    def add(self, row: Row, name: str, result: Result) -> None:
        self.results.setdefault(row, {}).setdefault(name, []).append(result)

    def medians(self, row: Row) -> dict[str, float]:
        return {name: statistics.median(each.figure for each in rounds) for name, rounds in self.results[row].items()}

    def lead_over(self, peer: str, row: Row) -> float | None:
        """How many times better Hookline is."""
        medians = self.medians(row)
        if not {HOOKLINE, peer} <= medians.keys():
            return None
        return medians[peer] / medians[HOOKLINE] if row.is_latency else medians[HOOKLINE] / medians[peer]

    def print_tables(self) -> None:
        self._print_figures()
        for name in (HOOKLINE, TRACED, DISTANT):
            if rows := {row: results[name] for row, results in self.results.items() if name in results}:
                _print_costs(CONTESTANTS[name].title, rows)
        pipelines = {row: ran[HOOKLINE] for row, ran in self.results.items() if row.is_pipeline and HOOKLINE in ran}
        if pipelines:
            _print_sizing(pipelines)

    def _print_figures(self) -> None:
        names = [name for name in CONTESTANTS if any(name in ran for ran in self.results.values())]
        peers = [name for name in (DBOS, TEMPORAL) if name in names and HOOKLINE in names]
        head = [*(CONTESTANTS[name].title for name in names), *(f"Against {CONTESTANTS[p].title}" for p in peers)]
        lines = []
        for row, ran in self.results.items():
            cells = [_with_range(ran[name]) if name in ran else "" for name in names]
            leads = [self._lead_cell(peer, row) for peer in peers]
            lines.append([f"{HEADINGS[row].title}, {HEADINGS[row].unit}", *cells, *leads])
        print_table(["Workload", *head], lines)

    def _lead_cell(self, peer: str, row: Row) -> str:
        return f"{lead:.1f}x" if (lead := self.lead_over(peer, row)) else ""


def _with_range(rounds: Sequence[Result]) -> str:
    figures = [each.figure for each in rounds]
    spread = f" ({shown(min(figures))} to {shown(max(figures))})" if len(figures) > 1 else ""
    return shown(statistics.median(figures)) + spread


def _medians(rounds: Iterable[Mapping[str, float]]) -> dict[str, float]:
    first, *_ = rounds = list(rounds)
    return {name: statistics.median(each[name] for each in rounds) for name in first}


def _cpu_ms(rounds: Sequence[Result]) -> dict[str, float]:
    return _medians(each.cpu_ms for each in rounds if each.cpu_ms)


def _costs(rounds: Sequence[Result]) -> dict[str, float]:
    return _medians(asdict(each.costs) for each in rounds if each.costs)


def _print_costs(title: str, rows: Mapping[Row, Sequence[Result]]) -> None:
    cpu, costs = [_cpu_ms(rounds) for rounds in rows.values()], [_costs(rounds) for rounds in rows.values()]
    lines = [[f"{name}, CPU ms", *(f"{each[name]:.3f}" for each in cpu)] for name in cpu[0]]
    lines.append(["All, CPU ms", *(f"{sum(each.values()):.3f}" for each in cpu)])
    for name, label in COST_TITLES.items():
        unit, digits = (", bytes", 0) if name.endswith("bytes") else ("", 2)
        lines.append([label + unit, *(f"{each[name]:,.{digits}f}" for each in costs)])
    print_table([f"{title}, per batch or element", *rows], lines)


def _print_sizing(rows: Mapping[Row, Sequence[Result]]) -> None:
    cpu, costs = [_cpu_ms(rounds) for rounds in rows.values()], [_costs(rounds) for rounds in rows.values()]
    lines = [
        [f"{name}, cores", *(f"{each[name] * SIZED_FOR_PER_S / 1000:.1f}" for each in cpu)]
        for name in (*SERVICES, "postgres", "kafka")
    ]
    for name, label in COST_TITLES.items():
        unit, size = (", MB/s", 1e6) if name.endswith("bytes") else (", per s", 1)
        if name != "commits":  # those grow with the processes, not with the batches
            lines.append([label + unit, *(f"{each[name] * SIZED_FOR_PER_S / size:,.0f}" for each in costs)])
    print_table([f"Calculated for {SIZED_FOR_PER_S:,} batches/s", *rows], lines)
