"""One client's time in a consumer group: it reads ahead, commits, and watches its own progress."""

import asyncio
import time
from collections.abc import Collection

import structlog
from aiokafka import ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError

from hookline.adapters.bus.buffer import Buffer
from hookline.adapters.bus.interface import Delivery
from hookline.adapters.bus.kafka.clients import GroupClient
from hookline.adapters.bus.kafka.offsets import Offsets
from hookline.model.errors import UnavailableError

COMMIT_INTERVAL_S = 0.5
COMMIT_TIMEOUT_S = 2.0
POLL_TIMEOUT_MS = 5_000
PAUSE_DELAY_S = 0.02
SILENCE_LIMIT_S = 10.0  # a broker answers a fetch every second, with messages or without
JOIN_LIMIT_S = 30.0

log = structlog.get_logger()


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, client: GroupClient, topic_name: str, buffer: Buffer) -> None:
        self.offsets = Offsets()
        self.has_joined = False
        self.partitions: frozenset[int] = frozenset()
        self.partition_count = 1
        self._client = client
        self._topic_name = topic_name
        self._buffer = buffer
        self._is_paused = False
        self._is_over = False
        self._expecting_since = time.time()  # the wall clock, as in aiokafka's times of fetches

    async def run(self) -> None:
        """Ends only by raising. The client cannot be used after that."""
        try:
            self._client.subscribe([self._topic_name], listener=self)
            async with asyncio.timeout(JOIN_LIMIT_S):
                await self._client.start()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._read_ahead())
                while True:
                    await asyncio.sleep(COMMIT_INTERVAL_S)
                    await self.commit()
                    self._check_progress()
        finally:
            self._let_go()
            self._is_over = True

    @property
    def lag(self) -> int:
        """Computed from the high-water marks that came with the last fetches, so it makes no request."""
        unread = self._client.count_unread() if self.has_joined else 0
        return unread + len(self._buffer) + self.offsets.count_not_done()

    async def commit(self) -> None:
        """A failure is left to the next try: at worst, messages come again."""
        offsets = self.offsets
        if not (starts := offsets.to_commit()):
            return
        try:
            async with asyncio.timeout(COMMIT_TIMEOUT_S):
                await self._client.commit({TopicPartition(self._topic_name, p): start for p, start in starts.items()})
        except (KafkaError, TimeoutError) as error:
            log.warning("kafka.commit_failed", topic=self._topic_name, error=repr(error))
        else:
            offsets.committed(starts)

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        if not self._is_over:  # by then the buffer is the next membership's
            self._let_go()
            await self.commit()
            self.offsets = Offsets()

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.has_joined = not self._is_over
        self.partitions = frozenset(each.partition for each in assigned)
        self.partition_count = len(self._client.partitions_for_topic(self._topic_name) or self.partitions)
        self._expecting_since = time.time()

    def _let_go(self) -> None:
        self.partitions = frozenset()
        self.has_joined = False
        self._expecting_since = time.time()
        self._buffer.clear()

    async def _read_ahead(self) -> None:
        while True:
            fetched = await self._client.getmany(timeout_ms=POLL_TIMEOUT_MS)
            if not fetched:
                continue
            for (_, partition), records in fetched.items():
                self._buffer.add(
                    Delivery(partition, each.offset, each.value or b"", each.key, each.headers) for each in records
                )
            await self._wait_for_room()

    async def _wait_for_room(self) -> None:
        # Left alone, aiokafka would soon start a long poll of just the quiet partitions, and a busy one would wait
        # for its end. The delay lets the next fetch leave first, so that it overlaps with the caller's work.
        pausing = asyncio.get_running_loop().call_later(PAUSE_DELAY_S, self._pause)
        try:
            await self._buffer.wait_until_empty()
        finally:
            pausing.cancel()
        if self._is_paused:
            self._client.resume(*self._client.paused())
            self._is_paused = False
            self._expecting_since = time.time()

    def _pause(self) -> None:
        self._is_paused = True
        self._client.pause(*self._client.assignment())

    def _check_progress(self) -> None:
        """Raises if joining or fetching has stalled.

        aiokafka's background tasks can die or spin without an error, and never look for brokers that have moved.
        """
        if not self.has_joined:
            if time.time() - self._expecting_since > JOIN_LIMIT_S:
                raise UnavailableError(f"Could not join the group within {JOIN_LIMIT_S:g} s")
        elif not self._is_paused and (partitions := self._client.assignment()):
            fetched_at = max(self._client.last_poll_timestamp(partition) or 0 for partition in partitions) / 1000
            if time.time() - max(fetched_at, self._expecting_since) > SILENCE_LIMIT_S:
                raise UnavailableError(f"No fetch was answered for {SILENCE_LIMIT_S:g} s")
