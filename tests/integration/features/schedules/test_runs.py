"""Schedules and runs, with rivals, crashes and a clock that moves when told to."""

import asyncio
import random

import pytest

from hookline.core.journal.writes import ConflictError
from hookline.core.loops.tables import loop_chunks
from hookline.core.streams.listings import BatchFilter, find_batches
from hookline.engine.runs import WINDOW
from hookline.features.schedules.rows import read_schedule
from hookline.model.codec import decode_message
from hookline.model.entries import Status
from hookline.model.errors import UnavailableError
from hookline.model.events import Event
from hookline.model.kinds import JOB
from hookline.model.messages import RunDue, Wake
from hookline.model.times import DAY_MS
from hookline_dispatcher.service import retention, scheduler
from hookline_gateway.gateway import Gateway
from tests.integration.core.parts import TENANT, rows_of
from tests.support.actions import fail, render, when

HOUR_MS = 3_600_000
EACH_ITEM = {"type": "list", "items": "{{ event.getData() }}"}


class CrashError(BaseException):
    """Nothing catches it, as nothing catches a kill."""


async def save(runtime, *actions, name="main", active=True, **schedule):
    trigger = {"type": "schedule", "frequency": "hourly", **schedule}
    written = {"name": name, "active": active, "trigger": trigger, "actions": list(actions)}
    await Gateway(runtime).editor().save(TENANT, JOB, written["name"], written)


async def new_run(runtime, data=None):
    cause = Event(TENANT, "manual", "test", runtime.clock.now_ms(), "0" * 32, data=data)
    return await runtime.run_starter.start((await runtime.catalogs.get(TENANT)).job("main"), cause)


async def start(runtime, data=None):
    run = await new_run(runtime, data)
    await runtime.journal.commit(run.writes)
    return run.id


async def deliver(runtime, sent, times=1):
    """A message whose handler crashed comes again."""
    runner = runtime.runner

    async def handle(row):
        try:
            match message := decode_message(row.body):
                case RunDue():
                    await runtime.run_driver.advance(message)
                case Wake():
                    await runner.wake(message)
        except CrashError:
            sent.append(row)

    while sent:
        rows = list(dict.fromkeys(sent)) * times
        sent.clear()
        await asyncio.gather(*map(handle, rows))


async def runs_of(runtime, job="main"):
    return (await runtime.runs.find(TENANT, job, None, "", 100))[::-1]


async def batches_of(runtime, job="main"):
    return await find_batches(runtime.database, TENANT, BatchFilter(job), None, 10_000)


async def test_two_dispatchers_fire_each_due_time_once(runtime, rival, clock):
    began = clock.at_ms
    await save(runtime, overlap="allow")
    for _ in range(10):
        clock.at_ms += HOUR_MS
        await asyncio.gather(*(scheduler(each).fire_due() for each in (runtime, rival) * 2))
    assert [run.scheduled_at for run in await runs_of(runtime)] == [began + n * HOUR_MS for n in range(1, 11)]


async def test_a_firing_is_skipped_while_a_run_is_unended(runtime, sent, clock):
    await save(runtime)
    first, second = await new_run(runtime), await new_run(runtime)
    await runtime.journal.commit(first.writes)
    with pytest.raises(ConflictError):
        await runtime.journal.commit(second.writes)
    for _ in range(2):
        clock.at_ms += HOUR_MS
        await scheduler(runtime).fire_due()
        await deliver(runtime, sent)
    assert [run.status for run in await runs_of(runtime)] == ["success", "skipped", "success"]


@pytest.mark.parametrize(("catch_up", "hours"), [("last", [3]), ("none", []), ("all", [1, 2, 3])])
async def test_after_downtime(runtime, sent, clock, catch_up, hours):
    began = clock.at_ms
    await save(runtime, catch_up=catch_up)
    clock.at_ms += 3 * HOUR_MS + 600_000
    for _ in range(4):
        await scheduler(runtime).fire_due()
        await scheduler(runtime).fire_due()
        await deliver(runtime, sent)
        clock.at_ms += 1_000
    expected = [(began + hour * HOUR_MS, "success") for hour in hours]
    assert [(run.scheduled_at, run.status) for run in await runs_of(runtime)] == expected
    assert (await read_schedule(runtime.database, TENANT, "main")).next_run_at == began + 4 * HOUR_MS


async def test_a_pause_is_not_made_up_for(runtime, clock):
    await save(runtime, active=False)
    clock.at_ms += 2 * HOUR_MS + 1
    await scheduler(runtime).fire_due()
    await save(runtime)
    await scheduler(runtime).fire_due()
    assert await runs_of(runtime) == []


