"""Messages that were set aside: a row to list them by, and a copy on the dead-letter topic."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from hookline.bus.interface import Delivery, Upstream
from hookline.model.events import Stored
from hookline.model.topics import Topic
from hookline.store.bulk import insert_all
from hookline.store.outbox import Send
from hookline.store.tables import dead_letters
from hookline.store.writes import Group, Turn, Write

_INSERT = insert_all(dead_letters)


class DeadLetter(Stored, frozen=True, tag="dead_letter", tag_field="message"):
    topic: str
    partition: int
    offset: int
    reason: str
    value_base64: str
    tenant: str | None = None  # this and what follows: of a message from an upstream topic
    key_base64: str | None = None
    headers_base64: tuple[tuple[str, str | None], ...] = ()

    @classmethod
    def of(cls, topic: Topic | Upstream, delivery: Delivery, reason: str) -> Self:
        fields = delivery.partition, delivery.offset, reason, base64.b64encode(delivery.value).decode()
        if isinstance(topic, Topic):
            return cls(topic.value, *fields)
        headers = tuple((name, _to_base64(value)) for name, value in delivery.headers)
        return cls(topic.name, *fields, topic.tenant, _to_base64(delivery.key), headers)

    @property
    def value(self) -> bytes:
        return base64.b64decode(self.value_base64)


def _to_base64(content: bytes | None) -> str | None:
    return None if content is None else base64.b64encode(content).decode()


@dataclass(slots=True)
class SetAside(Write):
    turn = Turn.UNGUARDED

    topic: str
    body: str  # a DeadLetter, packed

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        await group.connection.bulk(_INSERT, [(group.new_id(), group.now_ms, each.topic, each.body) for each in writes])
        group.consequences += [Send(Topic.DEAD_LETTERS, write.body) for write in writes]
        return ()
