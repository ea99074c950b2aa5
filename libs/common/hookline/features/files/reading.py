"""Finding files by their full names. An expired file is not found, even before the sweeper deletes it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, or_, select
from typing_extensions import TypedDict

from hookline.adapters.database.database import Database
from hookline.features.files.tables import files
from hookline.model.times import format_time

NAMES_AT_ONCE = 1_000
LAST_CHARACTER = "\U0010ffff"


class FileView(TypedDict):
    """A file's record, as the API and templates see it."""

    name: str
    size: int
    content_type: str
    sha256: str
    expires_at: str | None


class StoredFile(NamedTuple):
    name: str
    size: int
    content_type: str
    sha256: str
    expires_at: int | None
    key: str  # of its blob

    def as_json(self) -> FileView:
        return {
            "name": self.name,
            "size": self.size,
            "content_type": self.content_type,
            "sha256": self.sha256,
            "expires_at": format_time(self.expires_at),
        }


async def find_file(database: Database, tenant: str, name: str, now_ms: int) -> StoredFile | None:
    return (await find_files(database, tenant, [name], now_ms)).get(name)


async def find_files(database: Database, tenant: str, names: Sequence[str], now_ms: int) -> dict[str, StoredFile]:
    found: dict[str, StoredFile] = {}
    for start in range(0, len(names), NAMES_AT_ONCE):
        query = _unexpired_files(now_ms).where(files.c.name.in_(names[start : start + NAMES_AT_ONCE]))
        found |= {row.name: StoredFile(*row) for row in await database.run(query, tenant)}
    return found


async def files_after(
    database: Database, tenant: str, prefix: str, after: str, limit: int, now_ms: int
) -> list[StoredFile]:
    """A page of the files whose names start with `prefix`, by name."""
    name = files.c.name
    query = _unexpired_files(now_ms).where(name > after if after >= prefix else name >= prefix)
    query = query.where(name < prefix + LAST_CHARACTER).order_by(name).limit(limit)
    return [StoredFile(*row) for row in await database.run(query, tenant)]


def unexpired(now_ms: int) -> ColumnElement[bool]:
    return or_(files.c.expires_at.is_(None), files.c.expires_at > now_ms)


def _unexpired_files(now_ms: int) -> Select[*tuple[Any, ...]]:
    columns = (files.c[name] for name in StoredFile._fields)
    return select(*columns).where(unexpired(now_ms))
