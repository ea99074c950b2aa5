"""Events meet the batches that wait for them, step by step and on both databases."""

import asyncio
import contextlib
import itertools

import pytest

from hookline.core.journal import outbox
from hookline.core.streams.stream import Stream
from hookline.core.subscriptions import waking
from hookline.core.subscriptions.keys import filed_under
from hookline.core.subscriptions.meeting import Meet, resubscribe
from hookline.core.subscriptions.tables import (
    event_effects,
    event_key_locks,
    event_keys,
    retired_watches,
    subscriptions,
)
from hookline.core.subscriptions.watches import MOST_OF_A_TYPE, check_watches, retire_after_save
from hookline.language.criteria import Operator, holds
from hookline.model.codec import decode_message
from hookline.model.errors import InvalidError
from hookline.model.events import Event
from hookline.model.job import parse_job
from hookline.model.kinds import JOB
from hookline.model.messages import CancelDue, ElementRange, Wake, WakesDue
from hookline.model.times import DAY_MS
from hookline.model.waiting import Subscription
from hookline.model.watching import Watch
from hookline_dispatcher.reconciler import LOOK_EVERY_MS
from hookline_dispatcher.service import event_dispatcher, reconciler, retention
from hookline_executor.service import handle_message
from tests.integration.core.parts import TENANT, define, new_batch, rows_of, run_batch, save_job, state_of
from tests.support.actions import call, fail, loop, on_event, render, trigger
from tests.support.recorder import Recorder

PATTERN = {"event_type": "paid", "match": {"id": "{{ event.getData().id }}"}}
UNDO = PATTERN | {"event_type": "undo"}
WAIT = {"name": "wait", "type": "wait_for_event", **PATTERN}
WATCH = Watch("paid", ("id",))


def event(runtime, kind, value):
    clock = runtime.clock
    return Event(TENANT, "event", kind, clock.now_ms(), "0" * 32, clock.new_id(), {"id": value})


async def dispatch(runtime, kind, value=1):
    await event_dispatcher(runtime).dispatch(sent := event(runtime, kind, value))
    return sent.id


def taken(sent):
    messages = [decode_message(row.body) for row in sent]
    sent.clear()
    return messages


async def deliver(runtime, sent):
    while sent:
        await asyncio.gather(*(handle_message(runtime, each) for each in taken(sent)))


async def lose(runtime, sent):
    await outbox.delete_sent(runtime.database, [(row.id, row.due_at) for row in sent])
    sent.clear()


def subscription(value):
    key, spellings = filed_under(WATCH, [value])
    return Subscription(("paid",), (key,), spellings, since=0)


async def test_values_match_exactly_as_criteria_compare(runtime, sent):
    values = [
        30,
        30.0,
        "30",
        "30.0",
        "3e1",
        0,
        "-0",
        True,
        "true",
        1,
        "",
        "2030-01-01",
        "2030-01-01T00:00Z",
        "\0\ud800",
    ]
    await save_job(runtime, WAIT)
    ids = [await dispatch(runtime, "paid", value) for value in values]
    for operand in values:
        wanted, found = subscription(operand), []
        while arrival := await runtime.arrivals.oldest(TENANT, [wanted]):
            found.append(arrival.event_id)
            wanted = Subscription(wanted.types, wanted.keys, wanted.spellings, 0, tuple(found))
        assert found == [each for each, value in zip(ids, values, strict=True) if holds(value, Operator.EQ, operand)]


async def test_an_event_that_comes_between_the_look_and_the_commit_still_wakes(runtime, sent, monkeypatch):
    await save_job(runtime, WAIT)
    commit, events = Stream.commit, []

    async def overtaken(stream):
        if stream.state.subscriptions and not events:
            events.append(await dispatch(runtime, "paid"))
        await commit(stream)

    monkeypatch.setattr(Stream, "commit", overtaken)
    batch = await run_batch(runtime, sent, {"id": 1})
    assert (await state_of(runtime, batch)).actions["wait"].result["event_id"] == events[0]


async def test_two_processes_that_commit_at_once_never_miss_each_other(runtime, rival, sent):
    await save_job(runtime, WAIT)
    rival.journal._send = sent.extend
    streams = [f"{number:028x}" for number in range(40)]
    for number, stream in enumerate(streams):
        subscribing = rival.journal.commit([resubscribe(TENANT, stream, 1, [subscription(number)], [])])
        dispatcher, paid = (
            event_dispatcher(runtime),
            event(runtime, "paid", number),
        )
        await asyncio.gather(dispatcher.dispatch(paid), asyncio.sleep(0), subscribing)
    assert [wake.stream for wake in taken(sent)] == streams
    assert await rows_of(runtime, event_key_locks) == []


