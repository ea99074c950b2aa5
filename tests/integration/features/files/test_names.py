"""Names and their blobs, on both databases."""

import asyncio
from itertools import pairwise

import pytest

from hookline.adapters.blobs import one_chunk
from hookline.adapters.blobs.payloads import batch_folder
from hookline.core.journal.journal import Journal
from hookline.core.journal.tables import loose_blobs
from hookline.core.journal.writes import ConflictError
from hookline.features.files import BlobWriter, delete_batch_files, delete_file, files_after, find_file, sweep_files
from hookline.features.files.tables import files
from hookline.model.errors import MalformedError
from hookline.model.files import full_name, natural_order, upload_name
from hookline.model.times import DAY_MS
from tests.integration.core.parts import TENANT, rows_of


async def unnamed(runtime, name, content=b"x", days=None, tenant=TENANT):
    blobs = BlobWriter(tenant, runtime.files, runtime.journal, runtime.clock)
    return await blobs.write(name, one_chunk(content), None, days)


async def save(runtime, *arguments, **settings):
    naming = await unnamed(runtime, *arguments, **settings)
    await runtime.journal.commit([naming])
    return naming.file


async def find(runtime, name, tenant=TENANT):
    return await find_file(runtime.database, tenant, name, runtime.clock.now_ms())


async def sweep(runtime, after_ms=0):
    """Returns how many pieces it took."""
    runtime.clock.at_ms += after_ms
    pieces = 1
    while await sweep_files(runtime.database, runtime.files, runtime.clock):
        pieces += 1
    return pieces


@pytest.fixture
def blobs(tmp_path):
    return lambda: sorted(path.read_bytes() for path in (tmp_path / "files").rglob("*") if path.is_file())


async def test_a_replaced_or_deleted_blob_stays_for_its_readers_and_is_then_swept(runtime, blobs):
    await save(runtime, "/a", b"old")
    new = await save(runtime, "/a", b"new")
    await save(runtime, "/b", b"gone")
    assert await delete_file(runtime.database, TENANT, "/b", runtime.clock)
    await sweep(runtime)
    assert blobs() == [b"gone", b"new", b"old"]
    await sweep(runtime, 2 * DAY_MS)
    assert (blobs(), await find(runtime, "/a"), await rows_of(runtime, loose_blobs)) == ([b"new"], new, [])


async def test_a_blob_whose_name_never_committed_is_swept_and_cannot_be_named_late(runtime, clock, blobs):
    naming = await unnamed(runtime, "/a")
    clock.at_ms += DAY_MS - 1
    with pytest.raises(ConflictError):
        await runtime.journal.commit([naming])
    await sweep(runtime, 1)
    assert blobs() == [] and await find(runtime, "/a") is None


async def test_writers_of_one_name_leave_one_blob(runtime, clock, blobs):
    namings = [await unnamed(runtime, "/a", b"%d" % n) for n in range(12)]
    journals = [Journal(runtime.database, clock, lambda rows: None) for _ in range(3)]
    await asyncio.gather(*(journals[n % 3].commit(namings[2 * n : 2 * n + 2]) for n in range(6)))
    await sweep(runtime, 2 * DAY_MS)
    assert blobs() == [await runtime.files.get((await find(runtime, "/a")).key)]


async def test_a_file_is_gone_when_it_expires_and_is_swept_in_pieces(runtime, clock, blobs, monkeypatch):
    monkeypatch.setattr("hookline.features.files.removing.ROWS_AT_ONCE", 2)
    for n in range(6):
        await save(runtime, f"/{n}", days=1)
    kept = await save(runtime, "/5", b"written again, for good")
    clock.at_ms += DAY_MS
    assert await find(runtime, "/0") is None
    assert await files_after(runtime.database, TENANT, "/", "", 10, clock.now_ms()) == [kept]
    assert await sweep(runtime) == 3
    await sweep(runtime, DAY_MS)
    assert blobs() == [b"written again, for good"] and len(await rows_of(runtime, files)) == 1


async def test_a_batch_takes_its_own_files_with_it(runtime, clock, blobs, monkeypatch):
    monkeypatch.setattr("hookline.features.files.removing.ROWS_AT_ONCE", 2)
    doomed, empty, spared = (clock.new_id() for _ in range(3))
    for name in "abcd€":
        await save(runtime, full_name(name, doomed))
    await save(runtime, full_name("a", spared), b"spared")
    await save(runtime, full_name("a", doomed), b"theirs", tenant="other")
    await delete_batch_files(runtime.database, TENANT, [doomed, empty], runtime.clock)
    await runtime.files.delete_folder(batch_folder(TENANT, doomed))
    assert blobs() == [b"spared", b"theirs"] and len(await rows_of(runtime, files)) == 2


@pytest.mark.parametrize(
    ("name", "batch", "full"),
    [("a.csv", "b1", "/batches/b1/a.csv"), ("x/a", "b1", "/x/a"), (" /a..b\n", "b1", "/a..b"), ("a", None, "/a")],
)
def test_full_names(name, batch, full):
    assert full_name(name, batch) == full


@pytest.mark.parametrize("name", ["", "/", "..", "/a/../b", "..\\b", "./a", "a//b", "a/", "a\0", "\ud800", "é" * 500])
def test_unfit_names(name):
    with pytest.raises(MalformedError, match="file name"):
        full_name(name, None)


@pytest.mark.parametrize("sent", ["", "..", " .. ", "../../x", "C:\\cv.pdf", "a\0\n", "a/", "😀" * 999])
def test_any_uploaded_name_is_made_fit(sent):
    name = upload_name("id", sent)
    assert full_name(name, None) == name and name.count("/") == 3


def test_natural_order():
    names = ["/1", "/a", "/a02", "/a2", "/a2/9", "/a2/10", "/a10", "/²"]
    assert all(natural_order(first) < natural_order(second) for first, second in pairwise(names))
