"""Finding files by their full names. An expired file is not found, even before the sweeper deletes it."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, or_, select
from typing_extensions import TypedDict

from hookline.adapters.database.database import Database
from hookline.features.files.tables import files
from hookline.model.times import format_time

NAMES_AT_ONCE = 1_000
MOST_SEARCHED = 10_000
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


async def files_containing(
    database: Database, tenant: str, prefix: str, part: str, after: str, limit: int, now_ms: int
) -> tuple[list[StoredFile], str | None]:
    """A page of those with `part` in their names too, and the name to go on after, if more may follow.

    No index serves that, so a page looks at MOST_SEARCHED names at most.
    """
    found: list[StoredFile] = []
    sought = _folded(part)
    for _ in range(MOST_SEARCHED // NAMES_AT_ONCE):
        read = await files_after(database, tenant, prefix, after, NAMES_AT_ONCE, now_ms)
        found += [file for file in read if sought in _folded(file.name)]
        if len(found) > limit:
            return found[:limit], found[limit - 1].name
        if len(read) < NAMES_AT_ONCE:
            return found, None
        after = read[-1].name
    return found, after


def _folded(text: str) -> str:
    """Without regard to case, or to how an accent is encoded. The two databases would not agree on either."""
    return unicodedata.normalize("NFC", text.casefold())


def unexpired(now_ms: int) -> ColumnElement[bool]:
    return or_(files.c.expires_at.is_(None), files.c.expires_at > now_ms)


def _unexpired_files(now_ms: int) -> Select[*tuple[Any, ...]]:
    columns = (files.c[name] for name in StoredFile._fields)
    return select(*columns).where(unexpired(now_ms))