async def test_a_subscription_waits_for_the_commit_of_an_event_with_its_key(runtime, rival, sent, monkeypatch):
    await save_job(runtime, WAIT)
    rival.journal._send = sent.extend
    apply, subscribing = Meet.apply, []

    async def slowly(group, writes):
        await apply(group, writes)
        if not subscribing:
            change = resubscribe(TENANT, "a" * 28, 1, [subscription(1)], [])
            subscribing.append(asyncio.create_task(rival.journal.commit([change])))
            await asyncio.wait(subscribing, timeout=0.15)  # without the lock it would commit now, and see no event
        return ()

    monkeypatch.setattr(Meet, "apply", slowly)
    await dispatch(runtime, "paid")
    await subscribing[0]
    assert taken(sent) == [Wake(TENANT, "a" * 28)]


async def test_many_subscribers_are_woken_a_page_at_a_time(runtime, sent):
    await save_job(runtime, WAIT)
    streams = [f"{number:028x}" for number in range(waking.FIRST_PAGE + 2 * waking.PAGE + 1)]
    await runtime.journal.commit([resubscribe(TENANT, stream, 1, [subscription(1)], []) for stream in streams])
    await dispatch(runtime, "paid")
    pages = []
    while messages := taken(sent):
        pages.append([each.stream for each in messages if isinstance(each, Wake)])
        await asyncio.gather(*(handle_message(runtime, each) for each in messages if isinstance(each, WakesDue)))
    assert list(map(len, pages)) == [waking.FIRST_PAGE, waking.PAGE, waking.PAGE, 1]
    assert list(itertools.chain(*pages)) == streams


async def test_lost_messages_are_sent_again(runtime, sent, clock):
    await save_job(runtime, WAIT)
    await save_job(runtime, WAIT, name="other", trigger=on_event("order"), cancel_on=[UNDO])
    batches = [await run_batch(runtime, sent, {"id": 1}) for _ in range(waking.FIRST_PAGE + 1)]
    await dispatch(runtime, "order", 2)
    await deliver(runtime, sent)
    await dispatch(runtime, "paid")
    await dispatch(runtime, "undo", 2)
    await lose(runtime, sent)
    clock.at_ms += 2 * LOOK_EVERY_MS
    looker = reconciler(runtime)
    for _ in range(2):
        await looker.look()
    assert {type(decode_message(row.body)) for row in sent} == {Wake, WakesDue, CancelDue}
    await deliver(runtime, sent)
    assert {(await state_of(runtime, batch)).status for batch in batches} == {"success"}
    assert await rows_of(runtime, subscriptions) == []


async def test_a_wait_is_left_alone_until_its_timeouts_message_is_lost(runtime, sent, clock):
    await save_job(runtime, WAIT | {"timeout": 600})
    batch, looker = await run_batch(runtime, sent, {"id": 1}), reconciler(runtime)
    for passed_ms, hints in ((0, []), (601_000, [Wake(TENANT, batch)])):
        clock.at_ms += passed_ms
        await lose(runtime, await outbox.claim_due(runtime.database, clock.at_ms, 10))
        for _ in range(2):
            await looker.look()
        assert taken(sent) == hints


async def test_a_second_wait_for_the_same_event_is_woken_after_the_first_has_timed_out(runtime, sent, clock):
    await save_job(runtime, WAIT | {"timeout": 1, "on_timeout": "continue"}, WAIT | {"name": "again"})
    batch = await run_batch(runtime, sent, {"id": 1})
    clock.at_ms += 2_000
    await handle_message(runtime, Wake(TENANT, batch))
    await dispatch(runtime, "paid")
    await deliver(runtime, sent)
    assert (await state_of(runtime, batch)).actions["again"].result["received"]


async def test_a_cancel_that_is_dispatched_first_lets_no_action_run(runtime, sent):
    await save_job(runtime, render("a"), trigger=on_event("order"), cancel_on=[UNDO], on_cancel=[render("b")])
    await dispatch(runtime, "undo")
    await dispatch(runtime, "order")
    [start] = [each for each in taken(sent) if isinstance(each, Wake)]
    await handle_message(runtime, start)
    state = await state_of(runtime, start.stream)
    assert (state.status, state.started_at, state.actions) == ("cancelled", None, {})


@pytest.fixture
def remote():
    with Recorder() as recorder:
        yield recorder


@contextlib.asynccontextmanager
async def in_flight(remote, work):
    """Does the work, whose call to /slow is answered when the block ends."""
    with remote.holding("/slow"):
        working = asyncio.ensure_future(work)
        await asyncio.to_thread(remote.wait_for, "/slow")
        yield
    await working


