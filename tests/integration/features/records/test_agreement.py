"""A query gives the answer of a condition, and the documented order, for any data."""

import random
from functools import cmp_to_key

import pytest

from hookline.features.records.store import Query
from hookline.language.criteria import CriteriaError, Operator, as_instant, as_number, mismatch, parse_criteria
from hookline.model.records import Entity
from hookline.model.values import dump_json
from tests.integration.features.records.shelf import record

NUMBERS = [0, -0.0, 1, -1, 7, 30, 30.0, 123, 0.1, -1.5, -1.55, 1e22, 1e-7, 1e308, 10**22, 10**40, 10**40 + 1, 20240131]
NUMERIC = ["0", "-0", "7", "007", "+7", "30", "30.0", "3e1", "1.23e2", "0.10", "1e999", "-1e-999", "1e-07", str(10**40)]
TEXTS = [
    "",
    " ",
    "a",
    "A",
    "ab",
    "a\0",
    "a\0b",
    "a\1",
    "\0",
    "%",
    "_",
    "\\",
    '"',
    "'; --",
    "é",
    "\ud800",
    "\uffff",
    "😀",
]
WORDS = ["true", "false", "null", "a.b", "u0000", "30 ", "x" * 250, True, False, None]
DATES = [
    *("2024-01-31", "20240131", "2024-01-31T00:00:00Z", "2024-01-31t01:00+01:00", "2024-01-30T23:00:00-01:00"),
    *("2024-01-31 00:00:00.000001", "0001-01-01T00:00+14:00", "9999-12-31T23:59-14:00", "2024-02-30"),
    *("2023-11-14T22:13:20.001Z", "2023-11-14T22:13:20.0015Z", "2023-11-14T22:13:20.002Z"),
]
NESTED = [[], {}, [30], [30.0], ["30"], [True], [1], [None], {"a": 1, "b": "\0"}, {"b": "\0", "a": 1.0}, ["a", "3e1"]]
VALUES = [*NUMBERS, *NUMERIC, *TEXTS, *WORDS, *DATES, *NESTED]
IDS = [*NUMERIC, "true", "a", "A", "é", "😀", "%", "[]", "0.0000001", "20240131"]
DATA_FIELDS = ["a", "key", "day", "stamp", "\0'"]
FIELDS = [*DATA_FIELDS, "key", "stamp", "a.0", "a.a", "data.key", "id", "published", "created_at", "updated_at"]
ENTITY = Entity.model_validate(
    {
        "name": "person",
        "unique": ["key", "stamp"],
        "schema": {"properties": {"day": {"format": "date"}, "stamp": {"format": "date-time"}}},
    }
)
DATE_FIELDS = {"day", "stamp", "created_at", "updated_at"}


def value_for(field, rng):
    return rng.choice(DATES if field in DATE_FIELDS and rng.random() < 0.8 else VALUES)


def any_criteria(rng, depth=0):
    shape = rng.random() if depth < 3 else 1
    if shape < 0.1:
        return {"$not": any_criteria(rng, depth + 1)}
    if shape < 0.25:
        return {"$any": [any_criteria(rng, depth + 1) for _ in range(rng.randrange(4))]}
    if shape < 0.35:
        return any_criteria(rng, depth + 1) | any_criteria(rng, depth + 1)
    field, operator = rng.choice(FIELDS), rng.choice([*Operator, "eq", "eq", "in"])
    if operator in ("in", "not_in"):
        return {field: {operator: [value_for(field, rng) for _ in range(rng.randrange(8))]}}
    return {field: {operator: rng.random() < 0.5 if operator == "exists" else value_for(field, rng)}}


async def fill(shelf, rng):
    made = [
        record(
            record_id,
            {
                field: value_for(field, rng)
                for field in DATA_FIELDS
                if rng.random() < (0.3 if field == "stamp" else 0.9)
            },
            published=rng.random() < 0.8,
            at=1_700_000_000_000 + age // 40,
        )
        for age, record_id in enumerate(rng.sample([*IDS, *(f"r{n}" for n in range(130))], 130 + len(IDS)))
    ]
    return [each for each, won in zip(made, await shelf.create(ENTITY, *made), strict=True) if won]


def matching(stored, criteria):
    return [r for r in stored if not mismatch(criteria, r.as_json(), is_record=True, date_fields=ENTITY.date_fields)]


@pytest.mark.parametrize("seed", range(3))
async def test_a_query_finds_what_a_condition_matches(shelf, seed):
    rng = random.Random(seed)
    stored = await fill(shelf, rng)
    every_equality = [{field: {"eq": value}} for field in ("a", "key", "id", "stamp") for value in VALUES]
    partial_answers = 0
    for written in [*every_equality, *(any_criteria(rng) for _ in range(300))]:
        try:
            criteria = parse_criteria(written)
        except CriteriaError:
            continue
        query = Query(criteria, limit=None, published_only=rng.random() < 0.2)
        try:
            expected = [each for each in matching(stored, criteria) if each.published or not query.published_only]
        except CriteriaError:
            with pytest.raises(CriteriaError, match="is a date"):
                await shelf.records.find(shelf.tenant, ENTITY, query)
            continue
        found = (await shelf.records.find(shelf.tenant, ENTITY, query)).records
        assert dump_json([r.as_json() for r in found]) == dump_json([r.as_json() for r in expected]), written
        partial_answers += 0 < len(found) < len(stored)
    assert partial_answers > 200


def rank(each, field):
    value = each.as_json()[field] if field in ("id", "published", "created_at") else each.data.get(field)
    if field in DATE_FIELDS:
        return as_instant(value) and (as_instant(value), each.serial if field == "created_at" else "")
    if value is None:
        return None
    if as_number(value) is not None:
        return 0, as_number(value)
    return (1, value) if isinstance(value, str) else (2, value) if isinstance(value, bool) else (3, 0)


def in_order(stored, order):
    def compare(one, other):
        for entry in order:
            left, right = rank(one, entry.lstrip("-")), rank(other, entry.lstrip("-"))
            if left != right:
                if left is None or right is None:
                    return 1 if left is None else -1
                return 1 if (left > right) != entry.startswith("-") else -1
        return 0

    return sorted(stored, key=cmp_to_key(compare))


async def test_pages_and_scans_follow_the_order(shelf, small_pieces):
    rng = random.Random(7)
    stored = await fill(shelf, rng)
    choices = [{}, {"a": {"ne": 7}}, {"key": {"in": VALUES[:50]}}, {"a": {"in": ["a", 30, 7, True]}}]
    for _ in range(60):
        fields = rng.sample([*DATA_FIELDS, "id", "published", "created_at"], rng.randrange(3))
        order = [rng.choice(["", "-"]) + field for field in fields]
        query = Query(parse_criteria(rng.choice(choices)), order, rng.randrange(10, 40), rng.choice([0, 0, 3, 30]))
        expected = [each.id for each in in_order(matching(stored, query.criteria), order)][query.offset :]
        pages = [await shelf.records.find(shelf.tenant, ENTITY, query)]
        while pages[-1].next:
            pages.append(await shelf.records.find(shelf.tenant, ENTITY, query._replace(cursor=pages[-1].next)))
        assert [each.id for page in pages for each in page.records] == expected, query
        assert all(len(page.records) == query.limit for page in pages[:-1])
        for limit in (None, query.limit):
            scan = shelf.records.scan(shelf.tenant, ENTITY, query._replace(limit=limit))
            assert [each.id async for page in scan for each in page] == expected[:limit], query
