import random
from collections import Counter

from hookline.adapters.telemetry.busiest import HALF_LIFE_MS, MOST_TENANTS, OTHERS, Busiest, largest_by_tenant
from hookline.adapters.telemetry.metrics import Metrics
from hookline.adapters.telemetry.names import Metric
from hookline.adapters.telemetry.series import Series
from hookline.adapters.telemetry.stream_changes import StreamChange
from hookline.engine.evolve import fold
from hookline.model.entries import (
    ActionEnded,
    ActionStarted,
    AttemptFailed,
    BatchCreated,
    Ended,
    Held,
    Retried,
    Started,
    Status,
)
from hookline.model.events import Event
from hookline.model.gates import Gate
from tests.support.checkout import CHECKOUT

CREATED = BatchCreated(1_000, "main", 1, Event("acme", "event", "tick", 500, "0" * 32))


def counted(*commits):
    metrics, log = Metrics(), []
    for entries in commits:
        before, after = fold(log) if log else None, fold([*log, *entries])
        metrics.count_change(StreamChange("acme", "batch", log, entries, before, after, None))
        log = [*log, *entries]
    return metrics


def counts_and_sums(series):
    return {labels: (series.count(labels), row[-1]) for labels, row in series.rows.items()}


def test_an_action_is_timed_with_its_retries_and_one_without_a_start_from_the_last_entry():
    metrics = counted(
        [CREATED],
        [Started(2_000), ActionStarted(2_000, "bill", "http_request", "process")],
        [AttemptFailed(3_000, "bill", "503", 4_000)],
        [ActionStarted(4_000, "bill", "http_request", "process")],
        [
            ActionEnded(5_000, "bill", "http_request", Status.SUCCESS),
            ActionEnded(5_250, "say", "render_template", Status.ERROR),
        ],
    )
    assert counts_and_sums(metrics.action_time) == {
        ("http_request", "success"): (1, 3),
        ("render_template", "error"): (1, 0.25),
    }
    assert metrics.retries.count(()) == 1


def test_a_retried_batch_ends_twice_and_has_one_start_delay_from_its_event():
    metrics = counted(
        [CREATED],
        [Started(2_000), Ended(2_000, Status.ERROR)],
        [Retried(60_000, 1, 2)],
        [Started(61_000), Ended(61_000, Status.SUCCESS)],
    )
    assert counts_and_sums(metrics.start_delay) == {(): (1, 1.5)}
    assert [metrics.batches.count((status,)) for status in ("success", "error", "skipped")] == [1, 1, 0]


def test_time_at_each_gate_is_no_start_delay():
    debounce, throttle = Gate("debounce", "a", ""), Gate("throttle", "b", "")
    metrics = counted([CREATED, Held(1_000, (debounce, throttle))], [Held(6_000, (throttle,))], [Started(8_000)])
    assert counts_and_sums(metrics.gate_time) == {("debounce",): (1, 5), ("throttle",): (1, 2)}
    assert metrics.start_delay.count(()) == 0


def test_a_bucket_holds_its_bound_and_a_clock_that_is_behind_takes_nothing_from_the_sum():
    series = Series(Metric.COMMIT_SIZE)
    for value in (-3, 1, 2, 1_000_000):
        series.observe(value)
    assert series.rows[()] == [2, 1, *[0] * 9, 1, 1_000_003]


class Scraped:
    def __init__(self):
        self.events = Series(Metric.TENANT_EVENTS)
        self._busiest, self._now_ms = Busiest([self.events]), 0

    def after(self, counts, pause_ms=15_000):
        for tenant in Counter(counts).elements():
            self.events.add(tenant)
        self._now_ms += pause_ms
        [shown] = self._busiest.series(self._now_ms)
        return {tenant: count for (tenant,), [count] in shown.rows.items()}


def test_a_tenants_first_work_is_seen_as_an_increase():
    scraped = Scraped()
    assert [scraped.after({"acme": 7}), scraped.after({}), scraped.after({"acme": 1})] == [
        {"acme": count} for count in (0, 7, 8)
    ]


def test_a_newly_busy_tenant_takes_the_place_of_one_that_has_gone_quiet():
    scraped, crowd = Scraped(), {f"t{number}": 100 for number in range(MOST_TENANTS)}
    scraped.after(crowd)
    assert "new" not in scraped.after({"new": 150})
    assert "new" in scraped.after({"new": 150}, HALF_LIFE_MS)


def test_among_thousands_of_tenants_few_are_named_and_no_series_falls():
    scraped, chance, highest = Scraped(), random.Random(1), {}
    for _ in range(100):
        work = {f"t{chance.randrange(5_000)}": int(chance.paretovariate(1)) % 1_000 for _ in range(200)}
        shown = scraped.after(work, chance.randrange(2 * HALF_LIFE_MS))
        assert len(shown) == MOST_TENANTS + 1
        assert all(count >= highest.get(tenant, 0) for tenant, count in shown.items())
        highest |= shown
    assert len(highest) > 5 * MOST_TENANTS


def test_a_gauge_names_its_largest_tenants_and_keeps_its_total():
    values = {(f"t{number}", topic): number for number in range(1, 101) for topic in ("batches", "mail")}
    shown = largest_by_tenant(values)
    assert {tenant for tenant, _ in shown} == {OTHERS, *(f"t{100 - rank}" for rank in range(MOST_TENANTS))}
    assert sum(shown.values()) == sum(values.values())


def test_the_manuals_table_is_the_list_of_names():
    page = (CHECKOUT / "docs/reference/observability.md").read_text()
    assert [line for line in page.splitlines() if line.startswith("| `hookline_")] == [
        f"| `{name}` | {kind} | {', '.join(labels)} | {meaning} |"
        for name, kind, labels, meaning, _ in (metric.value for metric in Metric)
    ]
