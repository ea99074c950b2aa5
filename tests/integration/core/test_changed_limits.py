"""What a save does to the batches that stand at its job's gates. The clock stands still unless a test moves it."""

import asyncio

import pytest

from hookline.core.gates.gates import ChangeGate, MemberKey
from hookline.core.gates.lines import review_lines
from hookline.core.journal import outbox
from hookline.model.codec import decode_message
from hookline.model.entries import Status
from hookline.model.kinds import JOB
from hookline.model.messages import PermitDue, Wake
from hookline_gateway.gateway import Gateway
from tests.integration.core.parts import TENANT, define, state_of
from tests.integration.dispatcher.test_reconciler import hints, lose, queued
from tests.support.actions import fail, render

HOUR_MS = 3_600_000
KEY = "{{ event.getData() }}"
PAUSE = {"name": "pause", "type": "delay", "seconds": 86_400}
DAILY = {"limit": 1, "per_seconds": 86_400}
HOURLY = {"limit": 1, "per_seconds": 3_600}


async def save(runtime, action=PAUSE, **controls):
    written = {"name": "main", "trigger": {"type": "job"}, "actions": [action], **controls}
    await Gateway(runtime).editor().save(TENANT, JOB, written["name"], written)


async def settle(runtime, sent):
    """Does the executor's part, for what was sent and for the timers that are due."""
    runner = runtime.runner

    async def handle(message):
        if isinstance(message, PermitDue):
            member = MemberKey(message.tenant, message.batch, message.gate, message.round)
            await runtime.journal.commit([ChangeGate(member)])
        elif isinstance(message, Wake):
            await (
                review_lines(runtime.database, runtime.journal, message) if message.lines_of else runner.wake(message)
            )

    while rows := [*sent] or await outbox.claim_due(runtime.database, runtime.clock.now_ms(), 1_000):
        sent.clear()
        await lose(runtime, [*rows])
        await asyncio.gather(*(handle(decode_message(row.body)) for row in rows))


async def line_up(runtime, sent, keys):
    batches = [await queued(runtime, key) for key in keys]
    await settle(runtime, sent)
    return batches


async def started(runtime, batches):
    return [batch for batch in batches if (await state_of(runtime, batch)).started_at]


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr("hookline.core.gates.gates.MOST_EXTRA_ADMITTED", 3)
    monkeypatch.setattr("hookline.core.gates.lines.BATCHES_AT_ONCE", 7)
    monkeypatch.setattr("hookline.core.gates.admission.PERMITS_AT_ONCE", 2)


async def test_a_raised_limit_admits_as_many_as_it_allows_from_the_front_of_each_line(runtime, sent, small_steps):
    await save(runtime, concurrency={"limit": 1, "key": KEY})
    batches = await line_up(runtime, sent, "abcde" * 4)
    await save(runtime, concurrency={"limit": 3, "key": KEY})
    await settle(runtime, sent)
    assert await started(runtime, batches) == batches[:15]


async def test_a_lowered_limit_holds_for_the_line_even_once_the_job_is_deleted(runtime, sent):
    await save(runtime, concurrency={"limit": 2})
    batches = await line_up(runtime, sent, "abc")
    await save(runtime, concurrency={"limit": 1})
    await settle(runtime, sent)
    await define(runtime, JOB, "main", None)
    await hints(runtime, sent)
    await runtime.batches.cancel(TENANT, batches[0])
    await settle(runtime, sent)
    assert await started(runtime, batches) == batches[:2]


async def test_a_long_line_is_admitted_in_small_transactions(runtime, sent, small_steps, monkeypatch):
    monkeypatch.setattr("hookline.core.gates.lines.BATCHES_AT_ONCE", 100)
    await save(runtime, throttle=DAILY)
    batches = await line_up(runtime, sent, range(30))
    sizes = []
    runtime.journal._send = lambda rows: (sizes.append(len(rows)), sent.extend(rows))
    await save(runtime, throttle=DAILY | {"limit": 1_000})
    await settle(runtime, sent)
    assert await started(runtime, batches) == batches
    assert max(sizes) == 5  # one for the change, three more, and the wake of the next in line


async def test_the_line_is_admitted_though_the_gateway_died_after_its_commit(runtime, sent, clock):
    await save(runtime, throttle=DAILY)
    batches = await line_up(runtime, sent, "abc")
    await save(runtime)
    sent.clear()
    clock.at_ms += 2 * outbox.CLAIM_MS
    await settle(runtime, sent)
    assert await started(runtime, batches) == batches


async def test_the_line_is_admitted_though_the_topic_was_lost(runtime, sent):
    await save(runtime, throttle=DAILY)
    batches = await line_up(runtime, sent, "abc")
    await save(runtime)
    await lose(runtime, sent)
    assert await hints(runtime, sent) == [Wake(TENANT, "", lines_of="main")]
    await settle(runtime, sent)
    assert await started(runtime, batches) == batches
    assert await hints(runtime, sent) == []


async def test_a_shorter_period_counts_from_the_batches_that_ran(runtime, sent, clock, small_steps):
    await save(runtime, render("a"), throttle=DAILY | {"limit": 5})
    batches = await line_up(runtime, sent, range(16))
    clock.at_ms += 2 * HOUR_MS
    await save(runtime, render("a"), throttle=HOURLY | {"limit": 5})
    for count in (10, 15, 16):
        await settle(runtime, sent)
        assert await started(runtime, batches) == batches[:count]
        clock.at_ms += HOUR_MS


async def test_a_period_shortened_while_nobody_waited_holds_for_the_next(runtime, sent, clock):
    await save(runtime, render("a"), throttle=DAILY)
    await line_up(runtime, sent, "a")
    await save(runtime, render("a"), throttle=HOURLY)
    await settle(runtime, sent)
    late = await line_up(runtime, sent, "b")
    assert await started(runtime, late) == []
    clock.at_ms += HOUR_MS
    await settle(runtime, sent)
    assert await started(runtime, late) == late


async def test_a_debounce_that_is_shortened_or_removed_ends_sooner(runtime, sent, clock):
    await save(runtime, debounce={"seconds": 86_400, "key": KEY})
    early = await line_up(runtime, sent, "a")
    clock.at_ms += HOUR_MS
    late = await line_up(runtime, sent, "b")
    await save(runtime, debounce={"seconds": 3_600, "key": KEY})
    await settle(runtime, sent)
    assert await started(runtime, early + late) == early
    await save(runtime)
    await settle(runtime, sent)
    assert await started(runtime, late) == late


async def test_a_retry_on_its_old_version_does_not_wait_at_a_gate_that_is_gone(runtime, sent):
    await save(runtime, fail("a"), throttle=DAILY)
    [batch] = await line_up(runtime, sent, "a")
    await save(runtime, fail("a"))
    await settle(runtime, sent)
    await runtime.batches.retry(TENANT, batch, latest_version=False)
    await settle(runtime, sent)
    state = await state_of(runtime, batch)
    assert (state.status, state.round) == (Status.ERROR, 2)


async def test_a_save_that_changes_no_limit_sends_nothing(runtime, sent):
    await save(runtime, throttle=DAILY)
    await save(runtime, render("a"), throttle=DAILY, concurrency={"limit": 1})
    assert sent == []
