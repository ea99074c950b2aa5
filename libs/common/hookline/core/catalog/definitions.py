"""Reads and writes definitions. Every change raises the tenant's revision, so one cheap read shows a stale cache."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from sqlalchemy import select, update

from hookline.adapters.database.bulk import Bulk, Values, upsert_all
from hookline.adapters.database.database import Database
from hookline.core.catalog.tables import definitions, job_versions
from hookline.core.journal.writes import Group, Turn, Write
from hookline.core.tenants.tables import tenants
from hookline.model.actor import Actor
from hookline.model.entries import FromBundle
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
_LOCK_REVISIONS = Bulk(
    [definitions.c.tenant],
    lambda given: (
        select(tenants.c.name, tenants.c.revision)
        .where(tenants.c.name.in_(select(given.rows)))
        .order_by(tenants.c.name)
        .with_for_update(read=True)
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
    bundle: str | None = None
    bundle_version: int | None = None
    paused_by_fault: bool | None = None

    @property
    def from_bundle(self) -> FromBundle | None:
        return FromBundle(self.bundle, self.bundle_version or 0) if self.bundle else None

    @property
    def is_paused(self) -> bool:
        return self.paused_at is not None and self.body is not None  # the first release deletes and leaves it set


class VersionRow(NamedTuple):
    version: int
    saved_at: int
    body: str
    bundle: str | None
    bundle_version: int | None
    saved_by: str | None  # None for one of the first release


async def read_tenants(database: Database, names: list[str]) -> list[TenantRow]:
    return [TenantRow(*row) for row in await database.bulk(_READ_TENANTS, [(name,) for name in names])]


async def is_paused(database: Database, tenant: str, job: str) -> bool:
    own = definitions.c.kind == JOB.name, definitions.c.name == job, definitions.c.body.is_not(None)
    return any(at is not None for (at,) in await database.run(select(definitions.c.paused_at).where(*own), tenant))


@dataclass(slots=True)
class PutDefinitions(Write):
    """Writes rows of one tenant as its next revision. It conflicts if another change took that revision first."""

    turn = Turn.DEFINITION

    rows: Sequence[DefinitionRow]
    saved_by: Actor

    @property
    def _revision(self) -> tuple[str, int]:
        return self.rows[0].tenant, self.rows[0].revision

    def guard(self) -> Hashable:
        return "revision", *self._revision

    def size(self) -> int:
        return sum(200 + len(row.body or "") for row in self.rows)

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        advanced = set(map(tuple, await group.connection.bulk(_ADVANCE, sorted(write._revision for write in writes))))
        if lost := [write for write in writes if write._revision not in advanced]:
            return lost
        await group.connection.bulk(_PUT, [row for write in writes for row in write.rows])
        await group.connection.bulk(_KEEP_VERSION, [version for write in writes for version in write._job_versions()])
        return ()

    def _job_versions(self) -> Iterator[Values]:
        for row in self.rows:
            if row.kind == JOB.name and row.body is not None:
                yield *(getattr(row, column.name) for column in job_versions.c[:-1]), self.saved_by.id


async def versions(database: Database, tenant: str, job: str, newest: int, limit: int) -> list[VersionRow]:
    """A job's versions, newest first. They are kept when the job is deleted, so that its batches can finish."""
    version = job_versions.c.version
    rows = await database.run(
        select(*job_versions.c[VersionRow._fields])
        .where(job_versions.c.name == job, version <= newest)
        .order_by(version.desc())
        .limit(limit),
        tenant,
    )
    return [VersionRow(*row) for row in rows]


@dataclass(slots=True)
class AtRevision(Write):
    """Writes nothing. It conflicts if the tenant has saved anything since, and a save waits for its commit."""

    turn = Turn.DEFINITION

    tenant: str
    revision: int

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        found = set(map(tuple, await group.connection.bulk(_LOCK_REVISIONS, [(write.tenant,) for write in writes])))
        return [write for write in writes if (write.tenant, write.revision) not in found]
