"""Keeps the consumers' bookmarks. Each is written after its work, so a replica that has it has that work too."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from sqlalchemy import ClauseElement, Column, Text, select, update

from hookline.adapters.bus.bookmarks import Bookmark, OutOfDateError
from hookline.adapters.bus.interface import Upstream
from hookline.adapters.clock import Clock
from hookline.adapters.database.bulk import Bulk, Given
from hookline.adapters.database.database import Database
from hookline.adapters.database.incarnation import Incarnation, ServerWatch
from hookline.core.journal.journal import Journal
from hookline.core.journal.writes import ConflictError, Group, Turn, Write
from hookline.core.monitoring.telemetry import Telemetry
from hookline.core.worker.tables import bookmarks
from hookline.model.topics import Topic

_ANOTHER_SERVER = "the database has restarted or failed over, and may have lost commits"

_c = bookmarks.c


def _claim(given: Given) -> ClauseElement:
    insert = given.insert_into(bookmarks)
    claimed = insert.on_conflict_do_update(
        index_elements=["reader", "partition"], set_={"claim": insert.excluded.claim}
    )
    return claimed.returning(_c.partition, _c.done, _c.newest_at, Incarnation())


def _move(given: Given) -> ClauseElement:
    is_held = given.matches(bookmarks, "reader", "partition", "claim"), given.c.server == Incarnation()
    moved = update(bookmarks).where(*is_held).values(done=given.c.done, newest_at=given.c.newest_at)
    return moved.returning(_c.reader, _c.partition, _c.claim)


_CLAIM = Bulk([_c.reader, _c.partition, _c.tenant, _c.claim], _claim, across_tenants=True)
_MOVE = Bulk(
    [_c.reader, _c.partition, _c.claim, Column("server", Text), _c.done, _c.newest_at], _move, across_tenants=True
)


@dataclass(slots=True)
class MoveBookmarks(Write):
    turn = Turn.BOOKMARK
    needs_answers = False

    reader: str
    claim: str
    server: str
    to: Mapping[int, Bookmark]

    def guard(self) -> Hashable:
        return bookmarks.name, self.claim

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        rows = [(each.reader, place, each.claim, each.server, *to) for each in writes for place, to in each.to.items()]
        lost = {claim for _, _, claim in await group.write_guarded(_MOVE, rows, key_width=3)}
        return [each for each in writes if each.claim in lost]


class BookmarkStore:
    """One for a process. Its consumers share the journal's commits, and one look at which server answers."""

    def __init__(self, database: Database, journal: Journal, telemetry: Telemetry, clock: Clock) -> None:
        self.database = database
        self.journal = journal
        self.telemetry = telemetry
        self.clock = clock
        self.server = ServerWatch(database)

    def of(self, topic: Topic | Upstream) -> "GroupBookmarks":
        return GroupBookmarks(self, topic)

    async def done_in(self, source: Upstream) -> dict[int, int]:
        query = select(_c.partition, _c.done).where(_c.reader == _reader(source), _c.done.is_not(None))
        return dict(map(tuple, await self.database.run(query, source.tenant)))


class GroupBookmarks:
    def __init__(self, store: BookmarkStore, topic: Topic | Upstream) -> None:
        self._store = store
        self._reader = _reader(topic)
        self._tenant = topic.tenant if isinstance(topic, Upstream) else None
        self._label = "upstream" if isinstance(topic, Upstream) else topic.value

    async def claim(self, partitions: Collection[int]) -> "StoredClaim":
        claim = self._store.clock.new_id()
        wanted = [(self._reader, partition, self._tenant, claim) for partition in sorted(partitions)]
        rows = await self._store.database.bulk(_CLAIM, wanted)
        found = {partition: Bookmark(done, newest_at) for partition, done, newest_at, _ in rows if done is not None}
        return StoredClaim(self._store, self._reader, claim, rows[0][-1], found)

    def count_rewound(self, messages: int) -> None:
        if metrics := self._store.telemetry.metrics:
            metrics.rewound.merge((self._label,), [messages])

    def count_lost(self, messages: int) -> None:
        if metrics := self._store.telemetry.metrics:
            metrics.lost.merge((self._label,), [messages])


@dataclass(frozen=True)
class StoredClaim:
    store: BookmarkStore
    reader: str
    id: str
    server: str
    found: Mapping[int, Bookmark]

    async def move(self, bookmarks: Mapping[int, Bookmark]) -> None:
        try:
            await self.store.journal.commit([MoveBookmarks(self.reader, self.id, self.server, bookmarks)])
        except ConflictError:
            raise OutOfDateError(f"another process has claimed the partitions, or {_ANOTHER_SERVER}") from None

    async def check(self) -> None:
        if await self.store.server.incarnation() != self.server:
            raise OutOfDateError(_ANOTHER_SERVER)


def _reader(topic: Topic | Upstream) -> str:
    return f"{topic.tenant}:{topic.name}:{topic.cluster}" if isinstance(topic, Upstream) else topic.value
