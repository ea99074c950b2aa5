"""Finds the batches that wait for a person, among all that wait."""

from typing import NamedTuple

from sqlalchemy import select

from hookline.adapters.database.database import Database
from hookline.core.streams.last_entries import LastRow, last_entries, last_row_columns
from hookline.core.streams.tables import batches
from hookline.model.entries import Status

MOST_SEARCHED = 10_000
MOST_READ_BYTES = 32 << 20
READ_AT_ONCE = 250
# A question, and the entries that may follow one while it is open.
_SIGNS = ('"for_person":true', '"entry":"warned"', '"entry":"elements.')


class Candidates(NamedTuple):
    batches: list[str]
    searched_to: str | None  # set if more may follow


async def find_candidates(database: Database, tenant: str, before: str, limit: int) -> Candidates:
    """Newest first. The text of the last entry shows that a batch may ask a person; its state shows that it does."""
    found: list[str] = []
    read_bytes = 0
    for _ in range(MOST_SEARCHED // READ_AT_ONCE):
        rows = await _waiting(database, tenant, before)
        async for batch, last_entry, row_bytes in last_entries(database, tenant, rows):
            if _may_ask(last_entry):
                if len(found) == limit:
                    return Candidates(found, found[-1])
                found.append(batch)
            if (read_bytes := read_bytes + row_bytes) > MOST_READ_BYTES:
                return Candidates(found, batch)
        if len(rows) < READ_AT_ONCE:
            return Candidates(found, None)
        before = rows[-1].stream
    return Candidates(found, before)


async def _waiting(database: Database, tenant: str, before: str) -> list[LastRow]:
    """The database cannot search the log's rows itself, as they are compressed."""
    query = select(*last_row_columns(batches.c.id, batches.c.seq)).where(batches.c.status == Status.WAITING.value)
    if before:
        query = query.where(batches.c.id < before)
    rows = await database.search(query.order_by(batches.c.id.desc()).limit(READ_AT_ONCE), tenant)
    return [LastRow(*row) for row in rows]


def _may_ask(packed_entry: str) -> bool:
    return packed_entry.startswith("@") or any(sign in packed_entry for sign in _SIGNS)
