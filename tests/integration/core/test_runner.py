"""The runner on a store that repeats its messages, loses a part, or is shared with another process."""

import asyncio
import shutil
from unittest.mock import AsyncMock

import pytest
from sqlalchemy import delete, update

from hookline.adapters.blobs.payloads import MOST_INLINE_BYTES
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.catalog.definitions import AtRevision
from hookline.core.journal import outbox
from hookline.core.journal.tables import loose_blobs
from hookline.core.journal.writes import ConflictError
from hookline.core.streams.batches import start_batch
from hookline.core.streams.tables import batches
from hookline.model.codec import decode_message
from hookline.model.entries import ActionStarted, Ended, Failure, Status
from hookline.model.errors import NotFoundError, StateError, UnavailableError
from hookline.model.messages import Wake
from hookline.model.times import NEVER
from tests.integration.core.parts import TENANT, deliver, new_batch, rows_of, run_batch, save_job, saved_batch, state_of
from tests.support.actions import call, loop, render, trigger
from tests.support.recorder import Recorder

PATIENCE_S = 20


@pytest.fixture
def server():
    with Recorder() as server:
        yield server


async def test_messages_that_come_twice_make_no_second_call(runtime, sent, server):
    await save_job(runtime, call("first", server.url("/a")), loop("each", call("b", server.url("/b")), max_parallel=3))
    batch = await run_batch(runtime, sent, list(range(10)), times=2)
    assert (await state_of(runtime, batch)).status is Status.SUCCESS
    assert (len(server.received("/a")), len(server.received("/b"))) == (1, 10)


async def test_the_open_call_of_a_live_process_is_not_taken_over(runtime, rival, server):
    with server.holding("/slow") as url:
        await save_job(runtime, call("slow", url))
        wake = Wake(TENANT, (await saved_batch(runtime)).id)
        running = asyncio.create_task(runtime.runner.wake(wake))
        await asyncio.to_thread(server.wait_for, "/slow")
        await rival.runner.wake(wake)
        assert await outbox.next_due_at(runtime.database), "it must be looked at again when the heartbeat lapses"
    await running
    assert ((await state_of(runtime, wake.stream)).status, len(server.requests)) == (Status.SUCCESS, 1)


async def test_a_range_that_reaches_a_second_process_repeats_no_call(runtime, rival, sent, server):
    with server.holding("/slow") as url:
        await save_job(runtime, loop("each", call("slow", url), max_parallel=3))
        batch = await saved_batch(runtime, [1, 2, 3])
        await runtime.runner.wake(Wake(TENANT, batch.id))
        elements = decode_message(sent.pop().body)
        running = asyncio.create_task(runtime.runner.run_range(elements))
        await asyncio.to_thread(server.wait_for, "/slow", 3)
        await rival.runner.run_range(elements)
    await running
    await rival.runner.run_range(elements)
    await deliver(runtime, sent)
    ended = await state_of(runtime, batch.id)
    assert (ended.status, ended.actions["each"].result["success"], len(server.requests)) == (Status.SUCCESS, 3, 3)


@pytest.mark.parametrize("damage", [delete(batches), update(batches).values(seq=99)], ids=["gone", "wrong"])
async def test_work_on_a_stream_without_its_head_is_dropped(runtime, damage):
    await save_job(runtime, render("a"))
    queued, failed = await saved_batch(runtime), await saved_batch(runtime)
    failed.record(Ended(1, Status.ERROR, Failure(None, "why")))
    await failed.commit()
    await runtime.database.run(damage, ALL_TENANTS)
    async with asyncio.timeout(PATIENCE_S):
        assert await runtime.runner.run_batch(TENANT, queued.id, attending=False) is None
        for change in (runtime.batches.cancel(TENANT, queued.id), runtime.batches.retry(TENANT, failed.id, False)):
            with pytest.raises(NotFoundError, match="hookline rebuild"):
                await change


async def test_a_value_missing_from_the_file_store_is_a_failure_and_not_a_deleted_batch(runtime, tmp_path):
    await save_job(runtime, render("a"))
    batch = await saved_batch(runtime, "x" * MOST_INLINE_BYTES)
    shutil.rmtree(tmp_path / "files")
    with pytest.raises(NotFoundError, match="the file store has no"):
        await runtime.runner.wake(Wake(TENANT, batch.id))


