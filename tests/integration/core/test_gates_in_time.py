"""Bursts, groups, holds and pauses, where the clock or the order of commits matters. The clock stands still."""

import asyncio

import pytest
from sqlalchemy import update

from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.gates.holding import release
from hookline.core.gates.lines import review_lines
from hookline.core.gates.tables import group_members, open_groups
from hookline.core.journal.tables import heartbeats
from hookline.core.streams.stream import Stream
from hookline.core.streams.tables import batches
from hookline.model.codec import decode_message
from hookline.model.entries import Status
from hookline.model.errors import StateError
from hookline.model.events import Event
from hookline.model.kinds import JOB
from hookline.model.messages import Wake
from hookline_dispatcher.service import event_dispatcher, retention, scheduler
from hookline_gateway.gateway import Gateway
from tests.integration.core.parts import TENANT, rows_of, save_job, state_of
from tests.integration.core.test_changed_limits import HOUR_MS, line_up, save, settle, started
from tests.integration.dispatcher.test_reconciler import hints, lose, queued
from tests.support.actions import fail, on_event, render


async def set_paused(runtime, paused, job="main"):
    await Gateway(runtime).editor().set_paused(TENANT, job, paused)


def events(runtime, count, data=None):
    clock = runtime.clock
    return [Event(TENANT, "event", "x", clock.now_ms(), "0" * 32, clock.new_id(), data or n) for n in range(count)]


async def groups(runtime):
    found = [await state_of(runtime, row[1]) for row in await rows_of(runtime, batches)]
    return [[event.data for event in state.group] for state in found]


async def test_a_burst_that_never_pauses_runs_its_newest_batch_every_max_seconds(runtime, sent, clock):
    await save(runtime, render("a"), debounce={"seconds": 3, "max_seconds": 5})
    burst = []
    for _ in range(8):
        burst += await line_up(runtime, sent, "a")
        for _ in range(2):
            clock.at_ms += 1_000
            await settle(runtime, sent)
    assert await started(runtime, burst) == [burst[2], burst[5]]


async def test_events_that_are_dispatched_at_once_fill_groups_in_order_without_a_conflict(runtime, sent, monkeypatch):
    await save(runtime, render("a"), trigger=on_event("x"), group={"size": 4, "seconds": 60})
    monkeypatch.setattr(runtime.telemetry, "refused", pytest.fail)
    await asyncio.gather(*map(event_dispatcher(runtime).dispatch, events(runtime, 12)))
    await settle(runtime, sent)
    assert sorted(await groups(runtime)) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]


async def test_two_dispatchers_fill_the_same_groups_and_leave_no_row(runtime, rival, sent):
    await save(runtime, render("a"), trigger=on_event("x"), group={"size": 5, "seconds": 60})
    rival.journal._send = sent.extend
    both, all_events = [event_dispatcher(runtime), event_dispatcher(rival)], events(runtime, 40)
    await asyncio.gather(*(both[n % 2].dispatch(event) for n, event in enumerate([*all_events, *all_events[1:9]])))
    await settle(runtime, sent)
    found = await groups(runtime)
    assert [len(group) for group in found] == [5] * 8 and sorted(n for group in found for n in group) == [*range(40)]
    assert await rows_of(runtime, open_groups) == await rows_of(runtime, group_members) == []


async def test_a_group_ends_before_it_would_pass_the_body_limit(runtime, sent, clock):
    await save(runtime, render("a"), trigger=on_event("x"), group={"size": 9, "seconds": 60})
    runtime.settings.max_body_bytes = 25_000
    for event in events(runtime, 3, "x" * 10_000):
        await event_dispatcher(runtime).dispatch(event)
    await settle(runtime, sent)
    assert sorted(map(len, await groups(runtime))) == [0, 2]
    clock.at_ms += 60_000
    await settle(runtime, sent)
    assert sorted(map(len, await groups(runtime))) == [1, 2]


async def test_a_batch_is_not_deleted_while_it_holds_its_place(runtime, sent):
    await save(runtime, fail("a"), concurrency={"limit": 1, "on_error": "hold"}, persistence="none")
    [failed] = await line_up(runtime, sent, "a")
    await retention(runtime).delete_due_batches()
    release(stream := await Stream.load(runtime.streams, TENANT, failed), "someone")
    await stream.commit()
    await retention(runtime).delete_due_batches()
    assert await rows_of(runtime, batches) == []


