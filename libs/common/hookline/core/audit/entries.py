"""Writes an entry of the audit log, in the transaction of the change that it is about."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

from sqlalchemy import ClauseElement, Executable, insert, select

from hookline.adapters.clock import Clock
from hookline.adapters.database.bulk import Bulk, Given
from hookline.adapters.database.database import Database
from hookline.core.audit.tables import audit
from hookline.core.journal.committer import write_beside
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.tenants.tables import tenants
from hookline.model.actor import Actor
from hookline.model.values import JsonObject, dump_json

NO_TENANT = ""
LONGEST_TARGET = 500  # so that it fits an index


def _insert_given(given: Given) -> ClauseElement:
    created_at = select(tenants.c.created_at).where(tenants.c.name == given.c.tenant).scalar_subquery()
    return insert(audit).from_select(audit.c.keys(), select(given.rows, created_at))


_INSERT = Bulk(list(audit.c)[:-1], _insert_given)


@dataclass(slots=True)
class Audit(Write):
    """`target` is the thing's path in the API, such as `hooks/sync`. `detail` must hold no value of a tenant's."""

    turn = Turn.UNGUARDED
    needs_answers = False

    tenant: str
    actor: Actor
    action: str
    target: str
    detail: JsonObject = field(default_factory=dict)

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        rows = [
            (
                each.tenant,
                group.new_id(),
                each.actor.id,
                each.target[:LONGEST_TARGET],
                each.actor.key_name,
                each.action,
                dump_json(each.detail),
            )
            for each in writes
        ]
        group.write_at_end(_INSERT, rows)
        return ()


async def audited(database: Database, clock: Clock, change: Executable, entry: Audit) -> bool:
    """Runs a statement on the entry's tenant, which returns the rows that it changes. True if there are any."""
    async with database.transaction(entry.tenant) as connection:
        if is_changed := bool(await connection.run(change, entry.tenant)):
            await write_beside(connection, clock, [entry])
    return is_changed
