"""Works out when a schedule fires. It never reads the clock: times are arguments."""

from calendar import monthrange
from collections import deque
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import count, takewhile
from typing import NamedTuple

from cronsim import CronSim

from hookline.model.schedule import YEARS, ScheduleTrigger
from hookline.model.times import DAY_MS, to_ms

MINUTE_MS = 60_000
LATE_MS = MINUTE_MS  # a due time counts as missed if a dispatcher finds it later than this
MOST_CAUGHT_UP = 1_000

_ELAPSED_MS = {"15_minutes": 15 * MINUTE_MS, "hourly": 60 * MINUTE_MS}
_DAYS = {"daily": 1, "weekly": 7}
_MONTHS = {"monthly": 1, "yearly": 12}
_END_MS = to_ms(datetime(YEARS.stop, 1, 1))


class Firing(NamedTuple):
    at: int | None  # None if every due time is skipped
    next_run_at: int | None


class Timetable(NamedTuple):
    trigger: ScheduleTrigger
    counted_from: int  # without `starts_at`, the first time is one period after this
    offset_ms: int = 0  # added to every time, for `jitter`

    def after(self, after_ms: int) -> Iterator[int]:
        """The times after `after_ms`, strictly rising, so that a time repeated by a clock change comes once."""
        return (at + self.offset_ms for at in self._without_offset_after(after_ms - self.offset_ms))

    def _without_offset_after(self, after_ms: int) -> Iterator[int]:
        if not self.trigger.has_clock or after_ms >= _END_MS:
            return
        start = self.trigger.starts_at_ms
        if start is not None:
            after_ms = max(after_ms, start - 1)
        elif self.trigger.frequency:
            after_ms = max(after_ms, self.counted_from)
        for at in takewhile(lambda at: at < _END_MS, self._times_from(max(after_ms, 0))):
            if at > after_ms:
                yield (after_ms := at)

    def next_after(self, after_ms: int) -> int | None:
        return next(self.after(after_ms), None)

    def upcoming(self, after_ms: int, next_run_at: int | None, now_ms: int) -> Iterator[int]:
        """Like `after`, but an edited `next_run_at` replaces the regular times between now and then."""
        if next_run_at is not None and next_run_at > now_ms:
            yield from takewhile(lambda at: at <= now_ms, self.after(after_ms))
            if next_run_at > after_ms:
                yield (after_ms := next_run_at)
        yield from self.after(after_ms)

    def firing(self, due_at: int, now_ms: int, busy_since: int | None = None) -> Firing:
        """The time to fire for, now that `due_at` has come, and the next. With `catch_up: all`, that may be due too.

        A time that came while the dispatcher was busy with others was not missed, however long it then waits.
        """
        most = MOST_CAUGHT_UP if self.trigger.catch_up == "all" else 1
        at = self._latest(due_at, now_ms, most)[0]
        is_passed_over = self.trigger.catch_up == "none" and (busy_since or now_ms) - at > LATE_MS
        return Firing(None if is_passed_over else at, self.next_after(at))

    def _latest(self, due_at: int, now_ms: int, most: int) -> deque[int]:
        """The last `most` of the due times. Looks back ever further, so that a long downtime costs little."""
        span_ms = MINUTE_MS
        while True:
            since = max(now_ms - span_ms, due_at)
            found = deque([due_at] if since == due_at else [], maxlen=most)
            found += takewhile(lambda at: at <= now_ms, self.after(since))
            if since == due_at or len(found) == most:
                return found
            span_ms *= 2

    def _times_from(self, near_ms: int) -> Iterator[int]:
        """Begins no later than the first time after `near_ms`."""
        trigger = self.trigger
        near = datetime.fromtimestamp(near_ms // 1000, trigger.zone)
        if trigger.cron:
            return map(to_ms, CronSim(trigger.cron, near))
        frequency, start_ms = str(trigger.frequency), trigger.starts_at_ms or self.counted_from
        if period_ms := _ELAPSED_MS.get(frequency):
            return count(start_ms + max((near_ms - start_ms) // period_ms, 0) * period_ms, period_ms)
        start = trigger.local_start(self.counted_from)
        if days := _DAYS.get(frequency):
            first = max((near_ms - start_ms) // (days * DAY_MS) - 2, 0)
            return (to_ms(start + timedelta(days=n * days)) if n else start_ms for n in count(first))
        months = _MONTHS[frequency]
        first = max(((near.year - start.year) * 12 + near.month - start.month) // months - 1, 0)
        return (to_ms(_months_later(start, n * months)) if n else start_ms for n in count(first))


def _months_later(start: datetime, months: int) -> datetime:
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    return start.replace(year=year, month=month + 1, day=min(start.day, monthrange(year, month + 1)[1]), fold=0)
