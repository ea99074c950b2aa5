import random
from collections import Counter

import pytest
from msgspec.structs import replace

from hookline.engine.loops import Loop, at_time, begin_due_round, element_ended, hand_out, reopened
from hookline.model.entries import Status

DEADLINE = 1_000


class Window:
    """A loop and its elements, moved in the order that the store moves them."""

    def __init__(self, total, width, **settings):
        self.loop = Loop("acme", "batch/each", "batch", "each", 1, 2, total, width, DEADLINE, **settings)
        self.running = set()
        self.ended = {}
        self.unfinished = set()
        self.handed_out = Counter()  # by round and index
        self._refill()

    def end(self, index, status=Status.SUCCESS, started=True, ends_loop=False):
        self.running.remove(index)
        self.ended[index] = status
        if status is Status.ERROR or not started:
            self.unfinished.add(index)
        self.loop = element_ended(self.loop, status, ends_loop=ends_loop)
        self._refill()

    def time_out(self):
        self.loop = at_time(self.loop, DEADLINE)

    def retry(self, **settings):
        self.loop = reopened(self.loop, replace(self.loop, **settings))
        self._refill()

    def _refill(self):
        loop = begin_due_round(self.loop)
        due = [] if loop.redo_from is None else sorted(index for index in self.unfinished if index >= loop.redo_from)
        self.loop, spans = hand_out(loop, [(index, self.ended[index]) for index in due[: loop.room]])
        for index in (index for span in spans for index in span):
            assert not loop.is_halted
            assert index not in self.running
            assert index in self.unfinished or index not in self.ended
            self.handed_out[loop.round, index] += 1
            self.running.add(index)
            self.unfinished.discard(index)
            self.ended.pop(index, None)
            assert len(self.running) <= loop.width


def test_each_element_that_ends_makes_room_for_the_next():
    window = Window(total=4, width=2)
    assert window.running == {0, 1}
    window.end(1)
    assert window.running == {0, 2}


def test_the_loop_finishes_with_its_last_element():
    window = Window(total=3, width=16)
    window.end(0)
    window.end(2, Status.ERROR)
    assert not window.loop.is_finished
    window.end(1, Status.SKIPPED)
    assert window.loop.is_finished
    assert window.loop.counts() == {"total": 3, "success": 1, "error": 1, "skipped": 1}


def test_with_stop_on_error_running_elements_finish_and_the_rest_are_skipped():
    window = Window(total=5, width=2, stop_on_error=True)
    window.end(0, Status.ERROR)
    assert (window.running, window.loop.is_finished) == ({1}, False)
    window.end(1)
    assert window.loop.is_finished
    assert window.loop.counts() == {"total": 5, "success": 1, "error": 1, "skipped": 3}
    assert window.loop.status_of_unstarted(4) is Status.SKIPPED


def test_the_deadline_halts_a_loop_that_has_not_finished():
    window = Window(total=1, width=1)
    assert at_time(window.loop, DEADLINE - 1).halt is None
    assert at_time(window.loop, DEADLINE).halt == "timeout"
    window.end(0)
    assert at_time(window.loop, DEADLINE).halt is None


def test_a_cancelled_loop_hands_out_nothing():
    window = Window(total=3, width=1)
    window.loop = replace(window.loop, cancelled=True)
    window.end(0)
    assert (window.running, window.loop.is_finished) == (set(), True)
    assert window.loop.status_of_unstarted(2) is Status.CANCELLED


def test_a_retry_runs_what_failed_and_then_what_never_started():
    window = Window(total=3, width=1, stop_on_error=True)
    window.end(0)
    window.end(1, Status.ERROR)
    window.retry()
    assert (window.running, window.loop.last_handed_out) == ({1}, 1)
    window.end(1)
    assert (window.running, window.loop.last_handed_out) == ({2}, 2)
    window.end(2)
    assert window.loop.counts() == {"total": 3, "success": 3, "error": 0, "skipped": 0}


def test_a_new_round_waits_for_the_elements_of_the_old_one():
    window = Window(total=3, width=2)
    window.time_out()
    window.end(0, Status.SKIPPED, started=False)
    window.retry()
    assert (window.running, window.loop.round, window.loop.is_finished) == ({1}, 1, False)
    window.end(1)
    assert (window.running, window.loop.round) == ({0, 2}, 2)


@pytest.mark.parametrize(
    "order", ["until timeout fail retry", "timeout until fail retry", "timeout retry until fail", "fail retry until"]
)
def test_what_until_skipped_stays_skipped_whatever_else_halts_the_loop(order):
    window = Window(total=5, width=2, stop_on_error=True)
    steps = {
        "until": lambda: window.end(0, ends_loop=True),
        "fail": lambda: window.end(1, Status.ERROR),
        "timeout": window.time_out,
        "retry": window.retry,
    }
    for step in order.split():
        steps[step]()
    assert window.running == {1}
    window.end(1)
    assert window.loop.is_finished
    assert window.loop.counts() == {"total": 5, "success": 2, "error": 0, "skipped": 3}
    assert window.loop.status_of_unstarted(2) is Status.SKIPPED


def check_books(window):
    loop, ended = window.loop, Counter(window.ended.values())
    assert loop.running == len(window.running)
    assert (loop.success, loop.error, loop.skipped) == (ended["success"], ended["error"], ended["skipped"])
    assert loop.running + loop.success + loop.error + loop.skipped == loop.cursor <= loop.total
    assert loop.is_finished == (not window.running), "it would be stranded, or would wake its owner too soon"
    assert set(window.handed_out.values()) == {1}
    if loop.width == 1 and window.running and not loop.is_halted:
        assert window.running == {loop.last_handed_out}


@pytest.mark.parametrize("seed", range(10))
def test_the_books_add_up_through_any_halts_and_retries(seed):
    chance = random.Random(seed)
    for _ in range(30):
        window = Window(chance.randint(1, 40), chance.randint(1, 8), stop_on_error=chance.random() < 0.5)
        for _ in range(chance.randint(0, 120)):
            if not window.running or (window.loop.halt == "timeout" and chance.random() < 0.3):
                window.retry(width=chance.randint(1, 8), stop_on_error=chance.random() < 0.5)
            elif chance.random() < 0.05:
                window.time_out()
            elif window.loop.is_halted and chance.random() < 0.5:
                window.end(chance.choice(sorted(window.running)), Status.SKIPPED, started=False)
            else:
                status = chance.choice([Status.SUCCESS, Status.SUCCESS, Status.ERROR, Status.SKIPPED])
                window.end(chance.choice(sorted(window.running)), status)
            check_books(window)

        window.retry()
        while window.running:
            window.end(min(window.running))
            check_books(window)
        counts = window.loop.counts()
        assert not window.unfinished
        assert counts["success"] + counts["skipped"] == len(window.ended) == counts["total"]
