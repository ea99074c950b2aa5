"""The embedded mode's `Bus`, on a SQLite file."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Self

from hookline.adapters.bus.bookmarks import Bookmarks
from hookline.adapters.bus.embedded.file import MessageFile
from hookline.adapters.bus.embedded.group import Group, Member
from hookline.adapters.bus.embedded.outlets import append_events
from hookline.adapters.bus.interface import Consumer, Outgoing, OutletMessage, Progress, Upstream
from hookline.adapters.bus.publish_queue import PublishQueue
from hookline.model.errors import StateError
from hookline.model.topics import Topic


class EmbeddedBus:
    """For one process. Each topic is one partition, kept in a SQLite file of the bus's own."""

    reads_upstream = False

    def __init__(self, path: Path) -> None:
        self._file = MessageFile(path)
        self._queue = PublishQueue(self._write, f"The bus's file {path}")
        self._outlets = path.with_name("outlets")
        self._groups: dict[Topic, Group] = {}
        self._is_open = False

    async def publish(self, messages: Sequence[Outgoing]) -> None:
        await self._queue.publish(messages)

    async def send_to_outlet(self, topic: str, messages: Sequence[OutletMessage]) -> None:
        await asyncio.to_thread(append_events, self._outlets / f"{topic}.ndjson", messages)

    def is_own_topic(self, name: str) -> bool:
        return False

    @asynccontextmanager
    async def consume(self, topic: Topic | Upstream, bookmarks: Bookmarks | None = None) -> AsyncIterator[Consumer]:
        if isinstance(topic, Upstream):
            raise StateError(f"the embedded mode has no Kafka to read {topic.name} from")
        if topic not in self._groups:
            self._groups[topic] = Group(self._file, topic)
        member = Member(self._groups[topic])
        try:
            yield member
        finally:
            await member.leave()

    async def progress(self, topics: Sequence[Topic]) -> dict[tuple[Topic, int], Progress]:
        return {(topic, 0): await self._file.progress(topic) for topic in topics}

    async def offsets(self, upstream: Upstream, bookmarks: Mapping[int, int]) -> dict[int, int]:
        return {}

    async def go_on_from(self, upstream: Upstream, offsets: Mapping[int, int]) -> bool:
        return False

    def lag(self) -> dict[str, int]:
        """Only what has been read ahead and not yet taken."""
        return {topic.value: len(group.buffer) for topic, group in self._groups.items()}

    async def is_reachable(self) -> bool:
        return self._is_open

    def trouble(self) -> str | None:
        return None

    def other_clusters(self) -> dict[str, bool]:
        return {}

    async def __aenter__(self) -> Self:
        await self._file.open()
        self._is_open = True
        return self

    async def __aexit__(self, *_: object) -> None:
        self._is_open = False
        await self._queue.close()
        for group in self._groups.values():
            await group.close()
        await self._file.close()

    async def _write(self, messages: Sequence[Outgoing]) -> None:
        await self._file.append(messages)
        for topic in self._groups.keys() & {message.topic for message in messages}:
            self._groups[topic].wake()
