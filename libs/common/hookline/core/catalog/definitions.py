"""Reads and writes definitions. Every change raises the tenant's revision, so one cheap read shows a stale cache."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from sqlalchemy import select, update

from hookline.adapters.database.bulk import Bulk, upsert_all
from hookline.adapters.database.database import Connection, Database
from hookline.core.catalog.tables import definitions, job_versions
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.tenants.tables import tenants
from hookline.model.kinds import JOB

_PUT = upsert_all(definitions)
# A change to a job's comments alone puts the same version again.
_KEEP_VERSION = Bulk(list(job_versions.c), lambda given: given.insert_into(job_versions).on_conflict_do_nothing())
_ADVANCE = Bulk(
    [definitions.c.tenant, definitions.c.revision],
    lambda given: (
        update(tenants)
        .where(tenants.c.name == given.c.tenant, tenants.c.revision == given.c.revision - 1)
        .values(revision=given.c.revision)
        .returning(tenants.c.name, tenants.c.revision)
    ),
)
_READ_TENANTS = Bulk(
    [definitions.c.tenant], lambda given: select(tenants).where(tenants.c.name.in_(select(given.rows)))
)


class TenantRow(NamedTuple):
    name: str
    created_at: int
    revision: int
    body: str


class DefinitionRow(NamedTuple):
    tenant: str
    kind: str
    name: str
    revision: int
    version: int
    saved_at: int
    body: str | None
    paused_at: int | None = None  # set while a job is paused
    unpaused_at: int | None = None  # when its last pause ended

    @property
    def is_paused(self) -> bool:
        return self.paused_at is not None and self.body is not None  # the first release deletes and leaves it set


class VersionRow(NamedTuple):
    version: int
    saved_at: int
    body: str


async def read_tenants(database: Database, names: list[str]) -> list[TenantRow]:
    return [TenantRow(*row) for row in await database.bulk(_READ_TENANTS, [(name,) for name in names])]


async def is_paused(database: Database, tenant: str, job: str) -> bool:
    own = definitions.c.kind == JOB.name, definitions.c.name == job, definitions.c.body.is_not(None)
    return any(at is not None for (at,) in await database.run(select(definitions.c.paused_at).where(*own), tenant))


async def put(database: Database, row: DefinitionRow) -> bool:
    """Write the row as the tenant's next revision. False if another change took that revision first."""
    async with database.transaction() as connection:
        return bool(await _put(connection, [row]))


@dataclass(slots=True)
class PutDefinition(Write):
    """Does what `put` does, as part of a transition."""

    turn = Turn.DEFINITION

    row: DefinitionRow

    def guard(self) -> Hashable:
        return "revision", self.row.tenant, self.row.revision

    def size(self) -> int:
        return 200 + len(self.row.body or "")

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        written = await _put(group.connection, [write.row for write in writes])
        return [write for write in writes if (write.row.tenant, write.row.revision) not in written]


async def _put(connection: Connection, rows: Sequence[DefinitionRow]) -> set[tuple[str, int]]:
    """Writes each row that is its tenant's next revision, and returns their tenants and revisions."""
    advanced = await connection.bulk(_ADVANCE, sorted((row.tenant, row.revision) for row in rows))
    written = {(tenant, revision) for tenant, revision in advanced}
    rows = [row for row in rows if (row.tenant, row.revision) in written]
    await connection.bulk(_PUT, rows)
    jobs = [row for row in rows if row.kind == JOB.name and row.body is not None]
    await connection.bulk(_KEEP_VERSION, [tuple(getattr(row, c.name) for c in job_versions.c) for row in jobs])
    return written


async def versions(database: Database, tenant: str, job: str, newest: int, limit: int) -> list[VersionRow]:
    """A job's versions, newest first. They are kept when the job is deleted, so that its batches can finish."""
    version = job_versions.c.version
    rows = await database.run(
        select(version, job_versions.c.saved_at, job_versions.c.body)
        .where(job_versions.c.name == job, version <= newest)
        .order_by(version.desc())
        .limit(limit),
        tenant,
    )
    return [VersionRow(*row) for row in rows]
