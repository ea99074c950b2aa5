"""Which batches wait for a person, whether this release or the first one moved them last."""

import pytest
from sqlalchemy import delete, select, update

from hookline.core.streams.tables import batches, entries
from hookline.features.waiting import approvals
from hookline.features.waiting.approvals import find_candidates
from hookline.model.entries import ActionEnded, ActionWaiting, Deferred, Resumed, Started, Status, Verdict, Warned
from hookline_gateway.queries.rebuild import rebuild_page
from tests.integration.core.parts import TENANT, new_batch, rows_of

ASKS = Started(1), ActionWaiting(1, "ask", "approval", 9, "why", for_person=True)
ANSWERED = (Resumed(2, "ask", True, "admin"),)
GOES_ON = *ANSWERED, Started(2), ActionEnded(2, "ask", "approval", Status.SUCCESS)
SLEEPS = Started(1), ActionWaiting(1, "sleep", "delay", 9, "why")
WAKES = Started(9), ActionEnded(9, "sleep", "delay", Status.SUCCESS)
DEFERS = Started(1), Deferred(1, Verdict("deferred"), 9)
WARNED = (Warned(2, "a", "look"),)


async def by_this_release(runtime, batch, moves):
    for entry in moves:
        batch.record(entry)
    await batch.commit()
    return batch.id


async def by_first_release(runtime, batch, moves):
    """It leaves the columns that it does not know as they were."""
    database, own = runtime.database, batches.c.id == batch.id
    found = await database.run(select(batches.c.waits_for, batches.c.waits_for_seq).where(own), TENANT)
    kind, seq = found[0] if found else (None, None)
    await by_this_release(runtime, batch, moves)
    await database.run(update(batches).where(own).values(waits_for=kind, waits_for_seq=seq), TENANT)
    return batch.id


async def pages(runtime, limit=100):
    found, before = [], ""
    while before is not None:
        page, before = await find_candidates(runtime.database, TENANT, before, limit)
        found.append(page)
    return found


@pytest.mark.parametrize("first", [by_this_release, by_first_release])
@pytest.mark.parametrize("second", [by_this_release, by_first_release])
async def test_a_batch_is_found_while_it_asks_whoever_moved_it(runtime, first, second):
    asking = []
    for earlier, later, asks in [
        ((), ASKS, True),
        ((), SLEEPS, False),
        ((), DEFERS, False),
        (ASKS, WARNED, True),
        (ASKS, ANSWERED, False),
        (ASKS, (*GOES_ON, *SLEEPS), False),
        (SLEEPS, (*WAKES, *ASKS), True),
    ]:
        await first(runtime, batch := new_batch(runtime), earlier)
        await second(runtime, batch, later)
        asking += [batch.id] * asks
    assert await pages(runtime) == [sorted(asking, reverse=True)]


async def test_no_log_is_read_for_what_this_release_wrote(runtime):
    asking = await by_this_release(runtime, new_batch(runtime), ASKS)
    await by_this_release(runtime, new_batch(runtime), (*SLEEPS, *WARNED))
    await runtime.database.run(delete(entries), TENANT)
    assert await pages(runtime) == [[asking]]


@pytest.mark.parametrize("bound", ["MOST_SEARCHED", "READ_AT_ONCE", "MOST_READ_BYTES"])
async def test_pages_leave_none_out_and_repeat_none(runtime, monkeypatch, bound):
    monkeypatch.setattr(approvals, bound, 3)
    asking = []
    for number in range(20):
        by, asks = by_first_release if number % 2 else by_this_release, number % 3 > 0
        asking += [await by(runtime, new_batch(runtime), ASKS if asks else SLEEPS)] * asks
    found = await pages(runtime, limit=4)
    assert [batch for page in found for batch in page] == sorted(asking, reverse=True)
    assert max(map(len, found)) <= 4


async def test_a_rebuild_says_what_each_batch_waits_for(runtime):
    for moves in (ASKS, SLEEPS, DEFERS, (*ASKS, *ANSWERED)):
        await by_this_release(runtime, new_batch(runtime), moves)
    sound = await rows_of(runtime, batches)
    await runtime.database.run(update(batches).values(waits_for=None, waits_for_seq=None), TENANT)
    assert (await rebuild_page(runtime.database, runtime.log, TENANT, "", 100))["repaired"] == 3
    assert await rows_of(runtime, batches) == sound
