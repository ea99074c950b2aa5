"""One tenant's records, with short ways to write and find them."""

import asyncio

from msgspec.structs import replace

from hookline.adapters.clock import Clock
from hookline.core.journal.journal import Journal
from hookline.core.journal.writes import ConflictError
from hookline.features.records.store import Query, Records, WriteRecord
from hookline.features.records.store.indexes.keys import layouts_of
from hookline.features.records.store.indexes.states import SetIndexes
from hookline.language.criteria import parse_criteria
from hookline.model.records import Record
from hookline.sharing.scans import Scans
from hookline_dispatcher.index_builder import IndexBuilder

CLOCK = Clock()


def record(record_id, data, published=True, at=1_700_000_000_000):
    return Record(record_id, "person", data, published, 1, at, at, CLOCK.new_id())


def changed(before, **data):
    return replace(before, data=before.data | data, version=before.version + 1)


class Shelf:
    def __init__(self, database, tenant):
        self.database = database
        self.tenant = tenant
        self.records = Records(database)
        self.journal = Journal(database, CLOCK, lambda rows: None)
        self.builder = IndexBuilder(database, Scans(), CLOCK)

    async def declare(self, before, after):
        """What a save of the entity commits for its indexes."""
        await self.journal.commit([SetIndexes(self.tenant, after.name, layouts_of(before), layouts_of(after))])

    async def build(self):
        while await self.builder.build_indexes():
            pass

    async def write(self, entity, *changes):
        """One transition of (before, after) pairs. Says whether it won."""
        try:
            await self.journal.commit([WriteRecord(self.tenant, entity, *change) for change in changes])
        except ConflictError:
            return False
        return True

    async def create(self, entity, *records):
        """A transition each, in one group."""
        return await asyncio.gather(*(self.write(entity, (None, each)) for each in records))

    async def get(self, record_id):
        return await self.records.get(self.tenant, "person", record_id)

    async def find(self, entity, criteria=None, **query):
        return await self.records.find(self.tenant, entity, Query(criteria and parse_criteria(criteria), **query))

    async def ids(self, entity, criteria=None, **query):
        return [each.id for each in (await self.find(entity, criteria, **query)).records]
