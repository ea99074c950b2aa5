import asyncio
from dataclasses import dataclass

import pytest

from hookline.adapters.database.connections import Connection
from hookline.core.journal.journal import MOST_GROUP_BYTES
from hookline.core.journal.once import EventSeen
from hookline.core.journal.outbox import Send
from hookline.core.journal.tables import events, outbox
from hookline.core.journal.writes import ConflictError, Turn, Write
from hookline.core.streams.stream import Stream
from hookline.core.streams.tables import batches as batches_table
from hookline.model.entries import Started, Warned
from hookline.model.messages import Wake
from tests.integration.core.parts import TENANT, new_batch, rows_of, saved_batch, state_of


@dataclass
class Probe(Write):
    """Notes how many of its kind each transaction holds."""

    turn = Turn.UNGUARDED

    groups: list
    size_bytes: int = 1

    def size(self):
        return self.size_bytes

    @classmethod
    async def apply(cls, group, writes):
        writes[0].groups.append(len(writes))
        return ()


async def outcomes(*commits):
    return [outcome and type(outcome) for outcome in await asyncio.gather(*commits, return_exceptions=True)]


async def test_transitions_that_wait_together_share_a_transaction(runtime):
    groups = []
    await asyncio.gather(*(runtime.journal.commit([Probe(groups)]) for _ in range(100)))
    assert groups == [100]


async def test_a_group_is_bounded_in_bytes(runtime):
    groups = []
    await asyncio.gather(*(runtime.journal.commit([Probe(groups, MOST_GROUP_BYTES // 2)]) for _ in range(6)))
    assert groups == [2, 2, 2]


async def test_a_conflict_fails_its_own_transition_whole_and_no_other(runtime, sent):
    stale = await saved_batch(runtime)
    winner = await Stream.load(runtime.streams, TENANT, stale.id)
    winner.record(Started(1))
    await winner.commit()
    stale.record(Started(2))
    stale.writes.append(EventSeen(TENANT, "event", 1, "{}"))
    before, child, after = (new_batch(runtime) for _ in range(3))
    for batch in (before, stale, child, after):
        batch.enqueue()

    assert await outcomes(before.commit(), stale.commit(child), after.commit()) == [None, ConflictError, None]

    assert (await state_of(runtime, stale.id)).started_at == 1
    assert await runtime.log.read(TENANT, child.id) == []
    assert await rows_of(runtime, events) == []
    assert sorted(row.body for row in sent) == [Send.of(Wake(TENANT, batch.id)).body for batch in (before, after)]
    assert len(await rows_of(runtime, outbox)) == 2


async def test_a_bad_value_fails_its_own_transition_only(runtime):
    batches = [new_batch(runtime) for _ in range(9)]
    batches[5].writes.append(EventSeen(TENANT, "event", None, "{}"))
    failures = await outcomes(*(batch.commit() for batch in batches))
    assert [index for index, failure in enumerate(failures) if failure] == [5]
    kept = [batch.id for batch in batches if batch is not batches[5]]
    assert [row[1] for row in await rows_of(runtime, batches_table)] == kept


@pytest.mark.parametrize("processes", [1, 2])
async def test_of_two_writers_on_one_head_one_wins(runtime, rival, processes):
    batch = await saved_batch(runtime)
    streams = [await Stream.load(each, TENANT, batch.id) for each in (runtime, rival if processes == 2 else runtime)]
    for number, stream in enumerate(streams):
        stream.record(Started(number))
    results = await outcomes(*(stream.commit() for stream in streams))
    assert set(results) == {None, ConflictError}
    assert (await runtime.log.read(TENANT, batch.id))[1:] == [Started(results.index(None))]


async def test_a_stream_is_created_once(runtime):
    writes = await new_batch(runtime).pending()
    await runtime.journal.commit(writes)
    with pytest.raises(ConflictError):
        await runtime.journal.commit(writes)


async def test_processes_that_contend_in_opposite_orders_neither_deadlock_nor_lose_an_entry(runtime, rival):
    ids = [(await saved_batch(runtime)).id for _ in range(20)]

    async def append(process, batch, words):
        for word in words:
            while True:
                stream = await Stream.load(process, TENANT, batch)
                stream.record(Warned(1, "a", word))
                try:
                    await stream.commit()
                    break
                except ConflictError:
                    continue

    await asyncio.gather(*(append(runtime, id, "abc") for id in ids), *(append(rival, id, "xyz") for id in ids[::-1]))
    for batch in ids:
        assert sorted(warning.message for warning in (await state_of(runtime, batch)).warnings) == list("abcxyz")


async def test_a_caller_that_gives_up_does_not_hurt_its_group(runtime):
    batch = new_batch(runtime)
    impatient, patient = asyncio.create_task(new_batch(runtime).commit()), asyncio.create_task(batch.commit())
    await asyncio.sleep(0)
    impatient.cancel()
    await patient
    assert await runtime.log.read(TENANT, batch.id)


async def test_no_statement_gives_a_row_without_columns_which_overruns_the_driver_s_memory(runtime, monkeypatch):
    widths, run = set(), Connection.sql

    async def note_widths(*arguments):
        widths.update(map(len, rows := await run(*arguments)))
        return rows

    monkeypatch.setattr(Connection, "sql", note_widths)
    batch = await saved_batch(runtime)
    batch.record(Started(1))
    await batch.commit()
    assert min(widths) > 0
