"""What deleting batches asks of the file store, and how tenants and dispatchers share it."""

import asyncio
import contextlib

import pytest
from sqlalchemy import delete, insert, select

from hookline.adapters.blobs.payloads import MOST_INLINE_BYTES
from hookline.adapters.database.database import SlowStatementError
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.journal.tables import batch_folders, heartbeats, loose_blobs
from hookline.core.journal.writes import ConflictError
from hookline.core.streams.stream import Stream
from hookline.core.streams.tables import batches, elements, entries
from hookline.model.entries import Retried
from hookline.model.errors import UnavailableError
from hookline.model.tenant import Tenant
from hookline.model.times import DAY_MS
from hookline_dispatcher import batch_removal, deleting, old_batches
from hookline_dispatcher.folding import Folding
from hookline_dispatcher.service import retention
from tests.integration.core.parts import TENANT, rows_of, run_batch, save_job
from tests.support.actions import loop, render

LARGE = f"{{{{ 'x' * {MOST_INLINE_BYTES + 1} }}}}"
FILE = {"name": "write", "type": "create_file", "filename": "a", "content": "a"}


@pytest.fixture(autouse=True)
async def _without_the_first_release(runtime, clock):
    await Folding(runtime.database, clock).fold()
    clock.at_ms += 1


@pytest.fixture
def listed(runtime, monkeypatch):
    """The batches whose folders the store was asked to delete."""
    asked, delete_folder = [], runtime.files.delete_folder

    async def note(folder):
        asked.append(folder.rpartition("/")[2])
        await delete_folder(folder)

    monkeypatch.setattr(runtime.files, "delete_folder", note)
    return asked


@pytest.fixture
def gone(monkeypatch):
    """The tenant of each batch, in the order in which the heads were deleted."""
    tenants = []

    def noting(function):
        async def note(source, keys):
            await function(source, keys)
            tenants.extend(tenant for tenant, _ in keys)

        monkeypatch.setattr(deleting, function.__name__, note)

    noting(deleting.delete_whole)
    noting(deleting.delete_heads)
    return tenants


async def run(runtime, sent, *actions, data=None, count=1, tenant=TENANT):
    if tenant != TENANT:
        await runtime.tenants.create(Tenant(name=tenant), f"key of {tenant}")
    await save_job(runtime, *actions, tenant=tenant)
    ids = [await run_batch(runtime, sent, data, tenant) for _ in range(count)]
    runtime.clock.at_ms += 1
    return ids


async def delete_after_31_days(runtime):
    runtime.clock.at_ms += 31 * DAY_MS
    await retention(runtime).delete_due_batches()


def blobs_in(tmp_path):
    return list((tmp_path / "files").glob("*/batches/*"))


@pytest.mark.parametrize(
    ("action", "data"),
    [
        (FILE, None),
        (render("a"), "x" * MOST_INLINE_BYTES),
        (render("a", LARGE), None),
        (loop("l", render("a", LARGE)), [1]),
        (loop("l", render("a")), ["x" * MOST_INLINE_BYTES]),
    ],
    ids=["file", "event", "result", "element", "item"],
)
async def test_the_store_is_asked_only_for_batches_with_blobs(runtime, sent, tmp_path, listed, action, data):
    with_blobs = await run(runtime, sent, action, data=data)
    await run(runtime, sent, render("a"), tenant="plain")
    await run(runtime, sent, loop("l", render("a")), data=[1], tenant="looping")
    assert blobs_in(tmp_path) and await rows_of(runtime, batch_folders) == [(TENANT, *with_blobs)]
    await delete_after_31_days(runtime)
    assert (listed, blobs_in(tmp_path)) == (with_blobs, [])
    assert not any([await rows_of(runtime, table) for table in (batches, entries, elements, batch_folders)])


async def test_a_batch_that_the_first_release_may_have_written_to_loses_its_blobs(runtime, sent, clock, tmp_path):
    await run(runtime, sent, render("a", LARGE))
    await runtime.database.run(delete(batch_folders), ALL_TENANTS)
    await runtime.database.run(insert(heartbeats).values(process="old", alive_until=clock.at_ms), ALL_TENANTS)
    await delete_after_31_days(runtime)
    assert not blobs_in(tmp_path)


@pytest.mark.parametrize(
    ("action", "data", "count"),
    [(render("a"), None, 9), (loop("l", render("a")), [1] * 9, 1), (FILE, None, 2)],
    ids=["batches", "elements", "folders"],
)
async def test_one_tenant_s_backlog_does_not_keep_another_s(runtime, sent, monkeypatch, gone, action, data, count):
    monkeypatch.setattr(old_batches, "BATCHES_AT_ONCE", 2)
    monkeypatch.setattr(old_batches, "FOLDERS_AT_ONCE", 1)
    monkeypatch.setattr(old_batches, "STRETCH", 3)
    monkeypatch.setattr(old_batches, "MOST_SHARE", 1 / 2)
    monkeypatch.setattr(deleting, "ROWS_AT_ONCE", 2)
    monkeypatch.setattr(deleting, "_DELETE_PIECES", [deleting._delete_piece(each) for each in deleting._IN_PIECES])
    await run(runtime, sent, action, data=data, count=count)
    await run(runtime, sent, render("a"), tenant="quiet")
    await delete_after_31_days(runtime)
    assert sorted(gone) == sorted([TENANT] * count + ["quiet"]) and gone[-1] == TENANT
    assert not await rows_of(runtime, entries)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
async def test_a_dispatcher_goes_past_the_page_that_another_is_deleting(runtime, rival, sent, clock):
    await run(runtime, sent, render("a"), count=4)
    clock.at_ms += 31 * DAY_MS
    async with rival.database.transaction() as connection:
        page = await deleting.lock_due(connection, deleting.Place(0), clock.at_ms, 2)
        await retention(runtime).delete_due_batches()
    assert [row[:2] for row in await rows_of(runtime, batches)] == [batch.key for batch in page]