async def test_a_pause_ends_a_page_at_a_time_oldest_first_and_stops_for_another(runtime, sent, clock, monkeypatch):
    monkeypatch.setattr("hookline.core.gates.lines.BATCHES_AT_ONCE", 3)
    await save(runtime, render("a"))
    await set_paused(runtime, True)
    line = sorted(await line_up(runtime, sent, "abcdefg"))
    await set_paused(runtime, False)
    await review_lines(runtime.database, runtime.journal, decode_message(sent.pop().body))
    *wakes, following = [decode_message(row.body) for row in sent]
    assert [wake.stream for wake in wakes] == line[:3]
    await set_paused(runtime, True)
    await lose(runtime, sent)
    await review_lines(runtime.database, runtime.journal, following)
    assert sent == []
    await set_paused(runtime, False)
    await settle(runtime, sent)
    assert await started(runtime, line) == line


async def test_a_batch_that_stops_just_as_the_pause_ends_goes_on(runtime, sent, monkeypatch):
    await save(runtime, render("a"))
    await set_paused(runtime, True)
    batch, commit = await queued(runtime), Stream.commit
    await lose(runtime, sent)

    async def after_the_pause_has_ended(stream):
        await set_paused(runtime, False)
        await settle(runtime, sent)
        await commit(stream)

    monkeypatch.setattr(Stream, "commit", after_the_pause_has_ended)
    await runtime.runner.wake(Wake(TENANT, batch))
    assert (await state_of(runtime, batch)).status is Status.SUCCESS


async def test_the_reconciler_leaves_a_paused_job_alone_but_not_its_neighbour_or_a_lost_end(runtime, sent):
    await save(runtime, render("a"))
    await save_job(runtime, render("a"), name="other")
    await set_paused(runtime, True)
    [batch] = await line_up(runtime, sent, "a")
    assert await hints(runtime, sent) == []
    await set_paused(runtime, True, "other")
    await set_paused(runtime, False)
    await lose(runtime, sent)
    assert await hints(runtime, sent) == [Wake(TENANT, batch)]


async def test_a_retry_after_a_pause_stays_on_its_version(runtime, sent, clock):
    await save(runtime, fail("a"))
    [batch] = await line_up(runtime, sent, "a")
    await set_paused(runtime, True)
    await save(runtime, render("a"))
    await set_paused(runtime, False)
    clock.at_ms += 1
    await runtime.batches.retry(TENANT, batch, latest_version=False)
    await settle(runtime, sent)
    assert (await state_of(runtime, batch)).job_version == 1


@pytest.mark.parametrize(("catch_up", "runs"), [("last", 1), ("all", 3), ("none", 0)])
async def test_a_paused_schedule_does_not_fire_and_then_catches_up(runtime, sent, clock, catch_up, runs):
    hourly = {"type": "schedule", "frequency": "hourly", "catch_up": catch_up, "overlap": "allow"}
    await save(runtime, render("a"))
    await set_paused(runtime, True)
    await save(runtime, render("a"), trigger=hourly)
    clock.at_ms += 3 * HOUR_MS + 600_000
    assert await scheduler(runtime).fire_due() == []
    await set_paused(runtime, False)
    assert sum([len(await scheduler(runtime).fire_due()) for _ in range(4)]) == runs


@pytest.mark.parametrize(
    "settings",
    [
        {"group": {"size": 2, "seconds": 1}},
        {"debounce": {"seconds": 1, "max_seconds": 2}},
        {"concurrency": {"limit": 1, "on_error": "hold"}},
    ],
)
async def test_none_of_this_is_allowed_beside_an_older_process(runtime, settings):
    await runtime.database.run(update(heartbeats).values(level=None), ALL_TENANTS)
    await save(runtime, debounce={"seconds": 1}, concurrency={"limit": 1})
    with pytest.raises(StateError, match="until the upgrade has ended"):
        await save(runtime, **settings)
    with pytest.raises(StateError, match="a pause cannot be used"):
        await set_paused(runtime, True)
    assert (await runtime.catalogs.get(TENANT)).row(JOB, "main").version == 1
