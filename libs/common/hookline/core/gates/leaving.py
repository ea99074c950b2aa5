"""The end of a batch that had a concurrency place, which is the commonest change at a gate.

On PostgreSQL it is part of a commit of one statement, so the gate is locked for no round trip. The function
`hookline_leave_gate` does what `ChangeGate` would, and has the commit made in steps if the case is not a plain one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import func, insert, literal, select, true

from hookline.adapters.database.bulk import Bulk, Given
from hookline.adapters.database.database import Database
from hookline.core.gates.gates import ChangeGate, MemberKey
from hookline.core.gates.tables import gate_members
from hookline.core.journal.outbox import SENT_COLUMNS, claimed_until
from hookline.core.journal.tables import outbox
from hookline.core.journal.writes import Group, Turn, Write
from hookline.model.codec import encode
from hookline.model.messages import Wake
from hookline.model.topics import Topic

_WAKE_FORMAT = encode(Wake("%s", "%s", priority=-1)).replace("-1", "%s")  # no name or id has anything to escape


def _leave_and_wake(given: Given) -> Any:
    leaving = func.hookline_leave_gate(*given.c[MemberKey._fields])
    admitted = leaving.table_valued("next_batch", "next_priority").lateral()
    wake = func.format(_WAKE_FORMAT, given.c.tenant, *admitted.c)
    rows = select(given.c.id, given.c.due_at, literal(Topic.BATCHES.value), wake).join_from(
        given.rows, admitted, true()
    )
    return insert(outbox).from_select(["id", "due_at", "topic", "body"], rows).returning(*SENT_COLUMNS)


_LEAVE_AND_WAKE = Bulk([*gate_members.primary_key, outbox.c.id, outbox.c.due_at], _leave_and_wake)


@dataclass(slots=True)
class FreePlace(Write):
    turn = Turn.FREED_PLACE

    member: MemberKey

    @classmethod
    def fits_one_statement(cls, database: Database) -> bool:
        return database.is_postgres

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        if group.is_one_statement:
            members = sorted([write.member for write in writes], key=lambda member: (member.tenant, member.gate))
            due_at = claimed_until(group.now_ms)
            group.sending = _LEAVE_AND_WAKE, [(*member, group.new_id(), due_at) for member in members]
        else:
            group.consequences += [ChangeGate(write.member) for write in writes]
        return ()
