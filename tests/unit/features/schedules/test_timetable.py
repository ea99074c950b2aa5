import random
from calendar import monthrange
from datetime import UTC, date, datetime, timedelta
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

import pytest

from hookline.features.schedules.timetable import MINUTE_MS, MOST_CAUGHT_UP, Timetable
from hookline.model.schedule import ScheduleTrigger
from hookline.model.times import DAY_MS, to_ms

HOUR_MS = 60 * MINUTE_MS
# Changes at night, at midnight, by half an hour, in the southern summer, and none.
ZONES = ["Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu", "UTC"]
NOON = to_ms(datetime(2030, 1, 1, 12))


def table(counted_from=0, **settings):
    return Timetable(ScheduleTrigger.model_validate({"type": "schedule", **settings}), counted_from)


def on_the_wall(at_ms, zone):
    return datetime.fromtimestamp(at_ms / 1000, ZoneInfo(zone))


def exists(moment):
    return moment.astimezone(UTC).astimezone(moment.tzinfo).time() == moment.time()


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("by_cron", [False, True])
def test_a_daily_time_fires_once_on_every_day_of_a_year(zone, by_cron):
    rng = random.Random(zone)
    for hour in (0, 1, 2, 3):
        year, minute = rng.randrange(2027, 2060), rng.randrange(60)
        start = {"starts_at": f"{year}-01-01T{hour:02}:{minute:02}", "timezone": zone}
        times = table(**start, **({"cron": f"{minute} {hour} * * *"} if by_cron else {"frequency": "daily"})).after(0)
        for day, at in enumerate(islice(times, 365)):
            moment = on_the_wall(at, zone)
            assert moment.date() == date(year, 1, 1) + timedelta(day)
            assert (moment.hour, moment.minute) == (hour, minute) or not exists(
                moment.replace(hour=hour, minute=minute)
            )


@pytest.mark.parametrize("seed", range(20))
def test_a_month_too_short_for_the_day_fires_on_its_last(seed):
    rng = random.Random(seed)
    zone, day, year = rng.choice(ZONES), rng.randrange(28, 32), rng.randrange(2027, 2101)
    monthly = table(frequency="monthly", starts_at=f"{year}-01-{day}T23:30", timezone=zone)
    by_cron = table(cron="30 12 L * *", starts_at=f"{year}-01-01", timezone=zone)
    for n, at, last_at in zip(range(60), monthly.after(0), by_cron.after(0), strict=False):
        month = year + n // 12, n % 12 + 1
        assert on_the_wall(at, zone).date() == date(*month, min(day, monthrange(*month)[1]))
        assert on_the_wall(last_at, zone).date() == date(*month, monthrange(*month)[1])


def test_yearly_from_a_leap_day_comes_back_to_it():
    times = islice(table(frequency="yearly", starts_at="2028-02-29T09:00Z").after(0), 5)
    assert [on_the_wall(at, "UTC").day for at in times] == [29, 28, 28, 28, 29]


@pytest.mark.parametrize("zone", ZONES)
def test_hourly_counts_elapsed_time(zone):
    times = list(islice(table(NOON, frequency="hourly", timezone=zone).after(0), 24 * 365))
    assert {later - at for at, later in pairwise([NOON, *times])} == {HOUR_MS}


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize(
    "timing",
    [{"frequency": each} for each in ("15_minutes", "daily", "weekly", "monthly", "yearly")]
    + [{"cron": each} for each in ("30 2 * * *", "15,45 0-3 * * 0", "0 */6 * * *", "0 0 L * *")],
    ids=str,
)
def test_the_next_time_is_the_same_from_wherever_it_is_asked(zone, timing):
    rng = random.Random(f"{zone}{timing}")
    timetable = table(starts_at="2030-01-31T02:30", timezone=zone, **timing)
    for at, later in pairwise(islice(timetable.after(0), 400)):
        for asked_at in (at, min(at + 40 * MINUTE_MS, later - 1), rng.randrange(at, later), later - 1):
            assert timetable.next_after(asked_at) == later


@pytest.mark.parametrize("seed", range(30))
def test_catching_up(seed):
    rng = random.Random(seed)
    timing = rng.choice([{"frequency": "hourly"}, {"frequency": "daily"}, {"cron": "30 2 * * *"}])
    tables = {way: table(NOON, timezone=ZONES[seed % 6], catch_up=way, **timing) for way in ("last", "none", "all")}
    due_at = tables["all"].next_after(NOON + rng.randrange(365 * DAY_MS))
    now = due_at + rng.choice([0, 5_000, rng.randrange(3 * DAY_MS)])
    missed = [due_at, *takewhile(lambda at: at <= now, tables["all"].after(due_at))]

    def fired(timetable):
        times, next_run_at = [], due_at
        while next_run_at <= now:
            at, next_run_at = timetable.firing(next_run_at, now)
            times += [at] if at else []
        assert next_run_at == timetable.next_after(now)
        return times

    assert (fired(tables["all"]), fired(tables["last"])) == (missed, missed[-1:])
    assert fired(tables["none"]) == [at for at in missed if now - at <= MINUTE_MS]


def test_decades_of_missed_minutes_are_not_gone_through():
    assert table(cron="* * * * *").firing(MINUTE_MS, NOON) == (NOON, NOON + MINUTE_MS)
    first = table(cron="* * * * *", catch_up="all").firing(MINUTE_MS, NOON).at
    assert first == NOON - (MOST_CAUGHT_UP - 1) * MINUTE_MS


def test_times_end_with_the_calendar():
    assert list(table(frequency="yearly", starts_at="8998-06-01").after(0)) == [
        to_ms(datetime(year, 6, 1)) for year in (8998, 8999)
    ]
    assert table(cron="* * * * *").next_after(to_ms(datetime.max)) is None
