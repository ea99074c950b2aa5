import asyncio

import pytest

from hookline.core.journal import outbox
from hookline.core.journal.committer import write_beside
from hookline.core.journal.heartbeats import LAPSE_MS
from hookline.core.journal.outbox import CLAIM_MS, Send, SendInOrder, SetTimer
from hookline.core.journal.tables import outbox as outbox_table
from hookline.model.codec import decode_message
from hookline.model.entries import Ended, Status
from hookline.model.messages import Wake
from hookline.model.topics import Topic
from hookline_dispatcher.sweeper import sweep_outbox
from tests.integration.core.parts import TENANT, rows_of, saved_batch

SLACK_MS = 2


async def set_timer(batch, at_ms):
    batch.wake_at(at_ms)
    await batch.commit()


async def claim(runtime, at_ms, limit=100):
    return await outbox.claim_due(runtime.database, at_ms, limit)


async def forget(runtime, rows):
    await outbox.delete_sent(runtime.database, [(row.id, row.due_at) for row in rows])


async def received(bus, count):
    values = []
    async with asyncio.timeout(30), bus.consume(Topic.BATCHES) as consumer:
        while len(values) < count:
            values += [delivery.value.decode() for delivery in await consumer.receive(100)]
    return values


async def test_messages_leave_in_order_after_their_commit_and_then_their_rows_go(runtime, bus):
    bodies = [str(number) for number in range(20)]
    await runtime.journal.commit([Send(Topic.BATCHES, body, "key") for body in bodies])
    assert await received(bus, 20) == bodies
    await runtime.relay.close()
    assert await rows_of(runtime, outbox_table) == []


async def test_what_a_dead_process_left_is_swept_when_its_claim_lapses(runtime, sent, rival, bus, clock):
    await runtime.journal.commit([Send(Topic.BATCHES, body, "key") for body in "abc"])
    assert await claim(rival, clock.at_ms + CLAIM_MS - SLACK_MS) == []
    clock.at_ms += CLAIM_MS + SLACK_MS
    sweeping = asyncio.create_task(sweep_outbox(rival.database, rival.relay, rival.clock))
    assert await received(bus, 3) == list("abc")
    await rival.relay.close()
    sweeping.cancel()
    await asyncio.wait([sweeping])
    assert await rows_of(runtime, outbox_table) == []


async def test_a_timer_is_claimed_when_due_and_again_if_its_sweeper_dies(runtime):
    batch = await saved_batch(runtime)
    await set_timer(batch, 5_000)
    assert await outbox.next_due_at(runtime.database) == 5_000
    assert await claim(runtime, 4_999) == []
    [row] = await claim(runtime, 5_000)
    assert (row.topic, decode_message(row.body)) == (Topic.BATCHES, Wake(TENANT, batch.id))
    assert await claim(runtime, 5_001) == []
    [again] = await claim(runtime, row.due_at)
    await forget(runtime, [again])
    assert await outbox.next_due_at(runtime.database) is None


async def test_a_stream_has_one_timer_and_none_once_it_ends(runtime):
    batch = await saved_batch(runtime)
    await set_timer(batch, 5_000)
    await set_timer(batch, 9_000)
    assert [row[1] for row in await rows_of(runtime, outbox_table)] == [9_000]
    batch.record(Ended(1, Status.SUCCESS))
    await batch.commit()
    assert await rows_of(runtime, outbox_table) == []


async def test_a_timer_set_anew_while_claimed_survives(runtime):
    batch = await saved_batch(runtime)
    await set_timer(batch, 5_000)
    claimed = await claim(runtime, 5_000)
    await set_timer(batch, 7_000)
    await forget(runtime, claimed)
    assert await outbox.next_due_at(runtime.database) == 7_000


async def test_sweepers_share_the_due_rows_between_them(runtime, sent, rival, clock):
    await runtime.journal.commit([Send(Topic.BATCHES, str(number)) for number in range(60)])
    later = clock.at_ms + 2 * CLAIM_MS
    claims = await asyncio.gather(*(claim(each, later, limit=15) for each in (runtime, rival) * 2))
    assert [len(rows) for rows in claims] == [15] * 4
    assert {row.id for rows in claims for row in rows} == {row.id for row in sent}


async def test_a_process_is_alive_until_its_heartbeat_lapses_or_is_forgotten(runtime, rival, clock):
    assert await runtime.heartbeats.alive_until(rival.heartbeats.process) == clock.at_ms + LAPSE_MS
    await runtime.heartbeats.forget_others()
    assert await runtime.heartbeats.alive_until(rival.heartbeats.process) < clock.at_ms
    assert await rival.heartbeats.alive_until(runtime.heartbeats.process) > clock.at_ms


async def test_a_timer_set_anew_for_the_very_moment_that_its_claim_lapses_survives(runtime):
    batch = await saved_batch(runtime)
    batch.wake_at(5_000)
    await batch.commit()
    [claimed] = await outbox.claim_due(runtime.database, 5_000, 1)
    batch.wake_at(claimed.due_at)
    await batch.commit()
    await outbox.delete_sent(runtime.database, [(claimed.id, claimed.due_at)])
    assert await outbox.next_due_at(runtime.database) is not None


async def commit_in_order(runtime, *bodies, key="record"):
    for body in bodies:
        await runtime.journal.commit([SendInOrder(Topic.EVENTS, body, key)])


async def test_a_row_never_leaves_without_those_of_its_key_that_a_dead_process_left(runtime, rival, sent, clock):
    await commit_in_order(runtime, "first")
    rival.journal._send = sent.extend
    await commit_in_order(rival, "second", "third")
    await commit_in_order(rival, "unrelated", key="other")
    assert [row.body for row in sent] == ["first", "unrelated"]
    claimed = await outbox.claim_due(runtime.database, clock.now_ms(), 1)
    assert [row.body for row in claimed] == ["first", "second", "third"]
    await outbox.delete_sent(runtime.database, [(row.id, row.due_at) for row in claimed])
    await commit_in_order(runtime, "fourth")
    assert sent[-1].body == "fourth"


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
@pytest.mark.parametrize("order", ["ab", "ba"])
async def test_deleting_sent_timers_cannot_deadlock_with_setting_them_again(runtime, rival, clock, order):
    def timers(names, at):
        return [SetTimer(name, Wake(TENANT, name), at) for name in names]

    await runtime.journal.commit(timers("ab", 0))
    claims = [(row.id, row.due_at) for row in await outbox.claim_due(runtime.database, clock.now_ms(), 2)]
    async with rival.database.transaction() as connection:
        await write_beside(connection, clock, timers(order[0], 2))
        deleting = asyncio.create_task(outbox.delete_sent(runtime.database, claims))
        while not (deleting.done() or await connection.sql("SELECT 1 FROM pg_locks WHERE NOT granted")):
            await asyncio.sleep(0.01)
        await write_beside(connection, clock, timers(order[1], 2))
    await deleting
    assert sorted(row.id for row in await outbox.claim_due(runtime.database, clock.now_ms(), 9)) == ["a", "b"]


async def test_of_two_settings_of_one_timer_in_a_commit_the_last_holds(runtime):
    await runtime.journal.commit([SetTimer("a", Wake(TENANT, "a"), at) for at in (4, 2)])
    assert await outbox.next_due_at(runtime.database) == 2
