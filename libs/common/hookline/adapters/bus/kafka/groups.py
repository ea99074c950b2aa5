"""Reads and sets the offsets of consumer groups from outside them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from hookline.adapters.bus.interface import Progress, Upstream
from hookline.adapters.bus.kafka.clients import Clients, GroupClient
from hookline.adapters.bus.kafka.partitions import BOOKMARKED
from hookline.model.errors import UnavailableError
from hookline.model.topics import Topic

TIMEOUT_S = 15.0


class Groups:
    def __init__(self, clients: Clients) -> None:
        self._clients = clients

    async def progress(self, topics: Sequence[Topic]) -> dict[tuple[Topic, int], Progress]:
        found = {}
        async with self._admin() as admin, self._outsider(topics[0]) as client:
            for topic in topics:
                partitions, committed = await self._partitions(admin, topic), await self._committed(admin, topic)
                firsts, ends = await client.beginning_offsets(partitions), await client.end_offsets(partitions)
                for each in partitions:
                    found[topic, each.partition] = Progress(
                        max(committed.get(each.partition, 0), firsts[each]), ends[each]
                    )
        return found

    async def offsets(self, upstream: Upstream, bookmarks: Mapping[int, int]) -> dict[int, int]:
        async with self._admin() as admin:
            committed = await admin.list_consumer_group_offsets(self._clients.group_of(upstream))
        found = dict(bookmarks)
        for place, each in committed.items():
            is_ahead = each.metadata == BOOKMARKED and each.offset > found.get(place.partition, each.offset)
            if each.offset >= 0 and not is_ahead:
                found[place.partition] = each.offset
        return found

    async def go_on_from(self, upstream: Upstream, offsets: Mapping[int, int]) -> bool:
        wanted = {TopicPartition(upstream.name, partition): offset for partition, offset in offsets.items()}
        async with self._admin() as admin:
            # Looked for in the list of all, since a broker may create a topic that it is asked for by name.
            if upstream.name not in await admin.list_topics() or wanted.keys() - await self._partitions(
                admin, upstream
            ):
                return False
            async with self._outsider(upstream) as client:
                client.assign(list(wanted))
                await client.commit(wanted)
        return True

    async def _partitions(self, admin: AIOKafkaAdminClient, topic: Topic | Upstream) -> list[TopicPartition]:
        [described] = await admin.describe_topics([name := self._clients.name_of(topic)])
        return [TopicPartition(name, each["partition"]) for each in described["partitions"]]

    async def _committed(self, admin: AIOKafkaAdminClient, topic: Topic | Upstream) -> dict[int, int]:
        committed = await admin.list_consumer_group_offsets(self._clients.group_of(topic))
        return {place.partition: each.offset for place, each in committed.items() if each.offset >= 0}

    @contextlib.asynccontextmanager
    async def _admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        admin = self._clients.admin()
        try:
            async with asyncio.timeout(TIMEOUT_S):
                await admin.start()
                yield admin
        except (KafkaError, OSError) as error:
            title, reason = self._clients.access.title, self._clients.why(error)
            raise UnavailableError(f"{title} did not answer about a group's offsets: {reason}") from error
        finally:
            self._clients.close_in_background(admin.close())

    @contextlib.asynccontextmanager
    async def _outsider(self, topic: Topic | Upstream) -> AsyncIterator[GroupClient]:
        """It subscribes to nothing, so it does not join the group."""
        client = self._clients.group_client(topic)
        try:
            await client.start()
            yield client
        finally:
            self._clients.close_in_background(client.leave())
