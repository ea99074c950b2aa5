"""What a batch keeps when a commit fails or something else wakes it: its call's outcome, and its priority."""

from typing import Literal

import pytest

from hookline.core.journal import outbox
from hookline.core.journal.writes import ConflictError
from hookline.core.loops import rows as loops
from hookline.core.streams import stream as streams
from hookline.core.streams.batches import create_batch, load_batch
from hookline.core.streams.elements import reopen_loops
from hookline.extension import ActionError, ActionType, Done, Pause, TryAgain, Wait
from hookline.model.codec import decode_message
from hookline.model.entries import Ended, Failure, Retried, Status
from hookline.model.errors import UnavailableError
from hookline.model.events import Event
from hookline.model.kinds import ENTITY
from hookline.model.messages import PRIORITIES, Wake
from hookline.model.process import Process
from hookline.model.records import Record
from tests.integration.core.parts import TENANT, define, deliver, run_batch, save_job, state_of
from tests.integration.dispatcher.test_reconciler import hints, lose, queued, take_steps
from tests.support.actions import fail, loop, render, when

HIGH = PRIORITIES.index("high")


@pytest.fixture
def calls(runtime, monkeypatch):
    """Those of an extension. After its first, one commit fails as its `fault` says."""
    made, commit = [], runtime.journal.commit

    def fail_next_commit(fault):
        async def failing(transition):
            monkeypatch.setattr(runtime.journal, "commit", commit)
            raise UnavailableError("away") if fault == "outage" else ConflictError(transition[0])

        monkeypatch.setattr(runtime.journal, "commit", failing)

    class Charge(ActionType):
        type: Literal["charge"]
        fault: str
        then: str

        async def run(self, context):
            if context.previous and not context.crashed:
                return Done()
            await context.start_call({})
            made.append("first")
            if made == ["first"]:
                fail_next_commit(self.fault)
            context.warn("it was slow")
            if self.then == "fails":
                raise ActionError("declined")
            if self.then == "pauses":
                context.start()
                return Pause(context.now_ms())
            if self.then == "calls again":
                await context.start_call({})
            return Done()

    monkeypatch.setattr(streams, "OUTAGE_PAUSE_MS", 0)
    monkeypatch.setitem(runtime.catalogs.types, "charge", Charge)
    return made


@pytest.mark.parametrize(
    ("fault", "then"),
    [*(("outage", then) for then in ("ends", "fails", "pauses", "calls again")), ("race", "ends"), ("race", "fails")],
)
async def test_a_failed_commit_repeats_no_call_and_loses_no_warning(runtime, sent, calls, fault, then):
    await save_job(runtime, {"name": "pay", "type": "charge", "fault": fault, "then": then})
    state = await state_of(runtime, await run_batch(runtime, sent))
    assert (calls, [warning.message for warning in state.warnings]) == (["first"], ["it was slow"])


@pytest.mark.parametrize("later", [Pause, lambda at: Wait(at, "why"), lambda at: TryAgain("no", at)])
async def test_an_extension_may_name_a_time_with_a_fraction(runtime, sent, clock, monkeypatch, later):
    class Nap(ActionType):
        type: Literal["nap"]

        async def run(self, context):
            if context.previous:
                return Done()
            context.start(deadline=context.now_ms() + 2_000.5)
            return later(context.now_ms() + 1_000.5)

    monkeypatch.setitem(runtime.catalogs.types, "nap", Nap)
    await save_job(runtime, {"name": "rest", "type": "nap"})
    batch = await run_batch(runtime, sent)
    assert await outbox.next_due_at(runtime.database) == clock.at_ms + 1_002
    clock.at_ms += 1_002
    await runtime.runner.wake(Wake(TENANT, batch))
    assert (await state_of(runtime, batch)).status is Status.SUCCESS


