"""Messages that were set aside: a row to list them by, and a copy on the dead-letter topic."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from sqlalchemy import ColumnElement, func, select, true

from hookline.adapters.bus.interface import Delivery, Upstream
from hookline.adapters.database.bulk import insert_all
from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.journal.outbox import Send
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.worker.tables import dead_letters
from hookline.model.codec import Decoder
from hookline.model.events import Stored
from hookline.model.topics import Topic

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

    def as_delivery(self) -> Delivery:
        headers = [(name, _from_base64(value)) for name, value in self.headers_base64]
        return Delivery(self.partition, self.offset, self.value, _from_base64(self.key_base64), headers)


decode_dead_letter = Decoder[DeadLetter]("dead letter", DeadLetter)


def _to_base64(content: bytes | None) -> str | None:
    return None if content is None else base64.b64encode(content).decode()


def _from_base64(text: str | None) -> bytes | None:
    return None if text is None else base64.b64decode(text)


class LetterRow(NamedTuple):
    id: str
    at: int
    topic: str
    tenant: str | None
    body: str  # a DeadLetter, packed


@dataclass(slots=True)
class SetAside(Write):
    turn = Turn.UNGUARDED

    topic: str
    tenant: str | None
    body: str  # a DeadLetter, packed

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        rows = [LetterRow(group.new_id(), group.now_ms, each.topic, each.tenant, each.body) for each in writes]
        await group.connection.bulk(_INSERT, rows)
        group.consequences += [Send(Topic.DEAD_LETTERS, write.body) for write in writes]
        return ()


def of_topic(topic: str | None) -> ColumnElement[bool]:
    return true() if topic is None else dead_letters.c.topic == topic


async def count_dead_letters(database: Database, topic: str | None = None) -> int:
    [[count]] = await database.run(select(func.count()).select_from(dead_letters).where(of_topic(topic)), ALL_TENANTS)
    return int(count)
