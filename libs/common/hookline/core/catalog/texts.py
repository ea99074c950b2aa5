"""Stores the YAML that definitions were saved from, and the tests that are kept with a job.

A text belongs to one version, whose settings never change, so no later save can make the two disagree.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from sqlalchemy import delete, insert, select

from hookline.adapters.database.database import Database
from hookline.core.catalog.catalog import Catalog
from hookline.core.catalog.tables import definition_texts as texts
from hookline.core.journal.writes import Group, Turn, Write
from hookline.model.kinds import JOB, Kind
from hookline.model.values import dump_json, load_json


class TextKey(NamedTuple):
    tenant: str
    tenant_created_at: int
    kind: str
    name: str
    version: int

    @classmethod
    def of_version(cls, catalog: Catalog, kind: Kind, name: str, version: int) -> Self:
        return cls(catalog.name, catalog.created_at, kind.name, name, version)

    @classmethod
    def of_tests(cls, catalog: Catalog, job: str) -> Self:
        """They belong to no one version."""
        return cls(catalog.name, catalog.created_at, "tests", job, 0)


async def read_text(database: Database, key: TextKey) -> str | None:
    query = select(texts.c.text).where(*(texts.c[name] == value for name, value in key._asdict().items()))
    return next((load_json(text) for (text,) in await database.run(query, key.tenant)), None)


@dataclass(slots=True)
class PutText(Write):
    """Commits with a `PutDefinition`, whose guard covers it. Of any kind but jobs, only the newest text is kept."""

    turn = Turn.UNGUARDED

    key: TextKey
    text: str | None  # None removes it

    def size(self) -> int:
        return 200 + len(self.text or "")

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        for write in writes:
            key = write.key
            replaced = delete(texts).where(texts.c.kind == key.kind, texts.c.name == key.name)
            if key.kind == JOB.name:
                replaced = replaced.where(texts.c.version == key.version)
            await group.connection.run(replaced, key.tenant)
            if write.text is not None:
                row = insert(texts).values(**key._asdict(), text=dump_json(write.text))
                await group.connection.run(row, key.tenant)
        return ()
