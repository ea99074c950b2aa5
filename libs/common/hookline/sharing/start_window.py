"""Keeps the work that competes for the event loop small, so that whatever starts next is not far back in the queue.

Each step of a batch waits for the same step of all the others in hand, since they share the loop, the reads and the
commits. So a worker starts more only while few are at work. Those that wait for something else do not count.
"""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from time import thread_time

WIDEST = 64  # enough for commits to be large, and so cheap for each
NARROWEST = 16
WIDENS_BY = 4

TICK_S = 0.01
ON_TIME_S = 0.003
TOO_LATE_S = 0.03
# A cohort ends after this many ticks, of which one on time counts as ten: the loop had nothing to do for it.
COHORT_TICKS = 100
ON_TIME_TICKS = 10


class Cohort:
    """The work that started at about the same time."""

    __slots__ = ("_on_room", "at_work")

    def __init__(self, on_room: Callable[[], None]) -> None:
        self.at_work = 0
        self._on_room = on_room

    def leave(self, count: int) -> None:
        self.at_work -= count
        self._on_room()


own_cohort: ContextVar[Cohort | None] = ContextVar("own_cohort", default=None)


class WaitingElsewhere:
    """A block in which the current task only waits, as for a call's answer, so that other work may start."""

    __slots__ = ("_cohort",)

    def __enter__(self) -> None:
        self._cohort = own_cohort.get()
        if self._cohort:
            self._cohort.leave(1)

    def __exit__(self, *_: object) -> None:
        if self._cohort:
            self._cohort.at_work += 1


class StartWindow:
    """Counts the two newest cohorts. Anything older is taken to be waiting, even if it has not said so.

    The window narrows while the loop runs its timers late, as it does when each piece of work is heavy.
    """

    def __init__(self, on_room: Callable[[], None]) -> None:
        self.width = WIDEST
        self._on_room = on_room
        self._newest, self._older = Cohort(on_room), Cohort(on_room)
        self._ticks = 0
        self._is_ticking = False

    @property
    def at_work(self) -> int:
        """One batch may wait for several calls at once, which takes its cohort below zero."""
        return max(self._newest.at_work, 0) + max(self._older.at_work, 0)

    def enter(self, count: int) -> Cohort:
        self._newest.at_work += count
        if not self._is_ticking:
            self._tick_if_busy(None)
        return self._newest

    def narrow(self) -> None:
        self.width = NARROWEST

    def _tick_if_busy(self, cpu_s: float | None) -> None:
        self._is_ticking = self.at_work >= NARROWEST
        if self._is_ticking:
            loop = asyncio.get_running_loop()
            loop.call_later(TICK_S, self._tick, loop.time() + TICK_S, cpu_s or thread_time())

    def _tick(self, due_s: float, cpu_before_s: float) -> None:
        late_s, cpu_s = asyncio.get_running_loop().time() - due_s, thread_time()
        # A narrow window costs CPU, so it is no cure for a process that is late because it was given none.
        if min(late_s, cpu_s - cpu_before_s) > TOO_LATE_S:
            self.width = max(self.width * 3 // 4, NARROWEST)
        else:
            self.width = min(self.width + WIDENS_BY, WIDEST)
        self._ticks += ON_TIME_TICKS if late_s < ON_TIME_S else 1
        if self._ticks >= COHORT_TICKS:
            self._newest, self._older, self._ticks = Cohort(self._on_room), self._newest, 0
        self._tick_if_busy(cpu_s)
        self._on_room()
