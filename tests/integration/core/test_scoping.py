"""No statement here has a tenant's filter of its own."""

import pytest
from sqlalchemy import delete, event, exists, func, select, text, tuple_, union_all, update
from sqlalchemy.dialects import sqlite
from sqlalchemy.dialects.postgresql import asyncpg
from sqlalchemy.engine.interfaces import CacheStats

from hookline.adapters.database.bulk import Bulk, insert_all
from hookline.adapters.database.scoping import ALL_TENANTS, UnscopedError
from hookline.core.journal.tables import events
from hookline.core.streams.tables import entries
from hookline.core.tenants.tables import tenants
from hookline.model.tenant import Tenant
from tests.integration.core.parts import TENANT, rows_of

# Only the other tenant has an entry for "b".
EVENTS = [
    (TENANT, "a", 1, "own", None),
    (TENANT, "b", 2, "own", None),
    ("other", "a", 3, "theirs", None),
    ("other", "b", 4, "theirs", None),
]
ENTRIES = [(TENANT, "a", 1, "own"), ("other", "a", 1, "theirs"), ("other", "b", 1, "theirs")]

at, twin = events.c.at, events.alias()
of_event = entries.c.stream == events.c.id
has_entry = exists().where(of_event)

READS = {
    "plain": (select(at), [1, 2]),
    "or": (select(at).where((at == 1) | (at == 3)), [1]),
    "count": (select(func.count()).select_from(events), [2]),
    "join": (select(at).join(entries, of_event), [1]),
    "join by where": (select(at).where(of_event), [1]),
    "outer join": (select(at).outerjoin(entries, of_event).where(entries.c.seq.is_(None)), [2]),
    "alias": (select(twin.c.at).join(events, twin.c.id == events.c.id), [1, 2]),
    "exists": (select(at).where(has_entry), [1]),
    "not exists": (select(at).where(~has_entry), [2]),
    "in": (select(at).where(events.c.id.in_(select(entries.c.stream))), [1]),
    "scalar subquery": (select(select(func.max(at)).scalar_subquery()), [2]),
    "subquery": (select(select(at).order_by(at.desc()).limit(1).subquery()), [2]),
    "cte": (select(select(at).cte()), [1, 2]),
    "union": (union_all(select(at), select(entries.c.seq)), [1, 1, 2]),
    "locking": (select(at).with_for_update(of=events), [1, 2]),
    "tenants": (select(tenants.c.name), [TENANT]),
}
CHANGES = {
    "update": (update(events).values(at=0), [0, 0]),
    "update with or": (update(events).where((at == 1) | (at == 3)).values(at=0), [0, 2]),
    "update from": (update(events).where(of_event).values(at=0), [0, 2]),
    "update to a subquery": (update(events).values(at=select(func.count(entries.c.seq)).scalar_subquery()), [1, 1]),
    "delete": (delete(events), []),
    "delete if exists": (delete(events).where(has_entry), [2]),
}
UNSCOPED = {
    "no match": lambda given: select(events).join(given.rows, given.matches(events, "id")),
    "or": lambda given: select(events).where(given.matches(events, "tenant") | given.matches(events, "id")),
    "not": lambda given: select(events).where(~given.matches(events, "tenant")),
    "outer join": lambda given: select(events).outerjoin(given.rows, given.matches(events, "tenant")),
    "second table": lambda given: select(events).join(entries, of_event).where(given.matches(events, "tenant")),
    "alias": lambda given: select(twin).where(given.matches(events, "tenant")),
    "exists": lambda given: select(events).where(given.matches(events, "tenant"), has_entry),
    "update": lambda given: update(events).where(given.matches(events, "id")).values(at=0),
    "update from": lambda given: update(events).where(given.matches(events, "tenant")).values(at=entries.c.seq),
    "delete": lambda given: delete(events).where(events.c.id.in_(select(given.c.id))),
    "swapped": lambda given: delete(events).where(tuple_(events.c.id, events.c.tenant).in_(select(given.rows))),
}


@pytest.fixture
async def database(runtime):
    await runtime.tenants.create(Tenant(name="other"), "other key")
    await runtime.database.bulk(insert_all(events), EVENTS)
    await runtime.database.bulk(insert_all(entries), ENTRIES)
    return runtime.database


async def test_a_tenant_reads_only_its_own_rows(database):
    for shape, (query, expected) in READS.items():
        assert sorted(value for (value,) in await database.run(query, TENANT)) == expected, shape


@pytest.mark.parametrize("shape", CHANGES)
async def test_a_tenant_changes_only_its_own_rows(runtime, database, shape):
    change, expected = CHANGES[shape]
    async with database.transaction() as connection:
        await connection.run(change, TENANT)
    rows = await rows_of(runtime, events)
    assert [row[2] for row in rows if row[0] == TENANT] == expected
    assert [row for row in rows if row[0] != TENANT] == EVENTS[2:]


async def test_a_statement_is_compiled_once_for_any_tenant_and_once_for_all(database):
    hits = []

    @event.listens_for(database._engine.sync_engine, "after_execute")
    def note(*arguments):
        hits.append(arguments[-1].context.cache_hit is CacheStats.CACHE_HIT)

    for scope, above, total in (ALL_TENANTS, 0, 10), (TENANT, 0, 3), ("other", 3, 4), (ALL_TENANTS, 1, 9):
        assert await database.run(select(func.sum(at)).where(at > above), scope) == [(total,)]
    assert hits == [False, False, True, True]


async def test_text_is_refused_for_a_tenant(database):
    with pytest.raises(UnscopedError, match="SQL text"):
        await database.run(text("SELECT * FROM events"), TENANT)


@pytest.mark.parametrize("dialect", [sqlite.dialect(), asyncpg.dialect()], ids=["sqlite", "postgres"])
@pytest.mark.parametrize("shape", UNSCOPED)
def test_a_bulk_that_does_not_match_the_given_tenant_is_refused_unless_marked(shape, dialect):
    key, rows = list(events.primary_key), [(TENANT, "a")]
    with pytest.raises(UnscopedError, match=r"must match .*\.tenant with the given tenant"):
        Bulk(key, UNSCOPED[shape]).bind(dialect, rows)
    assert "events" in Bulk(key, UNSCOPED[shape], across_tenants=True).bind(dialect, rows)[0]
