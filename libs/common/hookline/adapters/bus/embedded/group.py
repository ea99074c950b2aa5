"""A topic's consumers, who share one reader of the file."""

import asyncio

import structlog

from hookline.adapters.bus.buffer import Buffer
from hookline.adapters.bus.embedded.file import MessageFile
from hookline.adapters.bus.interface import Delivery
from hookline.model.errors import UnavailableError
from hookline.model.topics import Topic

DELETE_DELAY_S = 0.2
RETRY_DELAY_S = 1.0

log = structlog.get_logger()


class Group:
    def __init__(self, file: MessageFile, topic: Topic) -> None:
        self.buffer = Buffer()
        self._file = file
        self._topic = topic
        self._published = asyncio.Event()
        self._done: list[int] = []
        self._has_done = asyncio.Event()
        self._tasks = [asyncio.create_task(self._read_ahead()), asyncio.create_task(self._delete_lazily())]

    def wake(self) -> None:
        self._published.set()

    def done(self, delivery: Delivery) -> None:
        self._done.append(delivery.offset)
        self._has_done.set()

    async def delete_done(self) -> None:
        """A failure only means that the messages come again after a restart."""
        offsets, self._done = self._done, []
        self._has_done.clear()
        try:
            await self._file.delete(offsets)
        except UnavailableError as error:
            log.warning("bus.delete_failed", topic=self._topic, error=str(error))
        except asyncio.CancelledError:
            self._done += offsets
            raise

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        await self.delete_done()

    async def _read_ahead(self) -> None:
        cursor = 0
        while True:
            await self.buffer.wait_until_empty()
            self._published.clear()
            try:
                deliveries = await self._file.read(self._topic, cursor)
            except UnavailableError as error:
                log.warning("bus.read_failed", topic=self._topic, error=str(error))
                await asyncio.sleep(RETRY_DELAY_S)
                continue
            if deliveries:
                cursor = deliveries[-1].offset
                self.buffer.add(deliveries)
            else:
                await self._published.wait()

    async def _delete_lazily(self) -> None:
        while True:
            await self._has_done.wait()
            await asyncio.sleep(DELETE_DELAY_S)
            await self.delete_done()


class Member:
    """One `Consumer` of a group. What it has not marked done goes back to the group when it leaves."""

    ready = True
    partitions = frozenset({0})
    partition_count = 1

    def __init__(self, group: Group) -> None:
        self._group = group
        self._in_hand: dict[int, Delivery] = {}

    async def receive(self, limit: int) -> list[Delivery]:
        deliveries = await self._group.buffer.take(limit)
        self._in_hand.update((delivery.offset, delivery) for delivery in deliveries)
        return deliveries

    def done(self, delivery: Delivery) -> None:
        if self._in_hand.pop(delivery.offset, None):
            self._group.done(delivery)

    async def leave(self) -> None:
        self._group.buffer.put_back(sorted(self._in_hand.values()))
        self._in_hand.clear()
        await self._group.delete_done()
