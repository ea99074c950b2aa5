"""Saves and deletes definitions. Each change is checked against the very revision that it follows."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakValueDictionary

from hookline.adapters.vault import SealError
from hookline.core.catalog import definitions
from hookline.core.catalog.catalog import Catalog
from hookline.core.catalog.definitions import DefinitionRow, Kind, PutDefinition
from hookline.core.catalog.triggers import web_addresses
from hookline.core.gates.lines import review_after_save
from hookline.core.journal.writes import ConflictError, Write
from hookline.core.runtime import Runtime
from hookline.features.schedules.saving import schedule_change, schedule_faults
from hookline.model.errors import InvalidError, StateError
from hookline.model.job import Job
from hookline.model.tenant import SiteData
from hookline.model.triggers import WebTrigger
from hookline.model.values import Json, dump_json
from hookline_gateway.api.protocol.preconditions import UNCONDITIONAL, Precondition

Turns = WeakValueDictionary[str, asyncio.Lock]  # by tenant, so that one process's saves do not race for a revision


class PathTakenError(StateError):
    pass


class Saved(NamedTuple):
    catalog: Catalog
    row: DefinitionRow
    created: bool


class Editor:
    def __init__(self, runtime: Runtime, expects: Precondition = UNCONDITIONAL, turns: Turns | None = None) -> None:
        self._runtime = runtime
        self._expects = expects
        self._turns = Turns() if turns is None else turns

    def expecting(self, row: DefinitionRow) -> "Editor":
        return Editor(self._runtime, Precondition(if_match=str(row.version)), self._turns)

    def check(self, catalog: Catalog, kind: Kind, name: str) -> None:
        """Each write does this itself. Call it first where other work comes before the write."""
        version = None if catalog.body(kind, name) is None else catalog.rows[kind][name].version
        self._expects.check(f"{kind.replace('_', ' ')} {name!r:.200}", version)

    async def save_job(self, tenant: str, job: Job, written: Json) -> Saved:
        def is_change(catalog: Catalog) -> bool:
            check_among_others(catalog, job)
            current = catalog.jobs.get(job.name)
            return current is None or dump_json(current.job.model_dump()) != dump_json(job.model_dump())

        return await self._put(tenant, Kind.JOB, job.name, dump_json(written), is_change, job)

    async def save_site_data(self, tenant: str, key: str, data: SiteData) -> Saved:
        def is_change(catalog: Catalog) -> bool:
            with contextlib.suppress(SealError):  # saving it anew is how one under a lost key is mended
                return dump_json(catalog.site_value(key)) != dump_json([data.value, data.secret])
            return True

        stored = {"sealed": self._runtime.vault.seal(tenant, data.value)} if data.secret else {"value": data.value}
        return await self._put(tenant, Kind.SITE_DATA, key, dump_json(stored), is_change)

    async def save(self, tenant: str, kind: Kind, name: str, stored: Json) -> Saved:
        body = dump_json(stored)
        return await self._put(tenant, kind, name, body, lambda catalog: catalog.body(kind, name) != body)

    async def delete(self, tenant: str, kind: Kind, name: str) -> None:
        await self._put(tenant, kind, name, None, lambda _: True)

    async def _put(
        self,
        tenant: str,
        kind: Kind,
        name: str,
        body: str | None,
        is_change: Callable[[Catalog], bool],
        job: Job | None = None,
    ) -> Saved:
        async with self._turns.setdefault(tenant, asyncio.Lock()):
            while True:
                catalog = await self._runtime.catalogs.get(tenant)
                last = catalog.row(kind, name) if body is None else catalog.rows[kind].get(name)
                self.check(catalog, kind, name)  # it holds at the commit too, which is lost if the revision has moved
                if not is_change(catalog) and last:
                    return Saved(catalog, last, created=False)
                version = (last.version if last else 0) + (body is not None)
                row = DefinitionRow(
                    tenant, kind.value, name, catalog.revision + 1, version, self._runtime.clock.now_ms(), body
                )
                if await self._commit(catalog, row, job):
                    return Saved(catalog, row, created=last is None or last.body is None)

    async def _commit(self, catalog: Catalog, row: DefinitionRow, job: Job | None) -> bool:
        """False if another change took the revision first."""
        with_it: list[Write | None] = [review_after_save(catalog, job)] if job else []
        if row.kind == Kind.JOB:
            with_it.append(schedule_change(catalog, row.name, job, row.saved_at))
        if not any(with_it):
            return await definitions.put(self._runtime.database, row)
        try:
            await self._runtime.journal.commit([PutDefinition(row), *filter(None, with_it)])
        except ConflictError:
            return False
        return True


def check_among_others(catalog: Catalog, job: Job) -> None:
    _check_path_is_free(catalog, job)
    if faults := list(schedule_faults(job, catalog.chained_to(job))):
        raise InvalidError(faults)


def _check_path_is_free(catalog: Catalog, job: Job) -> None:
    if not isinstance(trigger := job.trigger, WebTrigger):
        return
    wanted = web_addresses(trigger)
    for saved, other in catalog.triggers.web_routes(trigger.path.split("/")):
        if saved.job.name != job.name and (taken := [wanted[key] for key in web_addresses(other) if key in wanted]):
            raise PathTakenError(f"{taken[0]} already belongs to job {saved.job.name!r}")
