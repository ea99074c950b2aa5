"""Finds the batches that wait for a person, among all that wait.

`batches.waits_for` says which they are. The first release moves a batch without setting it, so where it is out of date
the batch's last entry is read instead, until the batch moves again or `hookline rebuild` is run.
"""

from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, select, true

from hookline.adapters.database.database import Database
from hookline.core.streams.last_entries import LastRow, last_entries, last_row_columns
from hookline.core.streams.tables import WAITS_FOR_NO_EVENT, batches
from hookline.model.codec import decode_entry
from hookline.model.entries import ActionWaiting, Deferred
from hookline.model.waiting import ForPerson

MOST_SEARCHED = 10_000
MOST_READ_BYTES = 32 << 20
READ_AT_ONCE = 250

_IS_OUT_OF_DATE = batches.c.waits_for_seq.is_distinct_from(batches.c.seq)


class Candidates(NamedTuple):
    batches: list[str]
    searched_to: str | None  # set if more may follow


class _Row(NamedTuple):
    last: LastRow
    is_out_of_date: bool


async def find_candidates(database: Database, tenant: str, before: str, limit: int) -> Candidates:
    """Newest first. Each may have been answered since, so the caller must check its state."""
    found: list[str] = []
    read_bytes = 0
    end = await _end_of_search(database, tenant, before)
    while True:
        rows = await _for_person_or_out_of_date(database, tenant, before, end)
        for_person = {row.last.stream for row in rows if not row.is_out_of_date}
        stopped_at = ""
        async for entry in last_entries(database, tenant, (row.last for row in rows if row.is_out_of_date)):
            if _may_wait_for_person(entry.packed):
                for_person.add(entry.stream)
            if (read_bytes := read_bytes + entry.row_bytes) > MOST_READ_BYTES:
                stopped_at = entry.stream
                break
        found += sorted((batch for batch in for_person if batch >= stopped_at), reverse=True)
        if len(found) > limit:
            return Candidates(found[:limit], found[limit - 1])
        if stopped_at or len(rows) < READ_AT_ONCE:
            return Candidates(found, stopped_at or end)
        before = rows[-1].last.stream


def _waiting(before: str) -> ColumnElement[bool]:
    return and_(WAITS_FOR_NO_EVENT, batches.c.id < before if before else true())


async def _end_of_search(database: Database, tenant: str, before: str) -> str | None:
    """The oldest batch that one page looks at. None if it can look at all."""
    query = select(batches.c.id).where(_waiting(before)).order_by(batches.c.id.desc())
    rows = await database.search(query.offset(MOST_SEARCHED - 1).limit(1), tenant)
    return rows[0].id if rows else None


async def _for_person_or_out_of_date(database: Database, tenant: str, before: str, end: str | None) -> list[_Row]:
    query = select(*last_row_columns(batches.c.id, batches.c.seq), _IS_OUT_OF_DATE)
    query = query.where(_waiting(before), batches.c.id >= (end or ""))
    query = query.where((batches.c.waits_for == ForPerson.kind) | _IS_OUT_OF_DATE)
    rows = await database.search(query.order_by(batches.c.id.desc()).limit(READ_AT_ONCE), tenant)
    return [_Row(LastRow(*last), is_out_of_date) for *last, is_out_of_date in rows]


def _may_wait_for_person(packed_entry: str) -> bool:
    if packed_entry.startswith("@"):  # a large entry, kept in the file store
        return True
    if isinstance(entry := decode_entry(packed_entry), ActionWaiting):
        return isinstance(entry.awaited, ForPerson)
    return not isinstance(entry, Deferred)  # any other entry, such as a warning, came while it waited
