"""How an index is built, used and dropped while records are written."""

import asyncio

import pytest
from sqlalchemy import select

from hookline.core.journal.writes import Group
from hookline.features.records.store import Query, WriteRecord
from hookline.features.records.store.indexes.keys import layouts_of, tails_of
from hookline.features.records.store.indexes.reading import IndexReader
from hookline.features.records.store.reading import Reader
from hookline.features.records.store.search import Search
from hookline.features.records.tables import record_indexes, record_sort_keys
from hookline.language.criteria import parse_criteria
from hookline.model.errors import UnavailableError
from hookline.model.records import Entity, Record
from hookline.sharing.scans import Scans
from hookline_dispatcher import index_builder
from tests.integration.features.records.shelf import CLOCK, Shelf, changed, record

PLAIN = Entity(name="person")
BY_N = Entity(name="person", indexes=[["n"]])


@pytest.fixture(autouse=True)
async def short_steps(monkeypatch, shelf):
    await shelf.build()  # what earlier tests left
    monkeypatch.setattr(index_builder, "RECORDS_AT_ONCE", 10)
    monkeypatch.setattr(index_builder, "DELETED_AT_ONCE", 10)


async def numbered(shelf, count):
    made = [record(f"r{n}", {"n": n}) for n in range(count)]
    await shelf.create(PLAIN, *made)
    return made


async def progress(shelf):
    return [(state.status, state.indexed) for state in await shelf.records.indexes(shelf.tenant, "person")]


async def indexed_ids(shelf):
    query = select(record_sort_keys.c.id).order_by(record_sort_keys.c.key)
    return [row.id for row in await shelf.database.run(query, shelf.tenant)]


def before_first(monkeypatch, owner, name, happen):
    """Makes something happen just before the first call of a method."""
    method = getattr(owner, name)

    async def interrupted(*arguments):
        monkeypatch.setattr(owner, name, method)
        await happen()
        return await method(*arguments)

    monkeypatch.setattr(owner, name, interrupted)


def test_the_form_of_stored_keys_is_fixed():
    entity = Entity(name="person", indexes=[["zip", "name", "gone", "created_at"]])
    stored = Record("r", "person", {"zip": "070", "name": "é"}, True, 1, 2, 2, "5e")
    assert tails_of(layouts_of(entity)[0], stored) == [
        "v.0380000001370000.04c3a90000.ff.038000000032000035650000.5e.",
        "0.043037300000.5e.",
        "a.0380000001370000.04c3a90000.ff.5e.",
    ]


async def test_a_query_reads_few_records_of_many(shelf, monkeypatch):
    monkeypatch.setattr(index_builder, "RECORDS_AT_ONCE", 1_000)
    schema = {"properties": {"joined": {"format": "date"}}}
    indexes = [["status", "joined"], ["member"], ["zip"], ["status", "created_at"]]
    entity = Entity.model_validate({"name": "person", "schema": schema, "indexes": indexes})
    await shelf.declare(PLAIN, entity)
    data = (
        {"status": "new" if n < 1_500 else "old", "joined": f"2030-01-0{n % 3 + 1}", "member": n, "zip": f"{n:05}"}
        for n in range(3_000)
    )
    await shelf.write(entity, *((None, record(f"r{n}", each)) for n, each in enumerate(data)))
    await shelf.build()
    read, matching = [], Search._matching
    monkeypatch.setattr(Search, "_matching", lambda self, rows: read.extend(rows) or matching(self, rows))
    for criteria, order, first in [
        ({"member": "2999"}, [], "r2999"),
        ({"member": {"gt": 2_900, "lte": 2_950}}, [], "r2901"),
        ({"member": {"gt": 5}}, [], "r6"),
        ({"zip": {"starts_with": "029"}}, ["-zip"], "r2999"),
        ({"status": "old"}, [], "r1500"),
        ({"status": "new"}, ["-created_at"], "r1499"),
        ({"status": "old"}, ["-joined"], "r1502"),
        ({"status": {"in": ["old", "none"]}, "joined": {"gt": "2030-01-01"}}, ["joined"], "r1501"),
        ({"$any": [{"member": 2_000}, {"zip": "02500"}]}, [], "r2000"),
        ({}, ["-status", "joined"], "r1500"),
    ]:
        read.clear()
        page = await shelf.find(entity, criteria or None, order=order, limit=20)
        await shelf.find(entity, criteria or None, order=order, limit=20, cursor=page.next)
        assert (page.records[0].id, len(read) < 350) == (first, True), (criteria, order, len(read))


