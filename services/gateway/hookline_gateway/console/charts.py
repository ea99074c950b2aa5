"""The geometry of charts and timelines, in per cent, so that they fit any width."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from hookline.model.values import JsonObject
from hookline_gateway.console.formatting import elapsed_ms

LEAST_VISIBLE = 1.5  # so that one failure among thousands still shows


class Bar(NamedTuple):
    left: float
    width: float
    height: float
    value: int
    step: JsonObject


class Chart(NamedTuple):
    top: int
    bars: list[Bar]


def chart_of(steps: Sequence[JsonObject], measure: str) -> Chart:
    top, width = _round_top(max(step[measure] for step in steps)), 100 / len(steps)
    heights = [max(100 * step[measure] / top, LEAST_VISIBLE) if step[measure] else 0 for step in steps]
    return Chart(top, [Bar(n * width, width, heights[n], step[measure], step) for n, step in enumerate(steps)])


def _round_top(highest: int) -> int:
    """A round number for the top of the axis. It is even, so that the middle line's label is whole too."""
    tops = (digit * 10**power for power in count() for digit in (2, 4, 6, 8, 10))
    return int(next(top for top in tops if top >= highest))


class Span(NamedTuple):
    action: JsonObject
    left: float
    width: float


def spans_of(actions: Sequence[JsonObject], now: str) -> list[Span]:
    """From the first action's start to the last one's end. An open action reaches to `now`."""
    if not actions:
        return []
    start = min(action["started_at"] for action in actions)
    whole_ms = max(1, *(elapsed_ms(start, action["finished_at"] or now) for action in actions))
    spans = []
    for action in actions:
        width = max(100 * elapsed_ms(action["started_at"], action["finished_at"] or now) / whole_ms, LEAST_VISIBLE)
        spans.append(Span(action, min(100 * elapsed_ms(start, action["started_at"]) / whole_ms, 100 - width), width))
    return spans


class Stop(NamedTuple):
    where: str
    since: str
    until: str


def stops_in(log: Sequence[JsonObject], now: str) -> list[Stop]:
    """The times for which a batch stood at a gate, was paused, or held its place after a failure."""
    steps = [entry for entry in log if entry["type"] != "warned"]
    ends = [*(entry["at"] for entry in steps[1:]), now]
    return [Stop(where, entry["at"], end) for entry, end in zip(steps, ends, strict=True) if (where := _stop_at(entry))]


def _stop_at(entry: JsonObject) -> str | None:
    if entry["type"] == "held":
        return str(entry["data"]["gates"][0]["kind"])
    if entry["type"] == "paused":
        return "paused"
    return "holding" if entry["data"].get("holds") else None
