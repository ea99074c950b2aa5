"""Those who want a stream's last entry only, when the commit that it came in is large."""

import random
import tracemalloc

import pytest
from sqlalchemy import update

from hookline.core.streams import last_entries, tables
from hookline.features.waiting import approvals
from hookline.features.waiting.approvals import find_candidates
from hookline.model.entries import ActionWaiting, Ended, Started, Status, Warned
from tests.integration.core.parts import TENANT, new_batch
from tests.integration.core.test_loops import open_loop, start

STREAMS = 40
ROW_BYTES = 200_000


@pytest.fixture(params=["repetitive", "random"])
def large(request, monkeypatch):
    monkeypatch.setattr(last_entries, "MOST_FETCHED_BYTES", ROW_BYTES)
    text = "x" * ROW_BYTES if request.param == "repetitive" else random.Random(1).randbytes(ROW_BYTES // 2).hex()
    return Warned(1, "a", text)


async def with_peak_bytes(work):
    await work()  # which compiles its statements
    tracemalloc.start()
    try:
        return await work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


async def waiting_batches(runtime, entry):
    """Newest first. They are as the first release leaves them, so their entries must be read."""
    batches = [new_batch(runtime) for _ in range(STREAMS)]
    for batch in batches:
        for each in (Started(1), entry, ActionWaiting(1, "ask", "approval", 2, "why", for_person=True)):
            batch.record(each)
    await batches[0].commit(*batches[1:])
    await runtime.database.run(update(tables.batches).values(waits_for=None, waits_for_seq=None), TENANT)
    return sorted((batch.id for batch in batches), reverse=True)


async def test_collecting_does_not_hold_the_logs_of_all_elements(runtime, large):
    loop = await open_loop(runtime, range(STREAMS), width=STREAMS)
    for index in range(STREAMS):
        await start(runtime, loop, index, large, Ended(2, Status.SUCCESS, collected=index))

    async def collect():
        return [item.shown async for item in runtime.items.collected(loop)]

    collected, peak_bytes = await with_peak_bytes(collect)
    assert collected == list(range(STREAMS))
    assert peak_bytes < STREAMS * ROW_BYTES / 3


async def test_the_search_for_approvals_does_not_hold_the_logs_of_all_batches(runtime, large):
    waiting = await waiting_batches(runtime, large)
    found, peak_bytes = await with_peak_bytes(lambda: find_candidates(runtime.database, TENANT, "", 100))
    assert found == (waiting, None)
    assert peak_bytes < STREAMS * ROW_BYTES / 3


async def test_a_search_that_has_read_its_fill_goes_on_where_it_stopped(runtime, monkeypatch):
    monkeypatch.setattr(approvals, "MOST_READ_BYTES", 15_000)
    waiting, pages, before = await waiting_batches(runtime, Warned(1, "a", "x" * 1_000)), [], ""
    while before is not None:
        page, before = await find_candidates(runtime.database, TENANT, before, 100)
        pages.append(page)
    assert len(pages) > 2
    assert [batch for page in pages for batch in page] == waiting
