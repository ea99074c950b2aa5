"""Saves and deletes definitions of every kind. A change commits only on the catalog revision that it was checked on."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.adapters.vault import Vault
from hookline.core.catalog import definitions
from hookline.core.catalog.cache import Catalogs
from hookline.core.catalog.catalog import Catalog
from hookline.core.catalog.definitions import DefinitionRow, PutDefinition
from hookline.core.journal.journal import Journal
from hookline.core.journal.writes import Write
from hookline.core.streams.conflicts import LookAgainError
from hookline.core.streams.updating import retry_conflicts
from hookline.features.definitions.accepting import accept, rules_of
from hookline.features.definitions.rules import Draft
from hookline.features.records.store import Records
from hookline.language.templates import run_in_turn
from hookline.model.errors import StateError
from hookline.model.kinds import ENTITY, SITE_DATA, Kind
from hookline.model.limits import Limits
from hookline.model.records import Entity
from hookline.model.values import Json, dump_json, load_json
from hookline_gateway.api.protocol.preconditions import UNCONDITIONAL, Precondition, VersionError

# A lock for each tenant, so that the saves of one gateway do not race for a revision.
TenantLocks = WeakValueDictionary[str, asyncio.Lock]


class Saved(NamedTuple):
    draft: Draft[Any]
    catalog: Catalog
    row: DefinitionRow
    created: bool


class _Change(NamedTuple):
    row: DefinitionRow
    writes: Sequence[Write] = ()  # they commit with the row


class Editor:
    def __init__(
        self,
        database: Database,
        journal: Journal,
        catalogs: Catalogs,
        records: Records,
        vault: Vault,
        clock: Clock,
        limits: Limits,
        expects: Precondition = UNCONDITIONAL,
        locks: TenantLocks | None = None,
    ) -> None:
        self._database = database
        self._journal = journal
        self._catalogs = catalogs
        self._records = records
        self._vault = vault
        self._clock = clock
        self._limits = limits
        self._expects = expects
        self._locks = TenantLocks() if locks is None else locks

    async def accept(self, tenant: str, kind: Kind, name: str, written: Json) -> Draft[Any]:
        types, limits = self._catalogs.types, self._limits
        return await run_in_turn(tenant, partial(accept, kind, name, written, types, limits))

    async def save(self, tenant: str, kind: Kind, name: str, written: Json) -> Saved:
        """`written` is what a PUT takes. What is saved already gets no new version."""
        draft = await self.accept(tenant, kind, name, written)
        if kind is ENTITY:
            return await self._save_entity(tenant, draft)
        return await self._save(tenant, draft, self._expects)

    async def delete(self, tenant: str, kind: Kind, name: str) -> None:
        def decide(catalog: Catalog) -> _Change:
            catalog.row(kind, name)
            _check(self._expects, catalog, kind, name)
            row = catalog.next_row(kind, name, None, self._clock.now_ms())
            return _Change(row, rules_of(kind).writes(name, None, catalog, row.saved_at))

        if kind is ENTITY:
            await self._check_has_no_records(tenant, name)
        await self._change(tenant, decide)

    async def reseal(self, tenant: str, key: str) -> bool:
        """Encrypts secret site data with the current key, and keeps its version. False if there was nothing to do."""
        vault = self._vault

        def decide(catalog: Catalog) -> _Change | None:
            sealed = load_json(catalog.body(SITE_DATA, key) or "{}").get("sealed")
            if sealed is None or vault.is_current(sealed):
                return None
            body = dump_json({"sealed": vault.seal(tenant, vault.open(tenant, sealed))})
            return _Change(catalog.row(SITE_DATA, key)._replace(revision=catalog.revision + 1, body=body))

        return await self._change(tenant, decide)

    async def _save(self, tenant: str, draft: Draft[Any], expects: Precondition) -> Saved:
        kind, name, rules = draft.kind, draft.name, rules_of(draft.kind)
        saved: Saved

        def decide(catalog: Catalog) -> _Change | None:
            nonlocal saved
            _check(expects, catalog, kind, name)
            rules.check_among_others(draft, catalog)
            if rules.is_saved(draft, catalog):
                saved = Saved(draft, catalog, catalog.row(kind, name), created=False)
                return None
            row = catalog.next_row(kind, name, dump_json(rules.stored(draft, catalog)), self._clock.now_ms())
            saved = Saved(draft, catalog, row, created=catalog.body(kind, name) is None)
            return _Change(row, rules.writes(name, draft.parsed, catalog, row.saved_at))

        await self._change(tenant, decide)
        return saved

    async def _save_entity(self, tenant: str, draft: Draft[Entity]) -> Saved:
        """Its records are indexed for a changed `unique` before the save, and again for what was written meanwhile."""
        catalog, records = await self._catalogs.get(tenant), self._records
        if (old := catalog.entities.get(draft.name)) is None or old.unique == draft.parsed.unique:
            return await self._save(tenant, draft, self._expects)
        _check(self._expects, catalog, ENTITY, draft.name)
        await records.reindex(tenant, old, draft.parsed)
        saved = await self._save(tenant, draft, self._expects)
        try:
            await records.reindex(tenant, old, draft.parsed)
        except StateError:
            with contextlib.suppress(VersionError):  # someone else has saved since
                earlier = Draft(ENTITY, old.name, old.model_dump(), old)
                await self._save(tenant, earlier, Precondition(if_match=str(saved.row.version)))
            raise
        return saved

    async def _check_has_no_records(self, tenant: str, entity: str) -> None:
        (await self._catalogs.get(tenant)).entity(entity)
        if await self._records.any_of(tenant, entity):
            raise StateError(f"entity {entity!r} still has records; delete them first")

    async def _change(self, tenant: str, decide: Callable[[Catalog], _Change | None]) -> bool:
        """Decides again if another change takes the revision first. False if the decision is to change nothing."""

        async def attempt() -> bool:
            if not (change := decide(await self._catalogs.get(tenant))):
                return False
            if change.writes:
                await self._journal.commit([PutDefinition(change.row), *change.writes])
            elif not await definitions.put(self._database, change.row):
                raise LookAgainError
            return True

        async with self._locks.setdefault(tenant, asyncio.Lock()):
            return await retry_conflicts(attempt)


def _check(expects: Precondition, catalog: Catalog, kind: Kind, name: str) -> None:
    version = None if catalog.body(kind, name) is None else catalog.row(kind, name).version
    expects.check(f"{kind.noun} {name!r:.200}", version)