async def crashing_run(runtime, sent, crashes, items, times=1):
    """`crashes` is asked just before and just after each commit."""
    await save(runtime, name="wrap", frequency="ignore")
    await save(runtime, name="next", frequency="ignore")
    odd_fails = when("odd", "event.getData() % 2", fail("no"))
    await save(runtime, odd_fails, source=EACH_ITEM, wrap_up_job="wrap", next_job="next")
    run_id, commit = await start(runtime, list(range(items))), runtime.journal.commit

    async def crashing_commit(transition):
        if crashes():
            raise CrashError
        await commit(transition)
        if crashes():
            raise CrashError

    runtime.journal.commit = crashing_commit
    await deliver(runtime, sent, times)
    runtime.journal.commit = commit
    run = await runtime.runs.get(TENANT, run_id)
    assert (run.status, run.total_batches, run.processed, run.errors) == (Status.ERROR, items, items, items // 2)


async def test_a_crash_at_each_commit_in_turn_changes_nothing(runtime, sent):
    for done in range(1, 100):
        points = iter(range(1, 1000))
        await crashing_run(runtime, sent, lambda points=points, at=done: next(points) == at, items=2)
        made = [len(await batches_of(runtime, job)) for job in ("main", "wrap", "next")]
        assert made == [2 * done, done, done]
        if next(points) <= done:
            break
    assert 20 < done < 99


async def test_many_crashes_and_repeated_messages_leave_exact_counts(runtime, sent):
    rng, items = random.Random(1), WINDOW + 50
    await crashing_run(runtime, sent, lambda: rng.random() < 0.2, items, times=2)
    assert [len(await batches_of(runtime, job)) for job in ("main", "wrap", "next")] == [items, 1, 1]


async def test_switching_the_job_off_stops_a_run_at_its_window(runtime, sent):
    await save(runtime, source=EACH_ITEM)
    run_id = await start(runtime, list(range(3 * WINDOW)))
    await runtime.run_driver.advance(RunDue(TENANT, run_id))
    assert len(await batches_of(runtime)) == WINDOW
    await save(runtime, source=EACH_ITEM, active=False)
    await deliver(runtime, sent)
    run = await runtime.runs.get(TENANT, run_id)
    assert (run.status, run.processed, "switched off" in run.error) == (Status.ERROR, WINDOW, True)


async def test_batches_that_wait_leave_room_for_the_rest(runtime, sent):
    await save(runtime, {"name": "nap", "type": "delay", "seconds": 60}, source=EACH_ITEM)
    await start(runtime, list(range(WINDOW + 1)))
    await deliver(runtime, sent)
    assert [batch.status for batch in await batches_of(runtime)] == ["waiting"] * (WINDOW + 1)


async def test_an_outage_is_no_fault_of_the_source(runtime, sent, monkeypatch):
    async def unavailable(*_, **__):
        raise UnavailableError("the file store is unavailable")
        yield

    await save(runtime, source=EACH_ITEM)
    run_id = await start(runtime, [1])
    with monkeypatch.context() as patch, pytest.raises(UnavailableError):
        patch.setattr(runtime.items, "to_chunks", unavailable)
        await runtime.run_driver.advance(RunDue(TENANT, run_id))
    await deliver(runtime, sent)
    assert (await runtime.runs.get(TENANT, run_id)).status is Status.SUCCESS


async def test_items_go_when_the_run_ends_and_the_run_after_keep_days(runtime, sent, clock):
    await save(runtime, render("a"), source=EACH_ITEM)
    run_id = await start(runtime, [1, 2])
    await runtime.run_driver.advance(RunDue(TENANT, run_id))
    await retention(runtime).sweep_runs()
    assert await rows_of(runtime, loop_chunks)
    await deliver(runtime, sent)
    for days, is_kept in ((0, True), (29, True), (1, False)):
        clock.at_ms += days * DAY_MS
        await retention(runtime).sweep_runs()
        assert await rows_of(runtime, loop_chunks) == []
        assert bool(await runtime.runs.get(TENANT, run_id)) == is_kept


async def test_a_worker_that_finds_the_items_of_a_finished_run_gone_just_stops(runtime, sent, monkeypatch):
    await save(runtime, render("a"), source={"type": "data", "data": 1}, frequency="ignore")
    run, read = await start(runtime), runtime.items.read

    async def overtaken(*arguments):
        monkeypatch.undo()
        await deliver(runtime, sent)
        await retention(runtime).sweep_runs()
        assert await read(*arguments) == []
        return []

    monkeypatch.setattr(runtime.items, "read", overtaken)
    await runtime.run_driver.advance(RunDue(TENANT, run))
    assert (await runtime.runs.get(TENANT, run)).processed == 1
