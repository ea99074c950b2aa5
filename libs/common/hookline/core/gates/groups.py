"""A group is a queued batch that takes further events. They wait in rows of their own, and then move into its log.

A job has one open group for each key. Its row is locked for a change, so any number of events join in one transaction.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from sqlalchemy import select

from hookline.adapters.blobs.payloads import Payloads
from hookline.adapters.database.bulk import Bulk, Given, Values, delete_all, insert_all, upsert_all
from hookline.adapters.database.coalescer import Coalescer
from hookline.adapters.database.database import Database
from hookline.core.gates.tables import group_members, open_groups
from hookline.core.journal.outbox import Send
from hookline.core.journal.writes import Group, Turn, Write
from hookline.model.codec import Decoder
from hookline.model.events import Event
from hookline.model.messages import Wake
from hookline.sharing.heavy import run_sized

GroupKey = tuple[str, str]  # a tenant, and the id of a job's gate for one key

_decode_event = Decoder[Event]("grouped event", Event)


class OpenGroup(NamedTuple):
    tenant: str
    id: str
    batch: str = ""
    job_version: int = 0
    priority: int = 0
    size: int = 0
    events: int = 0
    size_bytes: int = 0

    @property
    def key(self) -> GroupKey:
        return self.tenant, self.id

    @property
    def is_open(self) -> bool:
        return self.events < self.size


class Newcomer(NamedTuple):
    """An event that looks for a group."""

    alone: OpenGroup  # the group that it would begin
    most_bytes: int

    def fits(self, found: OpenGroup) -> bool:
        """A save applies to every later event, so none joins a batch of an older version."""
        has_room = found.is_open and found.size_bytes + self.alone.size_bytes <= self.most_bytes
        return has_room and found.job_version >= self.alone.job_version

    def added_to(self, found: OpenGroup) -> OpenGroup:
        """The group that it ends up in."""
        if not self.fits(found):
            return self.alone
        return found._replace(events=found.events + 1, size_bytes=found.size_bytes + self.alone.size_bytes)


def _lock(given: Given) -> Any:
    upsert = given.insert_into(open_groups).on_conflict_do_update(
        index_elements=list(open_groups.primary_key), set_={"size": open_groups.c.size}
    )
    return upsert.returning(open_groups)


_LOCK = Bulk(list(open_groups.c), _lock)
_PUT = upsert_all(open_groups)
_DELETE = delete_all(open_groups)
_READ = Bulk(
    list(open_groups.primary_key),
    lambda given: select(open_groups).join(given.rows, given.matches(open_groups, "tenant", "id")),
)
_ADD_MEMBERS = insert_all(group_members)
_DELETE_MEMBERS = delete_all(group_members, by=[group_members.c.tenant, group_members.c.batch])


@dataclass(slots=True)
class ChangeGroup(Write):
    """With `newcomer`, an event goes to `batch`. It conflicts unless that is where the event belongs by now.

    Without, the batch takes no more events. Closing twice is no error.
    """

    turn = Turn.GATE

    key: GroupKey
    batch: str
    newcomer: Newcomer | None = None
    body: str | None = None  # the packed event, unless it is its batch's first
    forgets_members: bool = False

    def size(self) -> int:
        return 150 + len(self.body or "")

    def describe(self) -> str:
        return f"batch {self.batch} is not the one that takes the group's next event"

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        connection = group.connection
        absent = [OpenGroup(*key) for key in sorted({write.key for write in writes})]
        rows = {(row[0], row[1]): OpenGroup(*row) for row in await connection.bulk(_LOCK, absent)}
        lost, closed, members = [], [], list[Values]()
        for write in writes:
            found = rows[write.key]
            if write.newcomer is None:
                rows[write.key] = OpenGroup(*write.key) if found.batch == write.batch else found
            elif (joined := write.newcomer.added_to(found)).batch != write.batch:
                lost.append(write)
            else:
                rows[write.key] = joined
                closed += [found] if found.is_open and found.batch != joined.batch else []
                closed += [] if joined.is_open else [joined]
                members += [(joined.tenant, joined.batch, joined.events, write.body)] if write.body else []
        if lost:
            return lost
        await connection.bulk(_PUT, [row for row in rows.values() if row.is_open])
        await connection.bulk(_DELETE, [key for key, row in rows.items() if not row.is_open])
        await connection.bulk(_ADD_MEMBERS, members)
        await connection.bulk(_DELETE_MEMBERS, [(each.key[0], each.batch) for each in writes if each.forgets_members])
        group.consequences += [Send.of(Wake(row.tenant, row.batch, row.priority)) for row in closed]
        return ()


class Groups:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._rows = Coalescer(self._fetch)

    async def get(self, key: GroupKey) -> OpenGroup:
        """If there is none, one that takes nothing."""
        return await self._rows.get(key) or OpenGroup(*key)

    async def members(self, payloads: Payloads, tenant: str, batch: str) -> list[Event]:
        """The events after the batch's first, in the order they joined."""
        query = select(group_members.c.body).where(group_members.c.batch == batch).order_by(group_members.c.place)
        events = []
        for (body,) in await self._database.run(query, tenant):
            text = await payloads.unpack(body)
            events.append(await run_sized(len(text), _decode_event, text))
        return events

    async def _fetch(self, keys: list[GroupKey]) -> dict[GroupKey, OpenGroup]:
        return {(row[0], row[1]): OpenGroup(*row) for row in await self._database.bulk(_READ, keys)}
