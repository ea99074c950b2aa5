import pytest

from hookline.engine.decide import STOPPED, End, Start, decide
from hookline.engine.evolve import fold
from hookline.model.entries import ActionStarted, AttemptFailed, Failure, Status
from tests.unit.engine.given import (
    CREATED,
    RENDER,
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

SUCCESS = End(Status.SUCCESS)
A_FAILED = End(Status.ERROR, Failure("a", "it broke"), by_failure=True)


class TestOrder:
    job = plan(render("a"), render("b"))

    def test_a_queued_batch_starts(self):
        assert isinstance(decide(self.job, fold([CREATED])), Start)

    def test_actions_run_in_order_and_then_the_batch_succeeds(self):
        assert next_step(self.job, given()) == "perform a"
        assert next_step(self.job, given(succeeded("a"))) == "perform b"
        assert next_step(self.job, given(succeeded("a"), succeeded("b"))) == SUCCESS

    def test_a_job_without_actions_succeeds(self):
        assert next_step(plan(), given()) == SUCCESS

    def test_an_open_action_goes_on_also_after_a_failed_attempt(self):
        opened = ActionStarted(2, "a", RENDER, process="p")
        assert next_step(self.job, given(opened)) == "perform a"
        assert next_step(self.job, given(opened, AttemptFailed(3, "a", "503", retry_at=9))) == "perform a"


class TestFailure:
    handled = plan(render("a"), render("b"), on_error=[render("tell"), render("tidy")])

    def test_a_failed_action_ends_the_batch(self):
        assert next_step(plan(render("a"), render("b")), given(failed("a"))) == A_FAILED

    def test_with_continue_on_error_the_job_goes_on_and_succeeds(self):
        job = plan(render("a", continue_on_error=True), render("b"), on_error=[render("tell")])
        assert next_step(job, given(failed("a"))) == "perform b"
        assert next_step(job, given(failed("a"), succeeded("b"))) == SUCCESS

    def test_on_error_runs_with_the_failure_in_hand(self):
        step = decide(self.handled, given(failed("a")))
        assert (step.action.name, step.handling) == ("tell", Failure("a", "it broke"))

    @pytest.mark.parametrize(
        "handling",
        [[succeeded("tell"), succeeded("tidy")], [failed("tell", "so did this")], [stopped("tell")]],
        ids=["succeeds", "fails", "stops"],
    )
    def test_whatever_on_error_does_the_batch_ends_with_the_first_error(self, handling):
        assert next_step(self.handled, given(failed("a"), *handling)) == A_FAILED


class TestUnpublished:
    hidden = render("a", published=False)

    def test_at_the_top_level_it_is_skipped_and_the_job_goes_on(self):
        job = plan(self.hidden, render("b"))
        assert next_step(job, given()) == "skip a"
        assert next_step(job, given(skipped("a"))) == "perform b"

    def test_in_on_error_it_is_skipped(self):
        assert next_step(plan(render("b"), on_error=[self.hidden]), given(failed("b"))) == "skip a"

    def test_in_a_branch_or_a_loop_it_still_runs(self):
        assert next_step(plan(condition("if", [self.hidden])), given(chose("if", 0))) == "perform a"
        assert next_step(plan(self.hidden, in_loop=True), given()) == "perform a"


class TestBranches:
    job = plan(
        condition("if", [render("a")], [condition("inner", [render("deep")]), render("b")], otherwise=[render("c")]),
        render("after"),
    )

    @pytest.mark.parametrize(("branch", "step"), [(0, "perform a"), (1, "perform inner"), ("else", "perform c")])
    def test_the_chosen_branch_runs(self, branch, step):
        assert next_step(self.job, given(chose("if", branch))) == step

    def test_an_inner_branch_finishes_before_the_outer_one_goes_on(self):
        chosen = chose("if", 1), chose("inner", 0)
        assert next_step(self.job, given(*chosen)) == "perform deep"
        assert next_step(self.job, given(*chosen, succeeded("deep"))) == "perform b"
        assert next_step(self.job, given(*chosen, succeeded("deep"), succeeded("b"))) == "perform after"

    def test_with_no_match_the_job_goes_on(self):
        assert next_step(self.job, given(skipped("if", "condition"))) == "perform after"

    def test_a_failure_in_a_branch_ends_the_batch(self):
        assert next_step(self.job, given(chose("if", 0), failed("a"))) == A_FAILED


class TestStop:
    job = plan(condition("if", [stop("halt"), render("a")]), render("after"), on_error=[render("tell")])

    def test_it_takes_hold_when_the_top_level_action_has_finished(self):
        before = chose("if", 0), stopped("halt", Status.SKIPPED, "nothing new")
        assert next_step(self.job, given(*before)) == "perform a"
        assert next_step(self.job, given(*before, succeeded("a"))) == End(Status.SKIPPED, reason="nothing new")

    def test_a_reply_that_stops_does_so_at_once(self):
        assert next_step(self.job, given(chose("if", 0), stopped("halt", at_once=True))) == SUCCESS

    def test_a_failure_later_in_its_branch_wins(self):
        assert next_step(self.job, given(chose("if", 0), stopped("halt"), failed("a"), succeeded("tell"))) == A_FAILED

    @pytest.mark.parametrize(("message", "shown"), [("no stock", "no stock"), (None, "stopped by halt")])
    def test_with_status_error_it_is_no_failure_for_on_error_to_handle(self, message, shown):
        state = given(chose("if", 0), stopped("halt", Status.ERROR, message), succeeded("a"))
        assert next_step(self.job, state) == End(Status.ERROR, Failure("halt", shown, STOPPED))
