import pytest

from hookline.engine.evolve import evolve, fold
from hookline.model.entries import (
    ActionStarted,
    AttemptFailed,
    ElementCreated,
    Ended,
    Failure,
    Retried,
    Started,
    Status,
    Warned,
)
from tests.unit.engine.given import CREATED, RENDER, failed, given, skipped, succeeded

CALL = ActionStarted(2, "a", RENDER, process="p", request={"method": "POST"})
REFUSED = AttemptFailed(3, "a", "HTTP status 503", retry_at=1_003)
FAILURE = Ended(5, Status.ERROR, Failure("b", "it broke"))


def test_a_new_batch_is_queued_at_its_first_entry():
    state = fold([CREATED])
    assert (state.status, state.seq, state.job_version, state.has_ended) == (Status.QUEUED, 1, 1, False)


def test_a_stream_has_one_creation_and_it_comes_first():
    with pytest.raises(ValueError, match="cannot begin with Started"):
        fold([Started(1)])
    with pytest.raises(ValueError, match="can only begin a stream"):
        given(CREATED)


def test_an_entry_leaves_the_earlier_state_as_it_was():
    before = given(CALL)
    assert evolve(before, succeeded("a")).seq == before.seq + 1
    assert before == given(CALL)


def test_actions_are_listed_in_the_order_they_started():
    assert list(given(succeeded("z"), CALL, succeeded("a"), succeeded("m")).actions) == ["z", "a", "m"]


def test_a_call_names_its_process_only_while_it_is_open():
    assert given(CALL).actions["a"].process == "p"
    assert given(CALL, REFUSED).actions["a"].process is None
    assert given(CALL, succeeded("a")).actions["a"].process is None


def test_a_failed_attempt_holds_the_stream_until_the_next_one():
    waiting = given(CALL, REFUSED)
    assert (waiting.status, waiting.retry_at) == (Status.RUNNING, 1_003)
    assert evolve(waiting, CALL).retry_at is None


def test_a_success_clears_the_error_of_earlier_attempts_and_keeps_the_request():
    action = given(CALL, REFUSED, CALL, succeeded("a", {"ok": 1})).actions["a"]
    assert (action.attempts, action.error, action.result, action.request) == (2, None, {"ok": 1}, CALL.request)


def test_an_attempt_cut_off_by_a_crash_uses_up_no_retry():
    action = given(CALL, CALL, REFUSED).actions["a"]
    assert (action.attempts, action.failures) == (2, 1)


def test_an_action_that_ends_in_one_entry_made_one_attempt_unless_skipped():
    actions = given(succeeded("a"), skipped("b"), failed("c")).actions
    assert [action.attempts for action in actions.values()] == [1, 0, 1]


@pytest.mark.parametrize(
    ("end", "error"), [(Ended(5, Status.CANCELLED), None), (Ended(5, Status.ERROR, Failure("a", "timeout")), "timeout")]
)
def test_an_open_action_shares_the_fate_of_its_stream(end, error):
    done, cut = given(succeeded("first"), CALL, end).actions.values()
    assert done.status is Status.SUCCESS
    assert (cut.status, cut.error, cut.process, cut.finished_at) == (end.status, error, None, 5)


def test_warnings_add_up():
    warnings = Warned(2, "a", "one"), Warned(3, "b", "two")
    assert given(*warnings).warnings == warnings


def test_a_retry_queues_the_batch_again_and_forgets_what_is_to_be_redone():
    state = given(succeeded("a"), failed("b"), FAILURE, Retried(6, job_version=4, round=2, redo=("b",)))
    assert (state.status, state.job_version, list(state.actions)) == (Status.QUEUED, 4, ["a"])
    assert (state.error, state.finished_at) == (None, None)
    again = evolve(state, Started(7))
    assert (again.started_at, again.attempts) == (1, 2)


def test_a_retried_synchronous_batch_is_free_of_its_request():
    state = fold([CREATED, Started(1, deadline=100, attended=True), FAILURE, Retried(200, 1, round=2)])
    assert (state.deadline, state.attended) == (None, False)


def test_each_round_gives_an_element_its_retries_anew():
    twice = [ElementCreated(0, 1, index=0), Started(1), Retried(2, 1, round=1), Started(3), Retried(4, 1, round=1)]
    assert fold(twice).retries == 2
    assert fold([*twice, Started(5), FAILURE, Retried(6, 1, round=2)]).retries == 0


@pytest.mark.parametrize(
    ("entries", "unfinished"),
    [
        ([Started(1), FAILURE], True),
        ([Ended(1, Status.SKIPPED)], True),
        ([Started(1), Ended(2, Status.SKIPPED)], False),
        ([Started(1), Ended(2, Status.SUCCESS)], False),
        ([Started(1)], False),
    ],
    ids=["failed", "never started", "skipped itself", "succeeded", "running"],
)
def test_an_element_is_unfinished_work_if_it_failed_or_never_started(entries, unfinished):
    assert fold([ElementCreated(0, 1, index=0), *entries]).is_unfinished_work is unfinished