async def test_blobs_that_cannot_be_deleted_keep_only_their_own_batches_and_show(runtime, sent, clock, monkeypatch):
    await run(runtime, sent, FILE)
    await run(runtime, sent, FILE, tenant="other")
    clock.at_ms += 31 * DAY_MS
    deleter = retention(runtime)

    async def delete_folder(folder):
        if folder.startswith(TENANT):
            raise UnavailableError("the file store refused")

    with monkeypatch.context() as patch:
        patch.setattr(runtime.files, "delete_folder", delete_folder)
        for _ in range(2):
            await deleter.delete_due_batches()
            clock.at_ms += deleting.CLAIM_MS
    assert [row[0] for row in await rows_of(runtime, batches)] == [TENANT]
    assert deleter.lag_s()["batches",] == 2 * deleting.CLAIM_MS / 1000
    await deleter.delete_due_batches()
    assert not await rows_of(runtime, batches) and deleter.lag_s()["batches",] == 0


async def test_a_folder_that_takes_long_keeps_no_other_tenant_s_batches(runtime, sent, clock, monkeypatch, gone):
    await run(runtime, sent, FILE)
    await run(runtime, sent, render("a"), tenant="other")
    monkeypatch.setattr(old_batches, "BATCHES_AT_ONCE", 1)
    monkeypatch.setattr(old_batches, "FOLDERS_STEP_S", 0.01)

    async def delete_folder(_):
        while "other" not in gone:
            await asyncio.sleep(0.01)

    monkeypatch.setattr(runtime.files, "delete_folder", delete_folder)
    await asyncio.wait_for(delete_after_31_days(runtime), 30)
    assert gone == ["other", TENANT]


async def test_the_lag_is_that_of_the_backlog_until_it_is_gone(runtime, sent, clock, monkeypatch):
    monkeypatch.setattr(old_batches, "BATCHES_AT_ONCE", 2)
    await run(runtime, sent, render("a"), count=4)
    clock.at_ms += 31 * DAY_MS
    deleter, lags, lock_due = retention(runtime), [], deleting.lock_due

    async def noting(*arguments):
        lags.append(round(deleter.lag_s()["batches",]))
        return await lock_due(*arguments)

    monkeypatch.setattr(deleting, "lock_due", noting)
    await deleter.delete_due_batches()
    assert (lags[-1], deleter.lag_s()["batches",]) == (DAY_MS / 1000, 0)


async def test_long_logs_make_a_page_short(runtime, sent, monkeypatch):
    await run(runtime, sent, render("a"), count=3)
    monkeypatch.setattr(batch_removal, "ENTRIES_AT_ONCE", 2)
    sizes, delete_whole = [], deleting.delete_whole

    async def noting(connection, keys):
        sizes.append(len(keys))
        await delete_whole(connection, keys)

    monkeypatch.setattr(deleting, "delete_whole", noting)
    await delete_after_31_days(runtime)
    assert [size for size in sizes if size] == [1, 1, 1]


async def test_the_lag_grows_while_the_look_for_a_backlog_runs_out_of_time(runtime, clock, monkeypatch):
    deleter, end_of_stretch = retention(runtime), deleting.end_of_stretch

    async def too_slow_from_the_start(database, since_ms, *rest):
        if not since_ms:
            clock.at_ms += 7_000
            raise SlowStatementError("too slow")
        return await end_of_stretch(database, since_ms, *rest)

    monkeypatch.setattr(deleting, "end_of_stretch", too_slow_from_the_start)
    for _ in range(20):
        with contextlib.suppress(SlowStatementError):
            await deleter.delete_due_batches()
        clock.at_ms += 10_000
    assert deleter.lag_s()["batches",] > 200


async def test_a_batch_that_takes_long_to_delete_stays_claimed(runtime, sent, clock, monkeypatch):
    await run(runtime, sent, loop("l", render("a")), data=[1])
    claims_left_ms = []

    async def slowly(database, hidden, delete_some_rows=deleting.delete_some_rows):
        clock.at_ms += deleting.CLAIM_MS // 4
        [(delete_at,)] = await database.run(select(batches.c.delete_at), ALL_TENANTS)
        claims_left_ms.append(delete_at - clock.at_ms)
        return len(claims_left_ms) < 9 or await delete_some_rows(database, hidden)

    monkeypatch.setattr(deleting, "delete_some_rows", slowly)
    await delete_after_31_days(runtime)
    assert min(claims_left_ms) > 0 and not await rows_of(runtime, batches)


async def test_a_log_that_is_deleted_while_it_is_read_is_just_gone(runtime, sent, monkeypatch):
    [batch], unpack = await run(runtime, sent, render("a", LARGE)), runtime.payloads.unpack

    async def too_late(body):
        if body.startswith("@"):
            await delete_after_31_days(runtime)
        return await unpack(body)

    monkeypatch.setattr(runtime.payloads, "unpack", too_late)
    assert await runtime.log.read(TENANT, batch) == []


async def test_a_blob_that_is_written_for_a_deleted_batch_is_listed_for_the_sweeper(runtime, sent, clock, tmp_path):
    [batch] = await run(runtime, sent, render("a"))
    late = await Stream.load(runtime.streams, TENANT, batch)
    await delete_after_31_days(runtime)
    late.record(Retried(clock.at_ms, 1, 2, ("x" * MOST_INLINE_BYTES,)))
    with pytest.raises(ConflictError):
        await late.commit()
    assert blobs_in(tmp_path) and len(await rows_of(runtime, loose_blobs)) == 1
    assert not await rows_of(runtime, batch_folders)
