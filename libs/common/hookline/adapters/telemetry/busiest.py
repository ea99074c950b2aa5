"""Bounds the metrics by tenant: the busiest tenants get series of their own, and the rest share one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from heapq import nlargest

from hookline.adapters.telemetry.series import Labels, Series

MOST_TENANTS = 20
OTHERS = "(other)"  # no tenant can have this name
HALF_LIFE_MS = 300_000
# Tenants that have a series count this many times, so that two near the cut do not swap at every scrape.
HEAD_START = 2


class Busiest:
    """Counts since the last scrape are added under the label that their tenant has now, so no counter falls."""

    def __init__(self, recent: Sequence[Series]) -> None:
        self._recent = recent
        self._totals = [Series(series.metric) for series in recent]
        self._shown = [Series(series.metric) for series in recent]
        self._scores: dict[str, float] = {}
        self._named: set[str] = set()
        self._scored_at = 0

    def series(self, now_ms: int) -> list[Series]:
        self._choose(now_ms)
        self._shown = list(map(self._show, self._recent, self._totals, self._shown))
        return self._shown

    def _show(self, recent: Series, total: Series, last_shown: Series) -> Series:
        """Prometheus sees no increase in a series' first sample, so a new one shows its counts a scrape later."""
        shown, before = Series(total.metric), total.rows.copy()
        for (tenant, *rest), row in recent.rows.items():
            total.merge((tenant if tenant in self._named else OTHERS, *rest), row)
        recent.rows.clear()
        for labels, row in total.rows.items():
            if labels[0] in self._named or labels[0] == OTHERS:
                shown.rows[labels] = row if labels in last_shown.rows else before[labels]
        return shown

    def _choose(self, now_ms: int) -> None:
        fading = 0.5 ** (max(now_ms - self._scored_at, 0) / HALF_LIFE_MS)
        scores = defaultdict(float, {tenant: score * fading for tenant, score in self._scores.items()})
        for series in self._recent:
            for labels in series.rows:
                scores[labels[0]] += series.count(labels)
        named = self._named
        self._named = set(nlargest(MOST_TENANTS, scores, lambda t: scores[t] * (HEAD_START if t in named else 1)))
        self._scores = {tenant: score for tenant, score in scores.items() if score >= 1 or tenant in self._named}
        self._scored_at = now_ms


def largest_by_tenant(values: Mapping[Labels, float]) -> dict[Labels, float]:
    """The same for a gauge, which needs no history: the largest tenants by name, and the rest summed."""
    totals, shown = defaultdict[str, float](float), defaultdict[Labels, float](float)
    for (tenant, *_), value in values.items():
        totals[tenant] += value
    named = set(nlargest(MOST_TENANTS, totals, totals.__getitem__))
    for (tenant, *rest), value in values.items():
        shown[tenant if tenant in named else OTHERS, *rest] += value
    return shown
