"""A gate has a number of permits, and a line of batches (its members) that wait for one.

Whoever frees a permit hands it on in the same transaction. A concurrency permit is held until its batch ends. A
throttle's is held until one period after its batch started, so no period has more starts than there are permits. At a
debounce gate a new batch replaces the one that is waiting.

One transaction admits a bounded number. If permits are still free, it wakes the next batch in line, which has more
admitted in a transaction of its own.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple, Self

from sqlalchemy import false, func, select, true, update

from hookline.adapters.database.bulk import Bulk, Given, Values, delete_all, upsert_all
from hookline.adapters.database.coalescer import Coalescer
from hookline.adapters.database.database import Database
from hookline.adapters.database.firsts import firsts_of_each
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
    burst_began_at: int | None = None

    @property
    def values(self) -> Values:
        return self.tenant, self.id, self.permits, self.admitted, self.waiting, self.last_place, self.burst_began_at


def _lock(given: Given) -> Any:
    """Inserts or locks the gate's row in one statement, so that it cannot miss a row that is being deleted."""
    upsert = given.insert_into(gates).on_conflict_do_update(
        index_elements=list(gates.primary_key), set_={"permits": gates.c.permits}
    )
    return upsert.returning(gates)


def _latest_due_back(given: Given) -> Any:
    """For each gate, the latest `until` among the first of those that hold a permit."""
    own = given.matches(members, "tenant", "gate"), members.c.admitted == true()
    oldest = select(members.c.until).where(*own).order_by(members.c.place).limit(HOLDERS_SAMPLED)
    return select(given.rows, select(func.max(oldest.correlate(given.rows).subquery().c.until)).scalar_subquery())


