"""Rows with a unique key, which keep an event from being dispatched twice and a request from being applied twice."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from sqlalchemy import Table, select

from hookline.adapters.database.bulk import Bulk, Values, upsert_all
from hookline.adapters.database.database import Database
from hookline.core.journal.tables import events, replies
from hookline.core.journal.writes import Group, Turn, Write
from hookline.model.times import DAY_MS


@dataclass(slots=True)
class _Once(Write):
    needs_answers = False
    table: ClassVar[Table]
    window_ms: ClassVar[int]  # after which the key may be used again
    _put: ClassVar[Bulk]

    tenant: str
    key: str
    at: int
    body: str

    def __init_subclass__(cls) -> None:
        cls._put = upsert_all(cls.table, only_if=lambda new: cls.table.c.at + cls.window_ms <= new.at)

    def guard(self) -> Hashable:
        return self.table.name, self.tenant, self.key

    def size(self) -> int:
        return 100 + len(self.body)

    def row(self) -> Values:
        return self.tenant, self.key, self.at, self.body

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        used = await group.write_guarded(cls._put, sorted([write.row() for write in writes]), key_width=2)
        return [write for write in writes if (write.tenant, write.key) in used] if used else ()

    @classmethod
    async def find(cls, database: Database, tenant: str, key: str, since: int = 0) -> str | None:
        _, name, at, body, *_ = cls.table.c
        rows = await database.run(select(body).where(name == key, at > since), tenant)
        return str(rows[0].body) if rows else None


@dataclass(slots=True)
class EventSeen(_Once):
    """Records an event's id. It conflicts if the event has been dispatched already."""

    turn = Turn.EVENT
    table = events
    window_ms = 7 * DAY_MS

    about: str | None = None  # a key by which a search finds it. It has a column, as it is common and costs no row

    def row(self) -> Values:
        return self.tenant, self.key, self.at, self.body, self.about


class ReplyGiven(_Once):
    """Records the API's reply under its idempotency key. It conflicts if the key has been used already."""

    turn = Turn.REPLY
    table = replies
    window_ms = DAY_MS
