from functools import reduce

import pytest
from msgspec.structs import replace

from hookline.engine.consequences import (
    AnnounceFailure,
    CountInLoop,
    CountInRun,
    DropTimer,
    LeaveGate,
    NoteWarnings,
    consequences,
)
from hookline.engine.evolve import evolve, fold
from hookline.model.entries import (
    ActionWaiting,
    ElementCreated,
    Ended,
    Failure,
    Held,
    Retried,
    Started,
    Status,
    Verdict,
    Warned,
)
from hookline.model.events import InRun
from hookline.model.gates import Gate
from tests.unit.engine.given import CREATED, succeeded

ELEMENT = ElementCreated(0, 1, index=7)
STARTED = Started(1)
WARNED = Warned(2, "a", "look")
SUCCEEDED = Ended(3, Status.SUCCESS)
CANCELLED = Ended(3, Status.CANCELLED)
FAILURE = Failure("a", "it broke")
FAILED = Ended(3, Status.ERROR, FAILURE)
RETRIED = Retried(4, job_version=1, round=2)
SLOT, THROTTLE = Gate("concurrency", "slot", ""), Gate("throttle", "throttle", "")


def then(given, when):
    """What follows when a stream with the log `given` commits the entries `when`."""
    if not given:
        return consequences(None, fold(when))
    return consequences(before := fold(given), reduce(evolve, when, before))


def created(**event):
    return replace(CREATED, event=replace(CREATED.event, **event))


def test_nothing_follows_while_a_plain_batch_is_under_way():
    assert then(given=[], when=[CREATED]) == []
    assert then(given=[CREATED], when=[STARTED, succeeded("a"), WARNED]) == []


def test_a_batch_that_ends_drops_its_timer():
    assert then(given=[CREATED, STARTED], when=[SUCCEEDED]) == [DropTimer()]


def test_a_failure_is_announced():
    assert then(given=[CREATED, STARTED], when=[FAILED]) == [DropTimer(), AnnounceFailure(FAILURE)]


def test_the_failure_of_a_batch_that_an_announcement_started_is_not():
    assert then(given=[created(muted=True), STARTED], when=[FAILED]) == [DropTimer()]


def test_an_ended_batch_does_not_end_again_with_a_later_entry():
    assert then(given=[CREATED, Held(0, (SLOT,)), STARTED, FAILED], when=[WARNED]) == []


def test_a_retry_that_fails_within_its_commit_is_announced_again():
    assert then(given=[CREATED, STARTED, FAILED], when=[RETRIED, FAILED]) == [DropTimer(), AnnounceFailure(FAILURE)]


@pytest.mark.parametrize(
    ("given", "left"),
    [
        ([Held(0, (SLOT, THROTTLE))], [SLOT]),
        ([Held(0, (SLOT, THROTTLE)), Held(0, (THROTTLE,))], [SLOT, THROTTLE]),
        ([Held(0, (SLOT, THROTTLE)), Held(0, (THROTTLE,)), STARTED], [SLOT]),
        ([Held(0, (THROTTLE,)), STARTED], []),
    ],
)
def test_a_batch_that_ends_leaves_its_slot_and_its_line(given, left):
    assert then(given=[CREATED, *given], when=[CANCELLED]) == [DropTimer(), *map(LeaveGate, left)]


def test_a_run_counts_a_batch_when_it_is_made_waits_ends_and_is_retried():
    batch, delay = created(run=InRun("run", 0, index=0)), ActionWaiting(2, "a", "delay", 9, "why")

    def counted(old, new):
        return CountInRun("run", False, old, new)

    assert then(given=[], when=[batch]) == [counted(None, Status.QUEUED)]
    assert then(given=[batch], when=[STARTED]) == []
    assert then(given=[batch, STARTED], when=[delay]) == [counted(Status.RUNNING, Status.WAITING)]
    assert then(given=[batch], when=[STARTED, SUCCEEDED]) == [DropTimer(), counted(Status.QUEUED, Status.SUCCESS)]
    assert then(given=[batch, STARTED, FAILED], when=[RETRIED]) == [counted(Status.ERROR, Status.QUEUED)]


def test_a_run_tells_its_wrap_up_from_its_other_batches():
    assert then(given=[], when=[created(run=InRun("run", 0))]) == [CountInRun("run", True, None, Status.QUEUED)]


def test_a_loop_counts_the_start_and_the_end_of_an_element():
    assert then(given=[], when=[ELEMENT, STARTED]) == [CountInLoop(starts=True)]
    assert then(given=[ELEMENT, STARTED], when=[succeeded("a")]) == [CountInLoop()]
    assert then(given=[ELEMENT, STARTED], when=[FAILED]) == [DropTimer(), CountInLoop(ends_as=Status.ERROR)]
    assert then(given=[], when=[ELEMENT, STARTED, SUCCEEDED]) == [DropTimer(), CountInLoop(True, Status.SUCCESS)]


def test_an_element_that_is_retried_ends_again_but_does_not_start_again():
    again = then(given=[ELEMENT, STARTED, FAILED], when=[RETRIED, STARTED, FAILED])
    assert again == [DropTimer(), CountInLoop(ends_as=Status.ERROR)]


def test_a_loop_hears_of_a_verdict():
    rejected = Ended(3, Status.SUCCESS, verdict=Verdict("rejected"))
    assert CountInLoop(ends_as=Status.SUCCESS, has_verdict=True) in then(given=[ELEMENT, STARTED], when=[rejected])


def test_only_the_first_warning_of_an_element_is_noted():
    assert then(given=[ELEMENT, STARTED], when=[WARNED]) == [NoteWarnings(7), CountInLoop()]
    assert then(given=[ELEMENT, STARTED, WARNED], when=[WARNED]) == [CountInLoop()]


def test_an_ended_element_is_not_counted_again():
    assert then(given=[ELEMENT, STARTED, SUCCEEDED], when=[WARNED]) == [NoteWarnings(7)]