async def test_no_action_follows_a_call_while_the_cancels_message_is_queued(runtime, sent, remote):
    actions = call("reserve", remote.url("/slow")), call("ship", remote.url("/ship"))
    await save_job(runtime, *actions, trigger=on_event("order"), cancel_on=[UNDO], on_cancel=[render("release")])
    await dispatch(runtime, "order")
    [start] = taken(sent)
    async with in_flight(remote, handle_message(runtime, start)):
        await dispatch(runtime, "undo")
    state = await state_of(runtime, start.stream)
    assert (state.status, list(state.actions), len(remote.requests)) == ("cancelled", ["reserve", "release"], 1)


@pytest.mark.parametrize("caller", ["element", "called job"])
async def test_a_cancel_waits_for_a_call_that_another_process_makes(runtime, rival, sent, remote, caller):
    rival.journal._send = sent.extend
    slow = call("slow", remote.url("/slow"))
    await save_job(runtime, slow, name="called", synchronous=True)
    await save_job(runtime, loop("a", slow) if caller == "element" else trigger("a", "called"), on_cancel=[render("b")])
    batch = new_batch(runtime, [1])
    await batch.commit()
    async with in_flight(remote, run_through(runtime, sent, batch.id)):
        await rival.batches.cancel(TENANT, batch.id)
        woken = f"{batch.id}/a/0" if caller == "element" else batch.id
        looking = asyncio.create_task(handle_message(rival, Wake(TENANT, woken)))
        assert not (await asyncio.wait([looking], timeout=0.3))[0]
    await looking
    await deliver(runtime, sent)
    state = await state_of(runtime, batch.id)
    making = await state_of(runtime, woken if caller == "element" else state.actions["a"].child)
    assert (state.actions["b"].status, making.has_ended, making.actions["slow"].status) == ("success", True, "success")


async def run_through(runtime, sent, batch):
    await handle_message(runtime, Wake(TENANT, batch))
    for message in taken(sent):
        if isinstance(message, ElementRange):
            await runtime.runner.run_range(message)


async def test_a_batch_whose_first_action_is_retried_is_still_undone(runtime, sent):
    await save_job(runtime, fail("reserve"), on_cancel=[render("release")])
    batch = await run_batch(runtime, sent)
    sent.clear()
    await runtime.batches.retry(TENANT, batch, latest_version=False)
    await runtime.batches.cancel(TENANT, batch)
    await deliver(runtime, sent)
    state = await state_of(runtime, batch)
    assert (state.status, list(state.actions)) == ("cancelled", ["release"])


@pytest.mark.parametrize("end", ["event", "timeout", "cancel"])
async def test_a_batch_that_ends_leaves_no_subscription_and_a_needless_wake_no_entry(runtime, sent, clock, end):
    await save_job(runtime, WAIT | {"timeout": 60}, cancel_on=[UNDO])
    batch = await run_batch(runtime, sent, {"id": 1})
    waiting = await state_of(runtime, batch)
    await handle_message(runtime, Wake(TENANT, batch))
    assert await state_of(runtime, batch) == waiting and len(await rows_of(runtime, subscriptions)) == 2
    if end == "timeout":
        clock.at_ms += 60_000
    else:
        await (dispatch(runtime, "paid") if end == "event" else runtime.batches.cancel(TENANT, batch))
    await handle_message(runtime, Wake(TENANT, batch))
    assert (await state_of(runtime, batch)).has_ended and await rows_of(runtime, subscriptions) == []


async def test_only_what_is_watched_is_filed_and_all_of_it_goes_in_time(runtime, sent, clock):
    await save_job(runtime, WAIT | {"timeout": 1_000_000})
    batch = await run_batch(runtime, sent, {"id": 1})
    await runtime.journal.commit([retire_after_save(await runtime.catalogs.get(TENANT), "main", None)])
    await define(runtime, JOB, "main", None)
    for kind, value in (("other", 1), ("paid", None), ("paid", [1])):
        await dispatch(runtime, kind, value)
    assert await rows_of(runtime, event_keys) == []

    clock.at_ms += 2 * DAY_MS
    await retention(runtime).delete_old_rows()
    await dispatch(runtime, "paid")
    await deliver(runtime, sent)
    assert (await state_of(runtime, batch)).status == "success"

    clock.at_ms += 31 * DAY_MS
    await retention(runtime).delete_due_batches()
    await retention(runtime).delete_old_rows()
    await dispatch(runtime, "paid")
    assert [await rows_of(runtime, table) for table in (event_keys, event_effects, retired_watches)] == [[], [], []]


async def test_a_type_has_a_bounded_number_of_watches(runtime):
    await save_job(runtime, *(WAIT | {"name": f"w{n}", "match": {f"p{n}": 1}} for n in range(MOST_OF_A_TYPE)))
    catalog = await runtime.catalogs.get(TENANT)
    job = {"name": "main", "trigger": {"type": "job"}, "actions": [WAIT]}
    check_watches(catalog, parse_job(job, catalog.types))
    with pytest.raises(InvalidError, match="'paid' would have 51"):
        check_watches(catalog, parse_job(job | {"name": "other"}, catalog.types))
