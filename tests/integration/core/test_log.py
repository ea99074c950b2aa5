"""The log, the rows that make a transition happen once, and large values."""

import asyncio
from random import Random

import pytest

from hookline.adapters.blobs.payloads import MOST_INLINE_BYTES
from hookline.core.journal.once import EventSeen, ReplyGiven
from hookline.core.journal.writes import ConflictError
from hookline.core.streams.tables import entries as entries_table
from hookline.model.entries import Started, Warned
from hookline.model.errors import MalformedError
from hookline.model.times import DAY_MS
from tests.integration.core.parts import ODD_VALUE, TENANT, rows_of, saved_batch, state_of


async def test_entries_come_back_in_order_and_as_they_went_in(runtime):
    batch = await saved_batch(runtime, ODD_VALUE)
    entries = [Started(1), *(Warned(2, "a", f"{number}\0\ud800") for number in range(12))]
    for entry in entries:
        batch.record(entry)
    await batch.commit()
    created, *rest = await runtime.log.read(TENANT, batch.id)
    assert repr(created.event.data) == repr(ODD_VALUE)
    assert rest == entries


async def test_a_commit_is_one_row_of_lines_under_the_number_of_the_last(runtime):
    batch = await saved_batch(runtime)
    batch.record(Started(1))
    batch.record(Warned(2, "a", "b\n"))
    await batch.commit()
    lines = '{"entry":"started","at":1,"v":1}\n{"entry":"warned","at":2,"action":"a","message":"b\\n","v":1}'
    assert (await rows_of(runtime, entries_table))[1:] == [(TENANT, batch.id, 3, lines)]


async def test_reads_at_once_each_get_their_own_stream(runtime):
    batches = await asyncio.gather(*(saved_batch(runtime, number) for number in range(600)))
    logs = await asyncio.gather(*(runtime.log.read(TENANT, batch.id) for batch in batches))
    assert [log[0].event.data for log in logs] == list(range(600))


async def test_a_long_log_stays_out_of_the_read_that_tenants_share(runtime):
    long, short = await saved_batch(runtime), await saved_batch(runtime)
    entries = [Warned(2, "a", Random(number).randbytes(100_000).hex()) for number in range(12)]
    for entry in entries:
        long.record(entry)
        await long.commit()
    shared = await runtime.log._fetch([(TENANT, long.id), (TENANT, short.id)])
    assert {body for _, _, body in shared[TENANT, long.id]} == {None}
    assert all(body for _, _, body in shared[TENANT, short.id])
    assert (await runtime.log.read(TENANT, long.id))[1:] == entries


async def test_another_tenant_has_no_such_stream(runtime):
    assert await runtime.log.read("other", (await saved_batch(runtime)).id) == []


async def test_a_large_value_travels_by_reference(runtime, rival):
    data = {"text": "é" * MOST_INLINE_BYTES, "odd": ODD_VALUE}
    batch = await saved_batch(runtime, data)
    [(*_, body)] = await rows_of(runtime, entries_table)
    assert body.startswith(f"@{TENANT}/batches/{batch.id}/")
    assert (await state_of(rival, batch.id)).batch.event.data == data


async def test_a_value_at_the_limit_stays_in_its_row(runtime):
    text = "x" * MOST_INLINE_BYTES
    assert await runtime.payloads.pack(text, TENANT) == text


@pytest.mark.parametrize("reference", ["@../acme/0a", "@acme/../0a", "@/acme/0a", "@"])
async def test_a_reference_stays_inside_the_file_store(runtime, reference):
    with pytest.raises(MalformedError, match="not a reference"):
        await runtime.payloads.unpack(reference)


@pytest.mark.parametrize(
    ("once", "window_ms"), [(EventSeen, 7 * DAY_MS), (ReplyGiven, DAY_MS)], ids=["inbox", "replies"]
)
async def test_a_key_is_taken_once_per_tenant_within_its_window(runtime, once, window_ms):
    commit, at = runtime.journal.commit, runtime.clock.now_ms()
    await commit([once(TENANT, "key", at, "first")])
    await commit([once("other", "key", at, "theirs")])
    with pytest.raises(ConflictError):
        await commit([once(TENANT, "key", at + window_ms - 1, "too soon")])
    assert await once.find(runtime.database, TENANT, "key") == "first"
    assert await once.find(runtime.database, TENANT, "key", since=at) is None

    await commit([once(TENANT, "key", at + window_ms, "second")])
    assert await once.find(runtime.database, TENANT, "key") == "second"
    assert await once.find(runtime.database, "other", "key") == "theirs"


async def test_an_event_that_comes_many_times_at_once_is_let_in_once(runtime, rival):
    commits = [each.journal.commit([EventSeen(TENANT, "key", 1, "{}")]) for each in (runtime, rival) * 3]
    results = await asyncio.gather(*commits, return_exceptions=True)
    assert sorted(type(result).__name__ for result in results) == ["ConflictError"] * 5 + ["NoneType"]


async def test_a_key_that_the_database_refuses_fails_its_own_read_only(runtime):
    batch = await saved_batch(runtime)
    reads = runtime.log.read(TENANT, batch.id), runtime.log.read(TENANT, "\0")
    found, _ = await asyncio.gather(*reads, return_exceptions=True)
    assert found == [batch.state.origin]
