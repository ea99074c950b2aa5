"""Large events are read in their tenant's turn, and once for all their batches."""

import asyncio
import contextlib

import pytest

from hookline.adapters.blobs.backend import FileStoreError
from hookline.adapters.blobs.folder import Folder
from hookline.adapters.blobs.payloads import MOST_INLINE_BYTES, events_folder
from hookline.adapters.bus.interface import Outgoing
from hookline.core.streams.announcing import send_event
from hookline.core.streams.stream import Stream
from hookline.core.worker import parked_rows
from hookline.core.worker.parked_rows import ParkedRow
from hookline.core.worker.troubles import why_stalled
from hookline.model.codec import encode
from hookline.model.entries import BatchCreated
from hookline.model.events import Event, RecordChange
from hookline.model.messages import MEDIUM, Wake
from hookline.model.topics import Topic
from tests.integration.core.parts import TENANT

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

LARGE = "x" * MOST_INLINE_BYTES


def event(tenant, name, data=None, record=None):
    change = record and RecordChange(("updated",), {"entity": "member", "id": record, "data": {}})
    return Event(tenant, "event", "test", 0, "0" * 32, name, data, change=change)


async def until(holds):
    async with asyncio.timeout(30):
        while not holds():
            await asyncio.sleep(0.01)


@contextlib.asynccontextmanager
async def working(runtime, topic, handle):
    task = asyncio.create_task(runtime.worker(topic, handle).run())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])


@pytest.fixture
def store_answers(monkeypatch):
    """Reads hang until it is set."""
    answers = asyncio.Event()

    async def get(self, key, get=Folder.get):
        await answers.wait()
        return await get(self, key)

    monkeypatch.setattr(Folder, "get", get)
    return answers


@pytest.mark.parametrize("is_parked", [False, True])
async def test_a_slow_read_holds_up_only_the_later_events_of_its_record(runtime, bus, store_answers, is_parked):
    events = [
        event(TENANT, "large", LARGE, record="1"),
        event(TENANT, "after it", record="1"),
        event(TENANT, "of another record", [{}] * 5_000, record="2"),
        event("other", "of another tenant"),
    ]
    sends, handled = [await send_event(runtime.payloads, each) for each in events], []
    if is_parked:
        rows = zip(events, sends, strict=True)
        await parked_rows.park(
            runtime.database,
            [ParkedRow(e.tenant, "events", MEDIUM, runtime.clock.new_id(), 0, send.body) for e, send in rows],
        )
    else:
        await bus.publish([Outgoing(Topic.EVENTS, send.body.encode(), send.key) for send in sends])

    async def handle(message, _):
        handled.append(message)

    async with working(runtime, Topic.EVENTS, handle):
        try:
            await until(lambda: len(handled) == 2)
            assert sorted(handled, key=events.index) == events[2:]
        finally:
            store_answers.set()
        await until(lambda: len(handled) == 4)
    assert handled[2:] == events[:2]


async def test_a_reference_of_the_first_release_is_read(runtime, bus):
    large, key, handled = event(TENANT, "large", LARGE), f"{events_folder(TENANT)}/{runtime.clock.new_id()}", []
    await runtime.files.put(key, encode(large).encode())
    await bus.publish([Outgoing(Topic.EVENTS, f"@{key}".encode())])

    async def handle(message, _):
        handled.append(message)

    async with working(runtime, Topic.EVENTS, handle):
        await until(lambda: handled)
    assert handled == [large]


async def test_a_batch_says_that_it_waits_for_the_file_store(runtime, bus):
    batch, attempts = runtime.clock.new_id(), []
    await bus.publish([Outgoing(Topic.BATCHES, encode(Wake(TENANT, batch)).encode())])

    async def handle(*_):
        attempts.append(await why_stalled(runtime.database, TENANT, batch, runtime.clock.now_ms()))
        if len(attempts) == 1:
            raise FileStoreError("the file store is unavailable")

    async with working(runtime, Topic.BATCHES, handle):
        await until(lambda: len(attempts) == 2)
    assert attempts == [None, "it waits, because the file store is unavailable"]
    assert await why_stalled(runtime.database, TENANT, batch, runtime.clock.now_ms()) is None


@pytest.mark.parametrize("text", [LARGE, LARGE + "\ud800"], ids=["plain", "lone surrogate"])
async def test_the_batches_of_one_event_share_it_and_keep_what_is_their_own(runtime, text):
    large, clock = event(TENANT, "large", {"text": text}), runtime.clock
    origins = [BatchCreated(number, f"job-{number}", number, large, checked=number == 2) for number in (1, 2, 3)]
    batches = [Stream.create(runtime.streams, TENANT, clock.new_id(), origin) for origin in origins]
    for batch in batches:
        batch.event_tag = batches[0].id
        await batch.commit()
    with runtime.memory.holding(TENANT):
        read = [(await runtime.log.read(TENANT, batch.id))[0] for batch in batches]
    assert read == origins
    assert text != LARGE or read[0].event is read[1].event is read[2].event
