"""Whether a connection is up, and when one that is down is tested."""

from typing import NamedTuple

from msgspec import Struct

FAILURES_UNTIL_DOWN = 5
FIRST_PAUSE_MS = 1_000
MOST_PAUSE_MS = 60_000


class Answered(Struct, frozen=True):
    """The system gave an answer other than "not now"."""


class Inconclusive(Struct, frozen=True):
    """The attempt failed in a way that is the request's own, and that says nothing of the system."""


class Unavailable(NamedTuple):
    error: str
    held_until: int = 0  # by its `Retry-After`
    answered_at: int = 0  # when the caller's process last had an answer. Most are not reported


Report = Answered | Inconclusive | Unavailable


class Breaker(Struct, omit_defaults=True):
    is_down: bool = False
    since: int = 0
    failures: int = 0  # in a row
    failed_at: int = 0
    last_error: str | None = None
    held_until: int = 0
    pause_ms: int = 0
    probe_at: int = 0

    @property
    def opens_at(self) -> int:
        """No call starts before then."""
        return max(self.held_until, self.probe_at)

    def take(self, report: Report, is_probe: bool, now_ms: int) -> None:
        if isinstance(report, Answered):
            self.failures = 0
            if self.is_down:
                self.is_down, self.since, self.pause_ms, self.probe_at = False, now_ms, 0, 0
            return
        if self.is_down and is_probe:
            self._pause(min(2 * self.pause_ms, MOST_PAUSE_MS), now_ms)
        if isinstance(report, Inconclusive):
            return
        if report.answered_at > self.failed_at and not self.is_down:
            self.failures = 0
        self.failures += 1
        self.failed_at, self.last_error = now_ms, report.error
        self.held_until = max(self.held_until, report.held_until)
        if not self.is_down and self.failures >= FAILURES_UNTIL_DOWN:
            self.is_down, self.since = True, now_ms
            self._pause(FIRST_PAUSE_MS, now_ms)

    def test_soon(self, now_ms: int) -> None:
        """After a save, which may have mended what was wrong."""
        self.held_until = 0
        if self.is_down:
            self.pause_ms, self.probe_at = FIRST_PAUSE_MS, now_ms

    def _pause(self, pause_ms: int, now_ms: int) -> None:
        self.pause_ms, self.probe_at = pause_ms, now_ms + pause_ms