async def test_the_end_of_a_loop_wakes_its_batch_at_its_priority(runtime, sent):
    await save_job(runtime, loop("l", render("a")), priority="high")
    batch = await queued(runtime, [1])
    await take_steps(runtime, sent, 2)
    assert [decode_message(row.body) for row in sent] == [Wake(TENANT, batch, HIGH)]


async def test_the_reconciler_wakes_a_batch_at_its_priority(runtime, sent):
    await save_job(runtime, render("a"), priority="high")
    batch = await queued(runtime)
    await lose(runtime, sent)
    assert await hints(runtime, sent) == [Wake(TENANT, batch, HIGH)]


@pytest.mark.parametrize("steps_until_lost", [0, 1, 3])
async def test_a_retry_searches_a_long_loop_a_stretch_at_a_time(runtime, sent, monkeypatch, steps_until_lost):
    monkeypatch.setattr(loops, "MOST_SEARCHED", 3)
    await save_job(runtime, loop("l", when("c", "loopElement in (7, 8, 19)", fail("a")), wait="done", max_parallel=2))
    batch = await run_batch(runtime, sent, list(range(20)))
    await save_job(runtime, loop("l", render("a"), wait="done"))
    reopened = await reopen_loops(
        runtime.loops,
        runtime.catalogs,
        await load_batch(runtime.streams, TENANT, batch),
        "l",
        "",
        "admin",
        job_version=2,
    )
    await reopened.owners[0].commit()
    assert (await runtime.loops.get(TENANT, f"{batch}/l")).redo_from == 3
    await take_steps(runtime, sent, steps_until_lost)
    await lose(runtime, sent)
    await hints(runtime, sent)
    await deliver(runtime, sent, times=2)
    counts = {"total": 20, "success": 20, "error": 0, "skipped": 0}
    assert (await state_of(runtime, batch)).actions["l"].result == counts


async def test_a_search_goes_on_to_the_elements_that_were_never_reached(runtime, sent, monkeypatch):
    monkeypatch.setattr(loops, "MOST_SEARCHED", 2)
    await save_job(runtime, loop("l", when("c", "loopElement == 5", fail("a")), stop_on_error=True, max_parallel=1))
    batch = await run_batch(runtime, sent, list(range(9)))
    await save_job(runtime, loop("l", render("a"), max_parallel=3))
    await runtime.batches.retry(TENANT, batch, latest_version=True)
    await deliver(runtime, sent)
    assert (await state_of(runtime, batch)).actions["l"].result["success"] == 9


async def before_batch(runtime, process):
    event = Event(TENANT, "record", "test", runtime.clock.now_ms(), "0" * 32, process=process)
    return create_batch(runtime.streams, (await runtime.catalogs.get(TENANT)).job("main"), event)


async def test_a_before_job_that_an_older_release_retried_does_not_ask_again(runtime):
    await save_job(runtime, {"name": "ask", "type": "approval"})
    batch = await before_batch(runtime, runtime.clock.new_id())
    batch.record(Ended(1, Status.ERROR, Failure("ask", "refused")))
    batch.record(Retried(2, 1, round=2))
    await batch.commit()
    state = await runtime.runner.run_batch(TENANT, batch.id, attending=False)
    assert state.actions == {} and "cannot be taken up again" in state.error.message


async def test_a_write_that_is_lost_after_its_batch_has_accepted_warns_the_batch(runtime):
    await define(runtime, ENTITY, "page", {"name": "page"})
    await save_job(runtime, render("a"))
    batch = await before_batch(runtime, process_id := runtime.clock.new_id())
    batch.record(Ended(1, Status.SUCCESS))
    await batch.commit()
    gone = Record("p", "page", {}, False, 1, 0, 0, "serial")
    process = Process(process_id, batch.state.batch.event, (), before=gone, batches=(batch.id,))
    await runtime.journal.commit(await runtime.before_jobs.decision(runtime.runner, None).begin(process))
    [warning] = (await state_of(runtime, batch.id)).warnings
    assert "was rejected: page 'p' has changed" in warning.message
