import asyncio

import pytest

from hookline.adapters.bus.interface import Outgoing
from hookline.adapters.bus.publish_queue import WRITE_BYTES, PublishQueue
from hookline.model.errors import UnavailableError
from hookline.model.topics import Topic
from hookline.sharing.serving import served_tenant


class Medium:
    """Each write lasts until the test gives its outcome."""

    def __init__(self):
        self.queue = PublishQueue(self.write, "The medium")
        self.writes = asyncio.Queue()
        self.outcomes = asyncio.Queue()

    async def write(self, messages):
        self.writes.put_nowait([message.value for message in messages])
        if error := await self.outcomes.get():
            raise error

    async def call(self, value):
        task = asyncio.create_task(self.queue.publish([Outgoing(Topic.EVENTS, value)]))
        await asyncio.sleep(0)
        return task


async def test_calls_during_a_write_share_the_next_but_not_its_failure():
    medium = Medium()
    first = await medium.call(b"1")
    assert await medium.writes.get() == [b"1"]
    second, cancelled, third = [await medium.call(value) for value in (b"2", b"x", b"3")]
    cancelled.cancel()
    medium.outcomes.put_nowait(UnavailableError("down"))
    with pytest.raises(UnavailableError, match="down"):
        await first
    assert await medium.writes.get() == [b"2", b"3"]
    assert not second.done()
    medium.outcomes.put_nowait(None)
    await asyncio.gather(second, third)


async def test_closing_fails_the_calls_in_flight_and_waiting():
    medium = Medium()
    in_flight = await medium.call(b"1")
    await medium.writes.get()
    waiting = await medium.call(b"2")
    await medium.queue.close()
    for call in (in_flight, waiting, await medium.call(b"3")):
        with pytest.raises(UnavailableError, match="closed"):
            await call


async def test_a_call_does_not_wait_behind_another_tenant_s_backlog():
    medium = Medium()
    served_tenant.set("a")
    calls = [await medium.call(bytes(WRITE_BYTES // 4)) for _ in range(20)]
    await medium.writes.get()
    served_tenant.set("b")
    calls.append(await medium.call(b"quiet"))
    for _ in calls:
        medium.outcomes.put_nowait(None)
    assert b"quiet" in await medium.writes.get()
    await asyncio.gather(*calls)
