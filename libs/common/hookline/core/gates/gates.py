"""A gate has a number of permits, and a line of batches (its members) that wait for one.

Whoever frees a permit hands it on in the same transaction. A concurrency permit is held until its batch ends. A
throttle's is held until one period after its batch started, so no period has more starts than there are permits. At a
debounce gate a new batch replaces the one that is waiting.

One transaction admits a bounded number. If permits are still free, it wakes the next batch in line, which has more
admitted in a transaction of its own.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple, Self

from sqlalchemy import delete, false, func, select, true, tuple_, update

from hookline.adapters.database.bulk import Bulk, Given, delete_all, upsert_all
from hookline.adapters.database.coalescer import Coalescer
from hookline.adapters.database.database import Database
from hookline.core.gates.tables import gate_members as members
from hookline.core.gates.tables import gates
from hookline.core.journal.outbox import Send
from hookline.core.journal.writes import Group, Turn, Write
from hookline.model.gates import Gate
from hookline.model.messages import Wake

MOST_EXTRA_ADMITTED = 1_000  # in one transaction, besides one for each change of a gate
HOLDERS_SAMPLED = 100


class MemberKey(NamedTuple):
    tenant: str
    batch: str
    gate: str
    round: int


class Member(NamedTuple):
    tenant: str
    batch: str
    gate: str
    round: int
    admitted: bool
    place: int
    priority: int
    until: int | None


@dataclass(slots=True)
class _GateRow:
    tenant: str
    id: str
    permits: int = 0
    admitted: int = 0
    waiting: int = 0
    last_place: int = 0


def _lock(given: Given) -> Any:
    """Inserts or locks the gate's row in one statement, so that it cannot miss a row that is being deleted."""
    upsert = given.insert_into(gates).on_conflict_do_update(
        index_elements=list(gates.primary_key), set_={"permits": gates.c.permits}
    )
    return upsert.returning(gates)


_MEMBER_KEY = list(members.primary_key)
_LOCK = Bulk(list(gates.c), _lock)
_PUT = upsert_all(gates)
_DELETE = delete_all(gates)
_PUT_MEMBERS = upsert_all(members)
_DELETE_MEMBERS = Bulk(
    _MEMBER_KEY, lambda given: delete(members).where(tuple_(*_MEMBER_KEY).in_(select(given.rows))).returning(members)
)
_SET_UNTIL = Bulk(
    [*_MEMBER_KEY, members.c.until],
    lambda given: update(members).where(given.matches(members, *MemberKey._fields)).values(until=given.c.until),
)
_READ_MEMBERS = Bulk(
    _MEMBER_KEY, lambda given: select(members).join(given.rows, given.matches(members, *MemberKey._fields))
)


@dataclass(slots=True)
class ChangeGate(Write):
    """With `joins`, the batch joins the gate. With `permits`, it sets the gate's limit. With neither, it leaves.

    Leaving twice is no error.
    """

    turn = Turn.GATE

    member: MemberKey
    joins: Gate | None = None
    priority: int = 0
    until: int | None = None  # at a debounce gate, when its wait is over
    permits: int | None = None  # 0 keeps what the gate has

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        connection = group.connection
        keys = sorted({(write.member.tenant, write.member.gate) for write in writes})
        locked = [_GateRow(*row) for row in await connection.bulk(_LOCK, [astuple(_GateRow(*key)) for key in keys])]
        rows = {(row.tenant, row.id): row for row in locked}
        leaving = [write.member for write in writes if not write.joins and write.permits is None]
        for left in await connection.bulk(_DELETE_MEMBERS, leaving):
            _count(rows, Member(*left), -1)
        changes = defaultdict(list)
        for write in writes:
            changes[write.member.tenant, write.member.gate].append(write)
        changed, extra = [], MOST_EXTRA_ADMITTED
        for key, row in rows.items():
            before = row.admitted
            changed += await _settle(group, row, changes[key], len(changes[key]) + extra)
            extra -= max(row.admitted - before - len(changes[key]), 0)
        await connection.bulk(_PUT_MEMBERS, changed)
        await connection.bulk(_PUT, [astuple(row) for row in locked if row.admitted or row.waiting])
        await connection.bulk(_DELETE, [(row.tenant, row.id) for row in locked if not (row.admitted or row.waiting)])
        return ()


