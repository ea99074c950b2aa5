import pytest
from sqlalchemy import delete, update

from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.streams.tables import batches, elements
from hookline.model.entries import Status
from hookline_gateway.queries.rebuild import rebuild_page
from tests.integration.core.parts import TENANT, deliver, rows_of, run_batch, save_job, saved_batch, state_of
from tests.support.actions import loop, render, trigger

DAMAGE = {
    "emptied": [delete(batches), delete(elements)],
    "wrong": [
        update(batches).values(status="waiting", job="other", error="{}", depth=9, finished_at=None),
        update(elements).values(status="waiting", unfinished=~elements.c.unfinished),
    ],
    "ahead": [update(table).values(seq=table.c.seq + 9) for table in (batches, elements)],
    "behind": [update(table).values(seq=table.c.seq - 1) for table in (batches, elements)],
}


@pytest.fixture
async def failed_batch(runtime, sent):
    """One of a history of nested loops, children, warnings, a retry, a cancel, and a batch still queued."""
    cells = {"template": "{% for cell in loopElement %}{{ loopHelper.add(cell) }}{% endfor %}"}
    inner = loop("cells", render("check", "{{ 1 // loopElement }}"), source=cells)
    await save_job(runtime, render("a"), name="child")
    await save_job(runtime, trigger("call", "child", data="not JSON"), loop("rows", inner))
    succeeded = await run_batch(runtime, sent, [[1, 2], [3]])
    failed = await run_batch(runtime, sent, [[1, 0], [2]])
    await runtime.batches.retry(TENANT, failed, latest_version=False)
    await deliver(runtime, sent)
    await runtime.batches.cancel(TENANT, (await saved_batch(runtime)).id)
    await saved_batch(runtime)
    assert [(await state_of(runtime, batch)).status for batch in (succeeded, failed)] == ["success", "error"]
    return failed


async def listings(runtime):
    return [*await rows_of(runtime, batches), *await rows_of(runtime, elements)]


async def rebuild(runtime):
    """In small pages. Returns how many streams it read, and how many rows it repaired."""
    pages = [await rebuild_page(runtime.database, runtime.log, TENANT, "", 4)]
    while pages[-1]["next"]:
        pages.append(await rebuild_page(runtime.database, runtime.log, TENANT, pages[-1]["next"], 4))
    return sum(page["streams"] for page in pages), sum(page["repaired"] for page in pages)


async def test_sound_projections_are_left_as_they_are(runtime, failed_batch):
    before = await listings(runtime)
    assert await rebuild(runtime) == (16, 0)
    assert await listings(runtime) == before


@pytest.mark.parametrize("damage", DAMAGE)
async def test_damaged_projections_come_back_equal(runtime, failed_batch, damage):
    before = await listings(runtime)
    for statement in DAMAGE[damage]:
        await runtime.database.run(statement, ALL_TENANTS)
    assert await rebuild(runtime) == (16, 16)
    assert await listings(runtime) == before


async def test_a_batch_goes_on_from_rebuilt_projections(runtime, sent, failed_batch):
    for statement in DAMAGE["emptied"]:
        await runtime.database.run(statement, ALL_TENANTS)
    await rebuild(runtime)
    await save_job(runtime, trigger("call", "child"), loop("rows", loop("cells", render("check"))))
    await runtime.batches.retry(TENANT, failed_batch, latest_version=True)
    await deliver(runtime, sent)
    state = await state_of(runtime, failed_batch)
    assert (state.status, state.actions["rows"].result["success"]) == (Status.SUCCESS, 2)
