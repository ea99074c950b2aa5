from hookline.core.journal import outbox
from hookline.core.journal.outbox import CLAIM_MS, Send
from hookline.core.monitoring.backlog import OutboxWatch, count_parked
from hookline.core.worker.parked_rows import ParkedRow, park
from hookline.model.topics import Topic
from tests.integration.core.parts import TENANT, saved_batch


async def test_a_row_that_is_claimed_again_and_again_grows_old_until_it_leaves(runtime, clock, sent):
    watch = OutboxWatch(runtime.database)
    await runtime.journal.commit([Send(Topic.BATCHES, "stuck")])
    assert await watch.age_ms(clock.at_ms) == 0
    for tries in range(1, 4):
        clock.at_ms += 2 * CLAIM_MS
        [row] = await outbox.claim_due(runtime.database, clock.at_ms, 10)
        assert await watch.age_ms(clock.at_ms) == tries * 2 * CLAIM_MS
    await outbox.delete_sent(runtime.database, [(row.id, row.due_at)])
    assert await watch.age_ms(clock.at_ms) == 0


async def test_a_timer_has_an_age_only_once_it_is_due(runtime, clock, sent):
    watch, batch = OutboxWatch(runtime.database), await saved_batch(runtime)
    batch.wake_at(clock.at_ms + 5_000)
    await batch.commit()
    assert [await watch.age_ms(clock.at_ms + later_ms) for later_ms in (0, 4_000, 65_000)] == [0, 0, 60_000]


async def test_parked_messages_are_counted_by_tenant_and_topic(runtime):
    places = [(TENANT, "batches"), (TENANT, "batches"), (TENANT, "mail"), ("other", "mail")]
    await park(runtime.database, [ParkedRow(*place, 1, str(n), n, "{}") for n, place in enumerate(places)])
    assert await count_parked(runtime.database) == {(TENANT, "batches"): 2, (TENANT, "mail"): 1, ("other", "mail"): 1}
