"""Keeps each tenant's catalog current. Requests that arrive together share one query of the revisions."""

from cachetools import FIFOCache, LRUCache

from hookline.adapters.database.coalescer import Coalescer
from hookline.adapters.database.database import Database
from hookline.adapters.vault import Vault
from hookline.core.catalog import definitions
from hookline.core.catalog.catalog import Catalog
from hookline.model.action import ActionTypes
from hookline.model.errors import NotFoundError
from hookline.model.job import Job, parse_job
from hookline.model.values import load_json

MOST_CATALOGS = 10_000
MOST_OLD_VERSIONS = 1_000


class Catalogs:
    def __init__(self, database: Database, types: ActionTypes, vault: Vault) -> None:
        self.types = types
        self._database = database
        self._vault = vault
        self._catalogs = LRUCache[str, Catalog](MOST_CATALOGS)
        self._old_versions = FIFOCache[tuple[str, int, str, int], Job](MOST_OLD_VERSIONS)
        self._current = Coalescer(self._refresh)

    async def find(self, tenant: str) -> Catalog | None:
        """The tenant's catalog, with every save that finished before this call. None if there is no such tenant."""
        return await self._current.get(tenant)

    async def get(self, tenant: str) -> Catalog:
        if catalog := await self._current.get(tenant):
            return catalog
        raise NotFoundError(f"there is no tenant {tenant!r}")

    async def job(self, catalog: Catalog, name: str, version: int) -> Job:
        if (newest := catalog.jobs.get(name)) and newest.version == version:
            return newest.job
        key = catalog.name, catalog.created_at, name, version
        if key not in self._old_versions:
            rows = await definitions.versions(self._database, catalog.name, name, version, limit=1)
            if not rows:
                raise NotFoundError(f"there is no version {version} of job {name!r}")
            self._old_versions[key] = parse_job(load_json(rows[0].body), self.types)
        return self._old_versions[key]

    async def _refresh(self, tenants: list[str]) -> dict[str, Catalog]:
        current = {}
        for row in await definitions.read_tenants(self._database, tenants):
            catalog = self._catalogs.get(row.name)
            if catalog is None or catalog.created_at != row.created_at:  # a deleted tenant's name may be used again
                catalog = self._catalogs[row.name] = Catalog(row, self.types, self._vault)
            if catalog.revision != row.revision:
                del self._catalogs[row.name]  # so that a catalog whose update fails halfway is not kept
                catalog.catch_up(row, await definitions.changed_since(self._database, row.name, catalog.revision))
                self._catalogs[row.name] = catalog
            current[row.name] = catalog
        return current
