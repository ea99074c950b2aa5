"""A query gives the answer of a condition, and the documented order, for any data."""

import random
from functools import cmp_to_key

import pytest

from hookline.features.records.store import Query
from hookline.language.criteria import CriteriaError, as_instant, as_number, parse_criteria
from hookline.model.values import dump_json
from tests.integration.features.records.awkward import (
    DATA_FIELDS,
    DATE_FIELDS,
    ENTITY,
    VALUES,
    any_criteria,
    fill,
    matching,
)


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
