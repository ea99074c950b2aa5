import pytest

from hookline.features.records.store import Query, Records
from hookline.features.records.store.reading import MOST_PIECE_BYTES, Reader
from hookline.language.criteria import parse_criteria
from hookline.model.errors import LimitError, MalformedError
from hookline.model.records import Entity
from hookline.sharing.scans import Scans
from tests.integration.features.records.shelf import changed, record

PERSON = Entity(name="person", unique=["email"])


@pytest.fixture
async def people(shelf):
    made = [record(f"r{n}", {"email": f"e{n}", "n": n}) for n in range(60)]
    await shelf.create(PERSON, *made)
    return made


@pytest.mark.parametrize(
    "query",
    [
        *({"cursor": cursor} for cursor in ("x", "é", "\0", "AAAAAAAA")),
        *({"order": [entry]} for entry in ("", "-", "--n", "a..b", 5)),
        {"order": ["n"] * 9},
        {"limit": -1},
        {"offset": -1},
    ],
)
async def test_a_bad_query_is_refused(shelf, query):
    with pytest.raises(MalformedError, match=next(iter(query))):
        await shelf.find(PERSON, **query)


async def test_a_cursor_belongs_to_its_order_and_outlives_its_record(shelf, people):
    cursor = (await shelf.find(PERSON, order=["-n"], limit=1)).next
    with pytest.raises(MalformedError, match="this order"):
        await shelf.find(PERSON, order=["n"], cursor=cursor)
    await shelf.write(PERSON, (people[-1], None))
    assert await shelf.ids(PERSON, order=["-n"], limit=2, cursor=cursor) == ["r58", "r57"]


@pytest.mark.parametrize("order", [(), ("n",)])
async def test_limits_and_offsets_of_any_size(shelf, people, order):
    assert await shelf.find(PERSON, order=order, limit=0) == ([], None)
    assert await shelf.find(PERSON, order=order, limit=60) == (people, None)
    assert await shelf.find(PERSON, order=order, limit=10**30) == (people, None)
    assert await shelf.find(PERSON, order=order, offset=10**30) == ([], None)


async def test_wide_and_deep_criteria_reach_no_limit_of_sql(shelf, people):
    deep = {"n": 5}
    for level in range(95):
        deep = {"$any": [deep, {"n": -1 - level}], "email": {"starts_with": "e"}}
    wide = {"$any": [{"n": 5 + 100 * n} for n in range(2_000)]}
    many = {"email": {"in": [f"e{5 + 100 * n}" for n in range(40_000)]}}
    for criteria in (deep, wide, many):
        assert await shelf.ids(PERSON, criteria) == ["r5"]


async def test_ids_and_unique_values_are_found_without_a_walk(shelf, people, monkeypatch):
    monkeypatch.delattr(Reader, "piece")
    assert await shelf.ids(PERSON, {"email": "e7", "n": {"gt": 1}}) == ["r7"]
    assert await shelf.ids(PERSON, {"$any": [{"id": "r9"}, {"email": {"in": ["e3", "e9"]}}]}) == ["r3", "r9"]


@pytest.mark.parametrize("order", [(), ("n",)])
async def test_a_scan_gives_each_record_once_while_they_are_written(shelf, people, small_pieces, order):
    seen = []
    async for page in shelf.records.scan(shelf.tenant, PERSON, Query(parse_criteria({"n": {"gte": 0}}), order, None)):
        if not seen:
            assert await shelf.write(PERSON, (people[-1], None), (people[-2], changed(people[-2], n=-1)))
        seen += page
        assert await shelf.write(PERSON, *((each, changed(each, n=1_000)) for each in page))
    assert seen == people[:-2]


@pytest.mark.parametrize("order", [(), ("n",)])
async def test_large_records_make_short_pages(shelf, order):
    await shelf.create(PERSON, *(record(f"r{n}", {"text": "x" * (MOST_PIECE_BYTES // 2)}) for n in range(5)))
    assert [len(page) async for page in shelf.records.scan(shelf.tenant, PERSON, Query(order=order))] == [2, 2, 1]


async def test_only_a_find_has_a_time_limit(shelf, people):
    hasty = Records(shelf.database, most_find_s=0)
    with pytest.raises(LimitError, match="the query on person is too slow"):
        await hasty.find(shelf.tenant, PERSON, Query(order=["n"]))
    assert [page async for page in hasty.scan(shelf.tenant, PERSON, Query(limit=None))] == [people]


@pytest.mark.parametrize("records_url", ["postgres"], indirect=True)
@pytest.mark.parametrize("newest_first", [False, True])
async def test_the_first_piece_reads_only_its_own_rows(shelf, people, newest_first):
    reader = Reader(shelf.database, Scans().effort(shelf.tenant), shelf.tenant, "person", newest_first)
    fetched = "SELECT idx_tup_fetch + seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 'records'"
    async with shelf.database.transaction() as connection:
        [(before,)] = await connection.sql(fetched)
        await connection.run(reader._measure("", 5), shelf.tenant)
        [(after,)] = await connection.sql(fetched)
    assert after - before < len(people) / 2
