"""Finds and removes dead letters, for the operator."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from sqlalchemy import delete, select, true

from hookline.adapters.database.bulk import Bulk
from hookline.adapters.database.database import Database
from hookline.adapters.database.scoping import ALL_TENANTS
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.worker.dead_letters import LetterRow, of_topic
from hookline.core.worker.tables import dead_letters
from hookline.model.ids import is_id

_DELETE = Bulk(
    [dead_letters.c.id],
    lambda given: delete(dead_letters).where(dead_letters.c.id.in_(select(given.rows))).returning(dead_letters.c.id),
    across_tenants=True,  # only the operator removes one
)


@dataclass(slots=True)
class RemoveLetter(Write):
    """Fails with a conflict if the row is gone, so that the writes committed with it happen only once."""

    turn = Turn.DEAD_LETTER

    id: str

    def guard(self) -> Hashable:
        return "dead letter", self.id

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        removed = {letter for (letter,) in await group.connection.bulk(_DELETE, [(write.id,) for write in writes])}
        return [write for write in writes if write.id not in removed]


async def find_letter(database: Database, letter: str) -> LetterRow | None:
    query = select(dead_letters).where(dead_letters.c.id == letter)
    return LetterRow(*rows[0]) if is_id(letter) and (rows := await database.run(query, ALL_TENANTS)) else None


async def newest_letters(database: Database, topic: str | None, before: str, limit: int) -> list[LetterRow]:
    query = select(dead_letters).where(of_topic(topic), dead_letters.c.id < before if before else true())
    rows = await database.run(query.order_by(dead_letters.c.id.desc()).limit(limit), ALL_TENANTS)
    return [LetterRow(*row) for row in rows]


async def oldest_letter_ids(database: Database, topic: str | None, as_of_ms: int, after: str, limit: int) -> list[str]:
    query = select(dead_letters.c.id).where(of_topic(topic), dead_letters.c.at <= as_of_ms, dead_letters.c.id > after)
    return [letter for (letter,) in await database.run(query.order_by(dead_letters.c.id).limit(limit), ALL_TENANTS)]
