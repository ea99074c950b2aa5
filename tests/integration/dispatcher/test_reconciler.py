"""A lost topic: every message that the bus had is gone, with its outbox row."""

import pytest

from hookline.adapters.blobs.payloads import MOST_INLINE_BYTES
from hookline.core.gates.admission import queue_batch
from hookline.core.journal import outbox
from hookline.core.journal.loose_blobs import TIME_TO_NAME_MS
from hookline.core.streams.batches import create_batch
from hookline.core.streams.tables import elements
from hookline.features.files import sweep_files
from hookline.model.codec import decode_message
from hookline.model.events import Event
from hookline.model.messages import ElementRange, PermitDue, Wake
from hookline.model.tenant import Tenant
from hookline_dispatcher.reconciler import LOOK_EVERY_MS
from hookline_dispatcher.service import event_dispatcher, reconciler
from tests.integration.core.parts import TENANT, deliver, rows_of, run_batch, save_job, saved_batch, state_of
from tests.support.actions import fail, loop, render, when


async def lose(runtime, rows):
    await outbox.delete_sent(runtime.database, [(row.id, row.due_at) for row in rows])
    rows.clear()


async def queued(runtime, data=None):
    catalog = await runtime.catalogs.get(TENANT)
    saved = catalog.job("main")
    batch = create_batch(
        runtime.streams, saved, Event(TENANT, "manual", "test", runtime.clock.now_ms(), "0" * 32, data=data)
    )
    await queue_batch(batch, catalog, saved.job)
    await batch.commit()
    return batch.id


async def hints(runtime, sent, looks=2):
    looker = reconciler(runtime)
    for _ in range(looks):
        await looker.look()
    return [decode_message(row.body) for row in sent]


async def take_steps(runtime, sent, count):
    """Handles that many messages, one at a time. False if there were fewer."""
    runner = runtime.runner
    for _ in range(count):
        if not sent:
            return False
        message = decode_message(sent.pop(0).body)
        await (runner.wake(message) if isinstance(message, Wake) else runner.run_range(message))
    return True


@pytest.mark.parametrize("steps", range(8))
async def test_nested_loops_end_whenever_their_messages_are_lost(runtime, sent, steps):
    await save_job(runtime, loop("outer", loop("inner", render("a"), max_parallel=2), max_parallel=2))
    batch = await queued(runtime, [1, 2, 3])
    assert await take_steps(runtime, sent, steps)
    await lose(runtime, sent)
    await hints(runtime, sent)
    await deliver(runtime, sent)
    assert (await state_of(runtime, batch)).actions["outer"].result["success"] == 3
    assert len(await rows_of(runtime, elements)) == 12


async def test_the_elements_of_a_retry_are_found_too(runtime, sent):
    await save_job(runtime, loop("l", when("c", "loopElement != 2", fail("a")), max_parallel=1))
    batch = await run_batch(runtime, sent, [1, 2, 3])
    await runtime.batches.retry(TENANT, batch, latest_version=False)
    await take_steps(runtime, sent, 1)
    await lose(runtime, sent)
    assert [hint.start for hint in await hints(runtime, sent) if isinstance(hint, ElementRange)] == [0]
    await deliver(runtime, sent)
    assert "2 of 3 elements failed" in (await state_of(runtime, batch)).error.message


async def test_a_wait_is_left_alone_until_its_timer_is_lost(runtime, sent, clock):
    await save_job(runtime, {"name": "d", "type": "delay", "seconds": 600})
    batch = await run_batch(runtime, sent)
    assert await hints(runtime, sent) == []
    clock.at_ms += 601_000
    await lose(runtime, await outbox.claim_due(runtime.database, clock.at_ms, 10))
    assert await hints(runtime, sent) == [Wake(TENANT, batch)]


async def test_hints_grow_rarer_and_spare_those_in_line(runtime, sent):
    await save_job(runtime, render("a"), concurrency={"limit": 1})
    first, _ = await queued(runtime), await queued(runtime)
    await lose(runtime, sent)
    assert await hints(runtime, sent, looks=10) == [Wake(TENANT, first)] * 4


async def test_a_throttles_permit_comes_back(runtime, sent, clock):
    await save_job(runtime, render("a"), throttle={"limit": 1, "per_seconds": 1})
    first, _ = await queued(runtime), await queued(runtime)
    await deliver(runtime, sent)
    clock.at_ms += LOOK_EVERY_MS + 2_000
    await lose(runtime, await outbox.claim_due(runtime.database, clock.at_ms, 10))
    [hint] = await hints(runtime, sent, looks=1)
    assert isinstance(hint, PermitDue) and hint.batch == first


async def test_the_blob_of_a_batch_that_never_came_to_be_is_swept(runtime, sent, clock, tmp_path):
    await save_job(runtime, render("a"), trigger={"type": "event", "event_type": "big"})
    event = Event(TENANT, "event", "big", clock.at_ms, "0" * 32, id="e", data="x" * MOST_INLINE_BYTES)
    for _ in range(2):
        await event_dispatcher(runtime).dispatch(event)
    clock.at_ms += TIME_TO_NAME_MS
    await sweep_files(runtime.database, runtime.files, clock)
    [blob] = (tmp_path / "files" / TENANT / "batches").glob("*/*")
    assert (await state_of(runtime, blob.parent.name)).batch.event == event


async def test_a_tenant_with_much_stranded_work_hides_no_other_s(runtime, sent, monkeypatch):
    for name, most in (("MOST_WATCHED", 3), ("ALWAYS_WATCHED", 1)):
        monkeypatch.setattr(f"hookline_dispatcher.reconciler.{name}", most)
    await runtime.tenants.create(Tenant(name="quiet"), "key of quiet")
    for tenant in [TENANT] * 5 + ["quiet"]:
        await saved_batch(runtime, tenant=tenant)
    await lose(runtime, sent)
    assert [hint.tenant for hint in await hints(runtime, sent)] == [TENANT, "quiet", TENANT, TENANT]