async def test_a_build_goes_on_after_a_failed_step_and_is_not_used_before_its_end(shelf, monkeypatch):
    await numbered(shelf, 25)
    await shelf.declare(PLAIN, BY_N)
    await shelf.builder.build_indexes()

    async def crash():
        raise UnavailableError("gone")

    before_first(monkeypatch, Reader, "piece", crash)
    assert not await shelf.builder.build_indexes()
    assert await progress(shelf) == [("building", 10)]
    assert await shelf.ids(BY_N, {"n": 24}) == ["r24"]
    others = [index_builder.IndexBuilder(shelf.database, Scans(), CLOCK) for _ in range(2)]
    while any(await asyncio.gather(*(each.build_indexes() for each in others))):
        pass
    assert await progress(shelf) == [("ready", 25)]
    assert await indexed_ids(shelf) == [f"r{n}" for n in range(25)]


async def test_tenants_build_in_turn(shelf):
    other = Shelf(shelf.database, f"{shelf.tenant}-other")
    await numbered(shelf, 35)
    await numbered(other, 5)
    await shelf.declare(PLAIN, Entity(name="person", indexes=[["n"], ["m"]]))
    await other.declare(PLAIN, BY_N)
    await shelf.builder.build_indexes()
    assert sorted(await progress(shelf)) == [("building", 0), ("building", 10)]
    assert await progress(other) == [("ready", 5)]


async def test_records_that_change_during_a_step_have_only_their_new_keys(shelf, monkeypatch):
    made = await numbered(shelf, 4)
    await shelf.declare(PLAIN, BY_N)
    changes = (made[0], changed(made[0], n=9)), (made[1], None), (made[2], changed(made[2], other=1))
    before_first(monkeypatch, index_builder, "run_in_turn", lambda: shelf.write(PLAIN, *changes))
    await shelf.build()
    assert await indexed_ids(shelf) == ["r2", "r3", "r0"]


@pytest.mark.parametrize("records_url", ["postgres"], indirect=True)
async def test_a_build_waits_for_a_write_that_began_before_the_index(shelf, monkeypatch):
    monkeypatch.setattr(index_builder, "WAIT_FOR_WRITERS_S", 0.05)
    async with shelf.database.transaction() as connection:
        late = WriteRecord(shelf.tenant, PLAIN, None, record("late", {"n": 1}))
        await WriteRecord.apply(Group(connection, CLOCK), [late])
        await shelf.declare(PLAIN, BY_N)
        await shelf.build()
        assert await progress(shelf) == [("building", 0)]
    await shelf.build()
    assert await indexed_ids(shelf) == ["late"]


async def test_a_dropped_index_leaves_nothing_and_misleads_no_query_under_way(shelf, monkeypatch):
    await numbered(shelf, 25)
    await shelf.declare(PLAIN, BY_N)
    await shelf.build()

    async def drop():
        await shelf.declare(BY_N, PLAIN)
        await shelf.build()

    before_first(monkeypatch, IndexReader, "refs", drop)
    assert await shelf.ids(BY_N, {"n": 7}) == ["r7"]
    assert not await indexed_ids(shelf)
    assert not await shelf.database.run(select(record_indexes), shelf.tenant)


async def test_a_field_that_becomes_a_date_is_indexed_anew(shelf):
    await shelf.create(PLAIN, record("a", {"n": "2030-01-01T01:00+01:00"}))
    await shelf.declare(PLAIN, BY_N)
    await shelf.build()
    dated = Entity.model_validate(BY_N.model_dump() | {"schema": {"properties": {"n": {"format": "date-time"}}}})
    await shelf.declare(BY_N, dated)
    for status in ("building", "ready"):
        assert [state for state, _ in await progress(shelf)] == [status]
        assert await shelf.ids(dated, {"n": "2030-01-01"}) == ["a"]
        assert await shelf.ids(BY_N, {"n": {"starts_with": "2030"}}) == ["a"]
        await shelf.build()


async def test_a_record_that_moves_back_during_a_query_makes_its_cursor_skip_none(shelf, monkeypatch):
    made = await numbered(shelf, 70)
    await shelf.declare(PLAIN, BY_N)
    await shelf.build()
    moves = [(each, changed(each, n=100)) for each in made[:64]]
    read = IndexReader.refs

    async def read_then_move(self, ranges):
        refs = await read(self, ranges)
        await shelf.write(BY_N, *moves)
        return refs

    monkeypatch.setattr(IndexReader, "refs", read_then_move)
    assert await shelf.ids(BY_N, order=["n"], limit=3) == ["r64", "r65", "r66"]


async def test_a_loop_meets_each_record_once_while_their_keys_change(shelf, small_pieces):
    made = await numbered(shelf, 60)
    await shelf.declare(PLAIN, BY_N)
    await shelf.build()
    seen = []
    async for page in shelf.records.scan(shelf.tenant, BY_N, Query(parse_criteria({"n": {"gte": 0}}), (), None)):
        if not seen:
            assert await shelf.write(BY_N, (made[-1], changed(made[-1], n=0)), (page[0], changed(page[0], n=99)))
        seen += [each.id for each in page]
    assert seen == [each.id for each in made]