_PLACE = attrgetter("place")
_MEMBER_KEY = list(members.primary_key)
_LOCK = Bulk(list(gates.c), _lock)
_PUT = upsert_all(gates)
_DELETE = delete_all(gates)
_PUT_MEMBERS = upsert_all(members)
_DELETE_MEMBERS = Bulk(_MEMBER_KEY, lambda given: given.delete_by(*_MEMBER_KEY).returning(members))
_SET_UNTIL = Bulk(
    [*_MEMBER_KEY, members.c.until],
    lambda given: update(members).where(given.finds(members, *MemberKey._fields)).values(until=given.c.until),
)
_FIRST_WAITING = firsts_of_each(members.c.gate, members.c.place, admitted=false())
_LATEST_DUE_BACK = Bulk([members.c.tenant, members.c.gate], _latest_due_back)
_READ_MEMBERS = Bulk(
    _MEMBER_KEY, lambda given: select(members).join(given.rows, given.finds(members, *MemberKey._fields))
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
        locked = [_GateRow(*row) for row in await connection.bulk(_LOCK, [_GateRow(*key).values for key in keys])]
        rows = {(row.tenant, row.id): row for row in locked}
        leaving = [write.member for write in writes if not write.joins and write.permits is None]
        for left in await connection.bulk(_DELETE_MEMBERS, leaving):
            _count(rows, Member(*left), -1)
        changes = defaultdict(list)
        for write in writes:
            changes[write.member.tenant, write.member.gate].append(write)
        plans, extra = {}, MOST_EXTRA_ADMITTED
        for key, row in rows.items():
            plans[key] = _plan(row, changes[key], len(changes[key]) + extra)
            extra -= max(plans[key].admits - len(changes[key]), 0)
        await _carry_out(group, plans)
        group.write_at_end(_PUT, [row.values for row in locked if row.admitted or row.waiting])
        group.write_at_end(_DELETE, [(row.tenant, row.id) for row in locked if not (row.admitted or row.waiting)])
        return ()


@dataclass(slots=True)
class KeepPermit(Write):
    """Stores when a throttle's permit is due back, so that it can be freed even if its timer's message is lost."""

    turn = Turn.UNGUARDED

    member: MemberKey
    until: int

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        await group.connection.bulk(_SET_UNTIL, sorted((*write.member, write.until) for write in writes))
        return ()


def _count(rows: dict[tuple[str, str], _GateRow], member: Member, by: int) -> None:
    row = rows[member.tenant, member.gate]
    row.admitted += by * member.admitted
    row.waiting += by * (not member.admitted)


@dataclass(slots=True)
class _Plan:
    """What is to happen at one gate, as far as its row tells."""

    row: _GateRow
    gate: Gate | None  # as the last newcomer knows it
    newcomers: list[Member]
    admits: int = 0
    is_cut_short: bool = False  # whether permits will still be free
    first_waiting: list[Member] = field(default_factory=list)

    @property
    def is_debounce(self) -> bool:
        return bool(self.gate and self.gate.kind == "debounce")

    @property
    def to_read(self) -> int:
        """How many of the stored line it needs."""
        return self.row.waiting if self.is_debounce else min(self.admits + self.is_cut_short, self.row.waiting)

    @property
    def starts_throttled_line(self) -> bool:
        is_throttle = bool(self.gate and self.gate.kind == "throttle")
        return is_throttle and not self.row.waiting and len(self.newcomers) > self.admits


def _plan(row: _GateRow, changes: Sequence[ChangeGate], most_admitted: int) -> _Plan:
    """Give the new members their places, and count how many members the free permits admit."""
    joining = [write for write in changes if write.joins]
    newcomers = [
        Member(*write.member, False, place, write.priority, write.until)
        for place, write in enumerate(joining, start=row.last_place + 1)
    ]
    row.last_place += len(newcomers)
    plan = _Plan(row, joining[-1].joins if joining else None, newcomers)
    if not plan.is_debounce:
        for write in changes:  # the last has the job's newest limit
            row.permits = write.joins.permits if write.joins else write.permits or row.permits
        free = max(row.permits - row.admitted, 0)
        plan.admits, plan.is_cut_short = min(free, most_admitted, row.waiting + len(newcomers)), free > most_admitted
    return plan


async def _carry_out(group: Group, plans: dict[tuple[str, str], _Plan]) -> None:
    """Writes the members, with as many statements for a thousand gates as for one."""
    connection = group.connection
    lines = [(*key, 0, plan.row.last_place, plan.to_read) for key, plan in plans.items() if plan.to_read]
    for member in sorted((Member(*row) for row in await connection.bulk(_FIRST_WAITING, lines)), key=_PLACE):
        plans[member.tenant, member.gate].first_waiting.append(member)
    throttled = [key for key, plan in plans.items() if plan.starts_throttled_line]
    due_back = {(tenant, gate): at for tenant, gate, at in await connection.bulk(_LATEST_DUE_BACK, throttled)}
    changed, replaced = [], []
    for key, plan in plans.items():
        if plan.is_debounce:
            replaced += _replace_waiting(group, plan)
            changed.append(_within_burst(group, plan))
        else:
            changed += _admit(group, plan, due_back.get(key) or 0)
    group.write_at_end(_DELETE_MEMBERS, [member[:4] for member in replaced])
    group.write_at_end(_PUT_MEMBERS, changed)


def _admit(group: Group, plan: _Plan, latest_due_back: int) -> list[Member]:
    """Returns the members to write."""
    line, count = plan.first_waiting + plan.newcomers, plan.admits
    admitted = [member._replace(admitted=True) for member in line[:count]]
    plan.row.admitted += len(admitted)
    plan.row.waiting += len(plan.newcomers) - len(admitted)
    _wake(group, admitted)
    # A permit is held for longer than the period if a throttle was shortened while nobody waited.
    if plan.is_cut_short or (plan.gate and latest_due_back > group.now_ms + plan.gate.period_ms):
        _wake(group, line[count : count + 1])
    return admitted + line[max(count, len(plan.first_waiting)) :]


def _replace_waiting(group: Group, plan: _Plan) -> list[Member]:
    """Debounce: the newest batch stays. Those still waiting are woken, to end as skipped. Returns those to remove."""
    replaced = [member for member in plan.first_waiting if (member.until or 0) > group.now_ms]
    plan.row.waiting += 1 - len(replaced)
    if not replaced or plan.row.burst_began_at is None:
        plan.row.burst_began_at = group.now_ms
    _wake(group, replaced + plan.newcomers[:-1])
    return replaced


def _within_burst(group: Group, plan: _Plan) -> Member:
    """The batch that stays. If `max_seconds` ends its wait sooner than it knows, it is woken to set its timer again."""
    newest, began_at = plan.newcomers[-1], plan.row.burst_began_at or group.now_ms
    if not (plan.gate and plan.gate.most_ms) or (newest.until or 0) <= began_at + plan.gate.most_ms:
        return newest
    _wake(group, [newest])
    return newest._replace(until=began_at + plan.gate.most_ms)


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