@dataclass(slots=True)
class KeepPermit(Write):
    """Stores when a throttle's permit is due back, so that it can be freed even if its timer's message is lost."""

    turn = Turn.UNGUARDED

    member: MemberKey
    until: int

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        await group.connection.bulk(_SET_UNTIL, [(*write.member, write.until) for write in writes])
        return ()


def _count(rows: dict[tuple[str, str], _GateRow], member: Member, by: int) -> None:
    row = rows[member.tenant, member.gate]
    row.admitted += by * member.admitted
    row.waiting += by * (not member.admitted)


async def _settle(group: Group, row: _GateRow, changes: Sequence[ChangeGate], most_admitted: int) -> list[Member]:
    """Add the new members, and admit as many as there are free permits. Returns the members to write."""
    joining = [write for write in changes if write.joins]
    newcomers = [
        Member(*write.member, False, place, write.priority, write.until)
        for place, write in enumerate(joining, start=row.last_place + 1)
    ]
    row.last_place += len(newcomers)
    gate = joining[-1].joins if joining else None
    if gate and gate.kind == "debounce":
        return await _keep_newest(group, row, newcomers)
    for write in changes:  # the last has the job's newest limit
        row.permits = write.joins.permits if write.joins else write.permits or row.permits
    free, had_line = max(row.permits - row.admitted, 0), row.waiting > 0
    count, is_cut_short = min(free, most_admitted), free > most_admitted
    known = await _first_waiting(group, row, count + is_cut_short)
    line = known + newcomers
    admitted = [member._replace(admitted=True) for member in line[:count]]
    row.admitted += len(admitted)
    row.waiting += len(newcomers) - len(admitted)
    _wake(group, admitted)
    if is_cut_short or (gate and row.waiting and not had_line and await _has_permit_past_period(group, row, gate)):
        _wake(group, line[count : count + 1])
    return admitted + line[max(count, len(known)) :]


async def _has_permit_past_period(group: Group, row: _GateRow, gate: Gate) -> bool:
    """Whether a permit is held for longer than the period, as after a throttle was shortened while nobody waited."""
    if gate.kind != "throttle":
        return False
    holders = select(members.c.until).where(members.c.gate == row.id, members.c.admitted == true())
    oldest = holders.order_by(members.c.place).limit(HOLDERS_SAMPLED).subquery()
    [[latest]] = await group.connection.run(select(func.max(oldest.c.until)), row.tenant)
    return bool((latest or 0) > group.now_ms + gate.period_ms)


async def _keep_newest(group: Group, row: _GateRow, newcomers: list[Member]) -> list[Member]:
    """Debounce: the newest batch stays. Those still waiting are removed, and woken so that they end as skipped."""
    line = await _first_waiting(group, row, row.waiting, members.c.until > group.now_ms)
    await group.connection.bulk(_DELETE_MEMBERS, [member[:4] for member in line])
    row.waiting += 1 - len(line)
    _wake(group, line + newcomers[:-1])
    return newcomers[-1:]


async def _first_waiting(group: Group, row: _GateRow, limit: int, *conditions: Any) -> list[Member]:
    if not limit or not row.waiting:
        return []
    own = members.c.gate == row.id, members.c.admitted == false()
    query = select(members).where(*own, *conditions).order_by(members.c.place).limit(limit)
    return [Member(*found) for found in await group.connection.run(query, row.tenant)]


def _wake(group: Group, woken: Iterable[Member]) -> None:
    group.consequences += [Send.of(Wake(member.tenant, member.batch, member.priority)) for member in woken]


class GateMembers:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._rows = Coalescer(self._fetch)

    async def get(self, key: MemberKey) -> Member | None:
        return await self._rows.get(key)

    async def _fetch(self, keys: list[MemberKey]) -> dict[MemberKey, Member]:
        return {MemberKey(*row[:4]): Member(*row) for row in await self._database.bulk(_READ_MEMBERS, keys)}
