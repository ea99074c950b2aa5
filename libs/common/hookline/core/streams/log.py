"""Appending to streams, and reading them back."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from sqlalchemy import select

from hookline.adapters.blobs.payloads import Payloads, label_of
from hookline.adapters.database.bulk import Bulk, insert_all
from hookline.adapters.database.coalescer import Coalescer
from hookline.adapters.database.compression import expand
from hookline.adapters.database.database import Database
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.streams.projections import HEAD_TABLES, Head
from hookline.core.streams.shared_events import SharedEvents
from hookline.core.streams.tables import entries
from hookline.model.codec import decode_entry
from hookline.model.entries import Entry
from hookline.sharing.heavy import run_sized

_INSERT = insert_all(entries)
_READ = Bulk(
    [entries.c.tenant, entries.c.stream],
    lambda given: select(entries).select_from(given.rows).join(entries, given.matches(entries, "tenant", "stream")),
)


@dataclass(slots=True)
class Append(Write):
    """Add entries to a stream whose head is still at `after`. With `after` 0, the stream must not exist yet."""

    turn = Turn.HEAD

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
            won = [*await group.connection.bulk(table.insert, new), *await group.connection.bulk(table.advance, moved)]
            if len(won) < len(own):
                keys = {tuple(key) for key in won}
                return [write for write in own if write.head[: table.key_width] not in keys]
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
        rows = await self._rows.get((tenant, stream)) or {}
        found: list[Entry] = []
        for seq in sorted(rows):
            for body in expand(rows[seq]).split("\n"):
                if body[0] == "@" and (label := label_of(body)) and label.tag:
                    found.append(await self._events.read(body, label))
                else:
                    text = await self._payloads.unpack(body)
                    found.append(await run_sized(len(text), decode_entry, text))
        return found

    async def _fetch(self, streams: list[tuple[str, str]]) -> dict[tuple[str, str], dict[int, bytes | str]]:
        found: dict[tuple[str, str], dict[int, bytes | str]] = defaultdict(dict)
        for tenant, stream, seq, body in await self._database.bulk(_READ, streams):
            found[tenant, stream][seq] = body
        return found