async def test_a_synchronous_batch_that_an_element_called_is_closed_when_the_request_dies(runtime, sent, server, clock):
    with server.holding("/slow") as url:
        await save_job(runtime, call("slow", url), name="child", synchronous=True)
        await save_job(runtime, loop("each", trigger("ask", "child")), synchronous=True)
        catalog, batch = await runtime.catalogs.get(TENANT), new_batch(runtime, [1])
        await start_batch(batch, catalog, catalog.jobs["main"].job, attended=True)
        request = asyncio.create_task(runtime.runner.run_new(batch, catalog, catalog.jobs["main"].job))
        await asyncio.to_thread(server.wait_for, "/slow")
        request.cancel()
        await asyncio.wait([request])
    child = (await state_of(runtime, f"{batch.id}/each/0")).actions["ask"].child

    clock.at_ms += 200_000
    sent += await outbox.claim_due(runtime.database, clock.at_ms, 100)
    await deliver(runtime, sent)

    for stream in (batch.id, child):
        state = await state_of(runtime, stream)
        assert state.status is Status.ERROR
        assert "timeout" in state.error.message
    assert len(server.requests) == 1


async def test_a_cancelled_synchronous_batch_whose_request_dies_stays_cancelled(runtime, sent, server, clock):
    with server.holding("/slow") as url:
        await save_job(runtime, call("slow", url), synchronous=True, on_cancel=[render("undo")])
        catalog, batch = await runtime.catalogs.get(TENANT), new_batch(runtime)
        await start_batch(batch, catalog, catalog.jobs["main"].job, attended=True)
        request = asyncio.create_task(runtime.runner.run_new(batch, catalog, catalog.jobs["main"].job))
        await asyncio.to_thread(server.wait_for, "/slow")
        await runtime.batches.cancel(TENANT, batch.id)
        request.cancel()
        await asyncio.wait([request])

    clock.at_ms += 200_000
    sent += await outbox.claim_due(runtime.database, clock.at_ms, 100)
    await deliver(runtime, sent)

    state = await state_of(runtime, batch.id)
    assert (state.status, state.error.action) == (Status.CANCELLED, "slow")
    assert "timeout" in state.error.message


async def test_a_large_entry_is_listed_for_the_sweeper_once_however_often_it_is_tried(runtime, monkeypatch):
    batch = new_batch(runtime, "x" * MOST_INLINE_BYTES)
    with monkeypatch.context() as patch:
        patch.setattr(runtime.files, "put", AsyncMock(side_effect=UnavailableError("the store is down")))
        for _ in range(3):
            with pytest.raises(UnavailableError):
                await batch.commit()
    assert len(await rows_of(runtime, loose_blobs)) == 1
    await batch.commit()
    assert await rows_of(runtime, loose_blobs) == []
    assert (await state_of(runtime, batch.id)).batch.event.data == "x" * MOST_INLINE_BYTES


async def test_a_transition_for_one_revision_of_the_catalog_loses_to_a_save(runtime):
    before = AtRevision(TENANT, (await runtime.catalogs.get(TENANT)).revision)
    await runtime.journal.commit([before])
    await save_job(runtime, render("a"))
    with pytest.raises(ConflictError):
        await runtime.journal.commit([before])


async def test_a_synchronous_batch_waits_for_a_live_process_s_call_only_until_its_deadline(runtime, clock, monkeypatch):
    await save_job(runtime, call("slow", "http://127.0.0.1:1/"), synchronous=True)
    catalog, batch = await runtime.catalogs.get(TENANT), new_batch(runtime)
    await start_batch(batch, catalog, catalog.jobs["main"].job)
    batch.record(ActionStarted(clock.now_ms(), "slow", "http_request", "another process"))
    await batch.commit()
    monkeypatch.setattr(runtime.heartbeats, "alive_until", AsyncMock(return_value=NEVER))
    clock.at_ms += 200_000
    await asyncio.wait_for(runtime.runner.wake(Wake(TENANT, batch.id)), PATIENCE_S)
    assert "timeout" in (await state_of(runtime, batch.id)).error.message


async def test_elements_that_end_just_before_their_cancel_are_not_called_cancelled(runtime, sent, monkeypatch):
    await save_job(runtime, loop("each", render("a"), wait="none"))
    batch, of_batch = await saved_batch(runtime, [1]), runtime.loops.of_batch
    await runtime.runner.wake(Wake(TENANT, batch.id))

    async def overtaken(*arguments):
        found = await of_batch(*arguments)
        await deliver(runtime, sent)
        return found

    monkeypatch.setattr(runtime.loops, "of_batch", overtaken)
    with pytest.raises(StateError, match="already ended"):
        await runtime.batches.cancel(TENANT, batch.id)
