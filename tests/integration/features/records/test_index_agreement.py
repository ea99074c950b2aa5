"""An index changes no answer: each query is asked of the entity with its indexes, and without."""

import random

import pytest
from msgspec.structs import replace

from hookline.features.records.store import Query
from hookline.features.records.store.indexes.reading import IndexReader
from hookline.language.criteria import CriteriaError, check_dates, parse_criteria
from tests.integration.features.records.awkward import DATES, ENTITY, IDS, VALUES, any_criteria
from tests.integration.features.records.shelf import changed, record

LONG = ["y" * 126, "y" * 127, "y" * 127 + "b", "y" * 127 + "a", "y" * 300 + "b", "y" * 300, "1" * 130, "1" * 130 + ".5"]
PLAIN = ENTITY.model_copy(update={"unique": []})
INDEXES = [
    *(["a"], ["few", "a"], ["few", "day", "a"], ["day"], ["few", "created_at"], ["updated_at"], ["id"]),
    ["published", "few"],
]
INDEXED = PLAIN.model_copy(update={"indexes": INDEXES})
CHOICES = {
    "a": [*VALUES, *LONG],
    "few": [30, "30", "30.0", True, "true", "x", None, LONG[2], LONG[3]],
    "day": [*DATES, "soon", 5, None],
    "id": IDS,
    "published": [True, False, "true"],
    **dict.fromkeys(("created_at", "updated_at"), DATES[-3:]),
}


def any_data(rng):
    return {field: rng.choice(CHOICES[field]) for field in ("a", "few", "day") if rng.random() < 0.9}


def any_test(rng, field, operators):
    operator, operand = rng.choice(operators), rng.choice(CHOICES[field])
    if operator == "in":
        return {"in": rng.choices(CHOICES[field], k=rng.randrange(7))}
    if operator == "starts_with":
        return {operator: str(operand)[: rng.choice([0, 1, 2, 7, 200])]}
    return {operator: rng.random() < 0.3 if operator == "exists" else operand}


def any_query(rng):
    """Mostly in the shape of an index: equal on its first fields, then a range and an order on the next."""
    fields = rng.choice(INDEXES)
    fixed = rng.randrange(len(fields) + 1)
    criteria = {field: any_test(rng, field, ["eq", "eq", "in", "exists"]) for field in fields[:fixed]}
    for field in fields[fixed : fixed + 1] * rng.randrange(3):
        criteria[field] = criteria.get(field, {}) | any_test(
            rng, field, ["gt", "gte", "lt", "lte", "starts_with", "eq"]
        )
    if rng.random() < 0.15:
        criteria = {"$any": [criteria, {"a": any_test(rng, "a", ["eq", "lt"])}]}
    if rng.random() < 0.15:
        criteria = any_criteria(rng) | criteria
    ordered = [*fields[max(fixed - rng.randrange(2), 0) :], rng.choice(list(CHOICES))][: rng.randrange(4)]
    order = [rng.choice(["", "-"]) + field for field in ordered] or rng.choice([[], ["-created_at"]])
    parsed = parse_criteria(criteria)
    check_dates(parsed, is_record=True, date_fields=ENTITY.date_fields)
    return Query(parsed, order, rng.choice([1, 3, 3, 10, 40, None]), rng.choice([0, 0, 2]), None, rng.random() < 0.2)


@pytest.fixture
def small_allowances(monkeypatch):
    """So that a few hundred records take every way that a million would."""
    monkeypatch.setattr("hookline.features.records.store.candidates.LEAST_ROWS", 2)
    monkeypatch.setattr("hookline.features.records.store.candidates.KEYS_FOR_A_ROW", 2)
    monkeypatch.setattr("hookline_dispatcher.index_builder.RECORDS_AT_ONCE", 50)
    for module in ("candidates", "indexes.leading", "indexes.reading"):
        monkeypatch.setattr(f"hookline.features.records.store.{module}.MOST_KEYS", 128)


async def fill_while_building(shelf, rng):
    """The writers know nothing of the indexes, like those whose catalog is old."""
    ids = rng.sample([*IDS, *(f"r{n}" for n in range(200))], 200 + len(IDS))
    made = [record(each, any_data(rng), rng.random() < 0.8, 1_700_000_000_000 + n // 60) for n, each in enumerate(ids)]
    await shelf.create(PLAIN, *made[:150])
    await shelf.declare(PLAIN, INDEXED)
    stored, later = dict(enumerate(made[:150])), list(enumerate(made))[150:]
    while await shelf.builder.build_indexes() or later:
        (one, before), (other, gone) = rng.sample(sorted(stored.items()), 2)
        stored[one] = replace(changed(before, **any_data(rng)), updated_at=1_700_000_000_000 + rng.randrange(4))
        del stored[other]
        new, later = later[:5], later[5:]
        stored.update(new)
        assert await shelf.write(PLAIN, (before, stored[one]), (gone, None), *((None, each) for _, each in new))


async def test_queries_and_their_pages_are_the_same(shelf, small_allowances, monkeypatch):
    rng = random.Random(int(shelf.database.is_postgres))
    await fill_while_building(shelf, rng)
    reads, read = [], IndexReader.refs
    monkeypatch.setattr(IndexReader, "refs", lambda self, ranges: reads.append(ranges) or read(self, ranges))
    answered_by_index = 0
    for _ in range(250):
        try:
            query = any_query(rng)
        except CriteriaError:
            continue
        for _page in range(3):
            reads.clear()
            expected = await shelf.records.find(shelf.tenant, PLAIN, query)
            assert await shelf.records.find(shelf.tenant, INDEXED, query) == expected, query
            answered_by_index += bool(reads and expected.records)
            if not expected.next:
                break
            query = query._replace(cursor=expected.next)
    assert answered_by_index > 150
