"""What the project asks of the comparison's figures."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from contestants import DBOS, DISTANT, HOOKLINE, TRACED
from delay import ROUND_TRIP_MS
from display import print_table
from findings import HEADINGS, Findings
from workloads import Row

Figure = tuple[str, Row]  # a contestant's median


class Target(NamedTuple):
    title: str
    compared: tuple[Figure, Figure]
    bound: float
    form: str
    compare: Callable[[float, float], float] = lambda first, second: first / second
    is_upper_bound: bool = False


def _lead(row: Row, times: float) -> Target:
    ours, theirs = (HOOKLINE, row), (DBOS, row)
    return Target(
        f"{HEADINGS[row].title}, against DBOS", (theirs, ours) if row.is_latency else (ours, theirs), times, "{:.1f}x"
    )


_BULK = Row.PIPELINE_BULK
TARGETS = [
    _lead(_BULK, 8),
    _lead(Row.PIPELINE_SINGLE, 5),
    _lead(Row.FAN_OUT, 3),
    _lead(Row.LATENCY_SYNC, 1),
    _lead(Row.LATENCY_QUEUED, 1),
    Target("Distant pipeline, of its speed on loopback", ((DISTANT, _BULK), (HOOKLINE, _BULK)), 0.8, "{:.0%}"),
    Target("Distant keys, of the pipeline there", ((DISTANT, Row.PIPELINE_KEYS), (DISTANT, _BULK)), 0.7, "{:.0%}"),
    Target(
        "Round trips from an event to its end",
        ((DISTANT, Row.LATENCY_EVENT), (HOOKLINE, Row.LATENCY_EVENT)),
        10,
        "{:.1f}",
        lambda distant_ms, near_ms: (distant_ms - near_ms) / ROUND_TRIP_MS,
        is_upper_bound=True,
    ),
    Target("Traced pipeline, of untraced", ((TRACED, _BULK), (HOOKLINE, _BULK)), 0.75, "{:.0%}"),
]


def print_targets(findings: Findings) -> None:
    lines = []
    for target in TARGETS:
        with suppress(KeyError):  # one of its two figures was not asked for
            found = target.compare(*(findings.medians(row)[name] for name, row in target.compared))
            is_met = found <= target.bound if target.is_upper_bound else found >= target.bound
            lines.append([target.title, *map(target.form.format, (found, target.bound)), "met" if is_met else "missed"])
    if lines:
        print_table(["Target", "Measured", "Asked", ""], lines)
