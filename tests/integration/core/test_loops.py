"""Loop rows, and the items that go with them."""

import asyncio

import pytest

from hookline.adapters.blobs.payloads import MOST_INLINE_BYTES
from hookline.core.journal.writes import ConflictError
from hookline.core.loops.items import COLLECTED_PAGE, Item
from hookline.core.loops.rows import ChangeLoop, OpenLoop
from hookline.core.loops.tables import loop_chunks
from hookline.core.streams.stream import Stream
from hookline.engine.loops import Loop
from hookline.model.codec import decode_message
from hookline.model.entries import ElementCreated, Ended, Started, Status
from hookline.model.ids import element_id, loop_id
from hookline.model.messages import ElementRange, Wake
from tests.integration.core.parts import ODD_VALUE, TENANT, rows_of, saved_batch


async def open_loop(runtime, items, width, secret=False, **settings):
    batch, deadline = await saved_batch(runtime), runtime.clock.now_ms() + 1_000
    loop = Loop(TENANT, loop_id(batch.id, "each"), batch.id, "each", 1, 1, len(items), width, deadline, **settings)
    await runtime.journal.commit(
        [OpenLoop(loop), *[chunk async for chunk in runtime.items.to_chunks(loop, items, secret)]]
    )
    return loop


async def start(runtime, loop, index, *entries):
    stream = Stream.create(runtime.streams, TENANT, element_id(loop.id, index), ElementCreated(0, 1, index))
    for entry in (Started(1), *entries):
        stream.record(entry)
    await stream.commit()
    return stream


def run(runtime, loop, index, status=Status.SUCCESS, collected=None):
    return start(runtime, loop, index, Ended(2, status, collected=collected))


def news(sent):
    """What was sent since the last look: a range as its start and stop."""
    messages = [decode_message(row.body) for row in sent]
    sent.clear()
    return [(each.start, each.stop) if isinstance(each, ElementRange) else each for each in messages]


async def test_a_wide_window_goes_out_as_several_ranges(runtime, sent):
    await open_loop(runtime, range(1_000), width=150)
    assert news(sent) == [(0, 64), (64, 128), (128, 150)]


async def test_each_end_refills_the_window_and_the_last_wakes_the_owner(runtime, sent):
    loop = await open_loop(runtime, range(3), width=2)
    assert news(sent) == [(0, 2)]
    await run(runtime, loop, 1)
    assert news(sent) == [(2, 3)]
    await run(runtime, loop, 2, Status.ERROR)
    assert news(sent) == []
    await run(runtime, loop, 0)
    assert news(sent) == [Wake(TENANT, loop.batch)]
    assert await runtime.loops.first_failed(loop) == 2


async def test_ends_from_two_processes_at_once_are_each_counted_once(runtime, rival):
    loop = await open_loop(runtime, range(40), width=40)
    ends = [run(each, loop, index) for index in range(40) for each in ((runtime, rival), (rival, runtime))[index % 2]]
    lost = [error for error in await asyncio.gather(*ends, return_exceptions=True) if isinstance(error, ConflictError)]
    row = await runtime.loops.get(TENANT, loop.id)
    assert (len(lost), row.success, row.running, row.is_finished) == (40, 40, 0, True)


@pytest.mark.parametrize("settings", [{"inline": True}, {"awaited": False}])
async def test_an_owner_that_is_not_asleep_is_not_woken(runtime, sent, settings):
    loop = await open_loop(runtime, range(1), width=1, **settings)
    await run(runtime, loop, 0)
    assert news(sent) == ([] if loop.inline else [(0, 1)])


async def test_after_a_halt_no_element_starts_but_a_running_one_ends(runtime):
    loop = await open_loop(runtime, range(9), width=3, stop_on_error=True)
    running = await start(runtime, loop, 0)
    await run(runtime, loop, 1, Status.ERROR)
    with pytest.raises(ConflictError, match="halted"):
        await start(runtime, loop, 2)
    assert await runtime.log.read(TENANT, element_id(loop.id, 2)) == []
    running.record(Ended(3, Status.SUCCESS))
    await running.commit()
    assert (await runtime.loops.get(TENANT, loop.id)).success == 1


async def test_any_change_notices_the_deadline(runtime, sent, clock):
    loop = await open_loop(runtime, range(9), width=1)
    clock.at_ms = loop.deadline
    await run(runtime, loop, 0)
    assert (await runtime.loops.get(TENANT, loop.id)).halt == "timeout"
    assert news(sent) == [(0, 1), Wake(TENANT, loop.batch)]


async def test_a_cancelled_batch_lets_no_element_go_on(runtime):
    loop = await open_loop(runtime, range(9), width=2)
    running = await start(runtime, loop, 0)
    await runtime.batches.cancel(TENANT, loop.batch)
    running.wake_at(5)
    for refused in (running.commit(), start(runtime, loop, 1)):
        with pytest.raises(ConflictError):
            await refused


async def test_a_retry_hands_out_only_what_failed_in_a_new_round(runtime, sent):
    loop = await open_loop(runtime, range(4), width=4)
    for index in range(4):
        await run(runtime, loop, index, Status.ERROR if index % 2 else Status.SUCCESS)
    sent.clear()
    await runtime.journal.commit([ChangeLoop(TENANT, loop.id, reopens_as=loop)])
    assert {decode_message(row.body).round for row in sent} == {2}
    assert news(sent) == [(1, 2), (3, 4)]


async def test_any_span_of_items_reads_back_across_chunks(runtime):
    items = [*range(600), ODD_VALUE, "x" * (MOST_INLINE_BYTES + 1), None, {"sealed": []}]
    loop = await open_loop(runtime, items, width=1)
    for span in (range(1), range(255, 257), range(256, 512), range(599, 604), range(603, 604), range(604)):
        assert await runtime.items.read(loop, span) == [Item(items[index]) for index in span]
    assert max(len(row[-1]) for row in await rows_of(runtime, loop_chunks)) < MOST_INLINE_BYTES


async def test_secret_items_are_stored_encrypted(runtime):
    loop = await open_loop(runtime, ["first-secret", "second-secret"], width=1, secret=True)
    [item] = await runtime.items.read(loop, range(1, 2))
    assert (item.shown, runtime.vault.open(TENANT, item.sealed)) == ("***", "second-secret")
    assert "-secret" not in str(await rows_of(runtime, loop_chunks))


async def test_what_successful_elements_collected_comes_in_element_order(runtime):
    total = COLLECTED_PAGE + 5
    loop = await open_loop(runtime, range(total), width=total)
    await run(runtime, loop, 0, Status.SKIPPED)
    await asyncio.gather(*(run(runtime, loop, index, collected=index) for index in range(total - 1, 0, -1)))
    assert [item.shown async for item in runtime.items.collected(loop)] == list(range(1, total))
