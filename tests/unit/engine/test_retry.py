import pytest

from hookline.engine.evolve import evolve
from hookline.engine.retry import actions_to_redo, backoff_ms, pause_after_losses_ms
from hookline.model.entries import Retried, Started, Status
from tests.unit.engine.given import (
    chose,
    condition,
    failed,
    given,
    next_step,
    plan,
    render,
    skipped,
    stop,
    stopped,
    succeeded,
)


def test_a_retry_goes_on_from_the_failed_action():
    job, state = plan(render("a"), render("b"), render("c")), given(succeeded("a"), failed("b"))
    retried = evolve(evolve(state, Retried(3, 1, 2, actions_to_redo(job, state))), Started(4))
    assert next_step(job, retried) == "perform b"


def test_what_on_error_did_is_forgotten_so_that_it_can_run_again():
    job = plan(render("a"), on_error=[render("tell")])
    assert actions_to_redo(job, given(failed("a"), succeeded("tell"))) == ("a", "tell")


def test_a_skip_and_a_tolerated_failure_stand():
    job = plan(render("a", published=False), render("b", continue_on_error=True), render("c"))
    assert actions_to_redo(job, given(skipped("a"), failed("b"), failed("c"))) == ("c",)


def test_the_chosen_branch_stands():
    job = plan(condition("if", [render("a"), render("b")]))
    assert actions_to_redo(job, given(chose("if", 0), succeeded("a"), failed("b"))) == ("b",)


def test_a_stop_with_an_error_is_redone():
    state = given(succeeded("a"), stopped("halt", Status.ERROR))
    assert actions_to_redo(plan(render("a"), stop("halt")), state) == ("halt",)


class TestOnTheLatestVersion:
    def test_finished_actions_stand_wherever_they_have_moved(self):
        newer = plan(render("new"), render("b"), render("a"))
        assert actions_to_redo(newer, given(succeeded("a"), failed("b"))) == ("b",)

    def test_an_action_that_is_gone_is_forgotten(self):
        assert actions_to_redo(plan(render("b")), given(succeeded("a"), failed("b"))) == ("a", "b")

    @pytest.mark.parametrize("replacement", [stop("a"), condition("a", [render("inner")])], ids=["stop", "condition"])
    def test_an_action_of_another_type_is_redone(self, replacement):
        state = given(succeeded("a", {"content": "text"}), failed("b"))
        assert actions_to_redo(plan(replacement, render("b")), state) == ("a", "b")

    @pytest.mark.parametrize("branch", [1, "else"])
    def test_a_condition_whose_branch_is_gone_chooses_again(self, branch):
        state = given(chose("if", branch), succeeded("a"), failed("b"))
        assert actions_to_redo(plan(condition("if", [render("a"), render("b")])), state) == ("if", "a", "b")


def test_backoff_doubles_from_a_second_to_at_most_five_minutes():
    assert [backoff_ms(failures, 0.5) for failures in (1, 2, 3, 9, 10, 10**6)] == [
        *(1_000, 2_000, 4_000, 256_000),
        *(300_000, 300_000),
    ]


def test_jitter_moves_a_wait_by_a_tenth_at_most():
    assert (backoff_ms(2, 0), backoff_ms(2, 1)) == (1_800, 2_200)


def test_a_writer_that_keeps_losing_its_record_pauses_ever_longer():
    assert [pause_after_losses_ms(losses, 1) for losses in (1, 2, 3, 4, 9, 1_000)] == [0, 0, 64, 128, 4_096, 4_096]
    assert pause_after_losses_ms(9, 0.25) == 1_024
