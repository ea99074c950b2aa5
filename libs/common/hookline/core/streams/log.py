"""Appending to streams, and reading them back."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import Select, case, func, select

from hookline.adapters.blobs.payloads import Payloads, label_of
from hookline.adapters.database.bulk import Bulk, Given, insert_all
from hookline.adapters.database.coalescer import Coalescer
from hookline.adapters.database.compression import expand
from hookline.adapters.database.database import Database
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.streams.projections import HEAD_TABLES, Head
from hookline.core.streams.shared_events import SharedEvents
from hookline.core.streams.tables import entries
from hookline.model.codec import decode_entry
from hookline.model.entries import Entry
from hookline.model.errors import NotFoundError
from hookline.sharing.heavy import run_sized
from hookline.sharing.holding import hold

MOST_SHARED_BYTES = 64 << 10  # of one log, as stored, in a read that tenants share
PAGE_BYTES = 1 << 20

_Rows = list[tuple[int, int, Any]]  # each one's number, stored size and body


def _read_if_short(given: Given) -> Select[Any]:
    """A longer log's rows come without their bodies."""
    c = entries.c
    size = (func.octet_length if given.is_postgres else func.length)(c.body)
    body = case((func.sum(size).over(partition_by=(c.tenant, c.stream)) <= MOST_SHARED_BYTES, c.body))
    rows = given.rows.join(entries, given.matches(entries, "tenant", "stream"))
    return select(c.tenant, c.stream, c.seq, size, body).select_from(rows)


_INSERT = insert_all(entries)
_READ_IF_SHORT = Bulk([entries.c.tenant, entries.c.stream], _read_if_short)
_READ_ROWS = Bulk(
    list(entries.primary_key),
    lambda given: (
        select(entries.c.seq, entries.c.body)
        .select_from(given.rows)
        .join(entries, given.matches(entries, "tenant", "stream", "seq"))
    ),
)


@dataclass(slots=True)
class Append(Write):
    """Add entries to a stream whose head is still at `after`. With `after` 0, the stream must not exist yet."""

    turn = Turn.HEAD
    needs_answers = False

    stream: str
    after: int
    bodies: Sequence[str]
    head: Head

    def guard(self) -> Hashable:
        return self.head.tenant, self.stream

    def size(self) -> int:
        return 200 + sum(map(len, self.bodies))

    def describe(self) -> str:
        return f"stream {self.stream} is no longer at entry {self.after}"

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        for kind, table in HEAD_TABLES.items():
            own = sorted((write for write in writes if type(write.head) is kind), key=lambda write: write.head[:3])
            new = [write.head for write in own if not write.after]
            moved = [(*write.head[: table.changing_width], write.after) for write in own if write.after]
            lost = await group.write_guarded(table.insert, new, table.key_width)
            if lost := lost | await group.write_guarded(table.advance, moved, table.key_width):
                return [write for write in own if write.head[: table.key_width] in lost]
        rows = [(w.head.tenant, w.stream, w.head.seq, "\n".join(w.bodies)) for w in writes if w.bodies]
        group.write_at_end(_INSERT, rows)
        return ()


class Log:
    def __init__(self, database: Database, payloads: Payloads) -> None:
        self._database = database
        self._payloads = payloads
        self._rows = Coalescer(self._fetch)
        self._events = SharedEvents(payloads)

    async def read(self, tenant: str, stream: str) -> list[Entry]:
        """A stream's entries from the first; none if there is no such stream."""
        try:
            return await self._read(tenant, stream)
        except NotFoundError:
            if await self._rows.get((tenant, stream)):
                raise
            return []  # retention has deleted it, with its blobs, since its rows were read

    async def _read(self, tenant: str, stream: str) -> list[Entry]:
        rows = sorted(await self._rows.get((tenant, stream)) or ())
        if rows and rows[0][2] is None:
            return await self._read_long(tenant, stream, rows)
        found: list[Entry] = []
        for _, _, stored in rows:
            await self._decode(stored, found)
        return found

    async def _read_long(self, tenant: str, stream: str, rows: _Rows) -> list[Entry]:
        """A page at a time, on the tenant's own connections."""
        found: list[Entry] = []
        for numbers, size in _pages(rows):
            await hold(size)
            page = await self._database.bulk(_READ_ROWS, [(tenant, stream, seq) for seq in numbers])
            if len(page) < len(numbers):  # it has been deleted meanwhile
                return []
            for _, stored in sorted(map(tuple, page)):
                await self._decode(stored, found)
        return found

    async def _decode(self, stored: bytes | str, found: list[Entry]) -> None:
        for body in expand(stored).split("\n"):
            if body[0] == "@" and (label := label_of(body)) and label.tag:
                found.append(await self._events.read(body, label))
            else:
                text = await self._payloads.unpack(body)
                found.append(await run_sized(len(text), decode_entry, text))

    async def _fetch(self, streams: list[tuple[str, str]]) -> dict[tuple[str, str], _Rows]:
        found: dict[tuple[str, str], _Rows] = defaultdict(list)
        for tenant, stream, seq, size, body in await self._database.bulk(_READ_IF_SHORT, streams):
            found[tenant, stream].append((seq, size, body))
        return found


def _pages(rows: _Rows) -> Iterator[tuple[list[int], int]]:
    """The numbers of each page's rows, and its size."""
    numbers, page_bytes = [], 0
    for seq, size, _ in rows:
        numbers.append(seq)
        if (page_bytes := page_bytes + size) >= PAGE_BYTES or seq == rows[-1][0]:
            yield numbers, page_bytes
            numbers, page_bytes = [], 0
