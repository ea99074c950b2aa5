"""Processes whose asker dies, and those that run into their limits."""

import pytest

from hookline.core.journal import outbox
from hookline.features.before_jobs.decision import new_process
from hookline.features.before_jobs.rows import MOST_SHARED_CHARACTERS, ProcessFilter
from hookline.features.records.staging import WaitingCaller
from hookline.model.events import Event
from hookline.model.times import DAY_MS
from tests.integration.core.parts import TENANT, deliver, save_job
from tests.support.actions import render, when

BEFORE = {"type": "operation", "name": "publish", "when": "before"}


def deferred(seconds):
    return {"name": "later", "type": "verdict", "status": "deferred", "retry_after": seconds}


async def begin(runtime, data=None):
    """What a gateway commits first."""
    event = Event(TENANT, "operation", "publish", runtime.clock.now_ms(), "0" * 32, id="e", data=data)
    process = new_process(runtime.clock, await runtime.catalogs.get(TENANT), event)
    decision = runtime.before_jobs.decision(runtime.runner, WaitingCaller(attended=True))
    await runtime.journal.commit(await decision.begin(process))
    return await runtime.processes.get(TENANT, process.id), decision


async def left_to_the_timers(runtime, sent, clock, process):
    """Nothing of the asker is left: only the rows, and other processes."""
    while (process := await runtime.processes.get(TENANT, process.id)).status == "deferred":
        clock.at_ms = max(clock.at_ms, await outbox.next_due_at(runtime.database))
        rows = await outbox.claim_due(runtime.database, clock.at_ms, 100)
        sent += rows
        await deliver(runtime, sent)
        await outbox.delete_sent(runtime.database, [(row.id, row.due_at) for row in rows])
    return process


async def test_an_asker_that_dies_in_a_before_job_lets_nothing_through(runtime, sent, clock):
    await save_job(runtime, render("a"), trigger=BEFORE)
    process, _ = await begin(runtime)
    ended = await left_to_the_timers(runtime, sent, clock, process)
    assert ended.status == "rejected" and "timeout" in ended.reason


async def test_an_asker_that_dies_between_two_jobs_is_stood_in_for(runtime, sent, clock):
    for name in ("first", "second"):
        await save_job(runtime, render("a"), name=name, trigger=BEFORE)
    process, _ = await begin(runtime)
    await runtime.runner.run_batch(TENANT, process.batches[0], attending=True)
    ended = await left_to_the_timers(runtime, sent, clock, process)
    assert (ended.status, len(ended.batches)) == ("accepted", 2)


async def test_a_deferred_process_needs_nobody_who_touched_it(runtime, sent, clock):
    await save_job(runtime, when("c", "process.round < 3", deferred(60)), trigger=BEFORE)
    process, decision = await begin(runtime)
    assert (await decision.advance(TENANT, process.id)).has_waited
    assert (await left_to_the_timers(runtime, sent, clock, process)).status == "accepted"


@pytest.mark.parametrize(("seconds", "limit", "days"), [(3 * 86_400, "7 days", 7), (1, "5 rounds", 0)])
async def test_a_deferral_does_not_go_on_for_ever(runtime, sent, clock, monkeypatch, seconds, limit, days):
    monkeypatch.setattr("hookline.engine.verdicts.MOST_ROUNDS", 5)
    await save_job(runtime, deferred(seconds), trigger=BEFORE)
    process, decision = await begin(runtime)
    await decision.advance(TENANT, process.id)
    ended = await left_to_the_timers(runtime, sent, clock, process)
    assert ended.status == "rejected" and limit in ended.reason
    assert (ended.ended_at - process.event.at) // DAY_MS == days


async def test_a_long_process_stays_out_of_the_reads_of_many_and_comes_whole(runtime):
    await save_job(runtime, render("a"), trigger=BEFORE)
    (short, _), (long, _) = await begin(runtime), await begin(runtime, "x" * MOST_SHARED_CHARACTERS)
    shared = await runtime.processes._fetch([(TENANT, short.id), (TENANT, long.id)])
    assert {key[1]: bool(body) for key, body in shared.items()} == {short.id: True, long.id: False}
    assert long.event.data == "x" * MOST_SHARED_CHARACTERS
    assert await runtime.processes.find(TENANT, ProcessFilter(), "", 10) == [long, short]
