import asyncio
import random

import pytest
from msgspec.structs import replace

from hookline.adapters.database.database import Database
from hookline.core.tenants.tenants import Tenants
from hookline.features.installed.tables import metadata
from hookline.model.errors import StateError
from hookline.model.records import Entity
from hookline.model.values import dump_json
from tests.integration.features.records.shelf import CLOCK, Shelf, changed, record

PLAIN = Entity(name="person")
PERSON = Entity(name="person", unique=["email", "card.number"])


async def test_a_payload_comes_back_as_it_went_in(shelf):
    made = record("é 😀'\"\\", {"z": 10**50, "a\0": ["\ud800", "\0", 1.0, -0.0], "email": "\udfff\0" * 5_000})
    await shelf.create(PERSON, made)
    stored = await shelf.get(made.id)
    assert stored == made
    assert dump_json(stored.data) == dump_json(made.data)


async def test_any_text_may_be_asked_for_as_an_id(shelf):
    await shelf.create(PLAIN, made := record("a", {}))
    asked = ["a\0", "\ud800", "", "a" * 100_000, "a"]
    assert await asyncio.gather(*map(shelf.get, asked)) == [None, None, None, None, made]
    assert await shelf.ids(PLAIN, {"id": {"in": asked}}) == ["a"]


async def test_a_write_loses_unless_the_record_is_as_it_saw_it(shelf):
    first, again = record("a", {}), record("a", {})
    assert await shelf.create(PLAIN, first, again) == [True, False]
    assert await shelf.write(PLAIN, (first, second := changed(first, n=1)))
    assert not await shelf.write(PLAIN, (first, changed(first, n=2)))
    assert not await shelf.write(PLAIN, (first, None))
    assert await shelf.get("a") == second
    assert await shelf.write(PLAIN, (second, None))
    assert not await shelf.records.any_of(shelf.tenant, "person")
    assert not await shelf.write(PLAIN, (second, changed(second)))
    assert await shelf.create(PLAIN, again) == [True]
    assert not await shelf.write(PLAIN, (first, changed(first)))  # the same id and version, but another record
    assert await shelf.records.any_of(shelf.tenant, "person")


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("a", "a", True),
        ("a", "A", False),
        (30, 30.0, True),
        (30, "30", True),
        (-0.5, "-0.5", True),
        (10**40, 10**40 + 1, False),
        ("007", "007", True),
        ("007", "7", False),
        ("+49", 49, False),
        (True, "true", True),
        (True, 1, False),
        ("", "", True),
        (None, None, False),
        ("2024-01-31", "2024-01-31T00:00:00Z", False),
        ({"a": 1, "b": [2]}, {"b": [2.0], "a": 1}, True),
        ([1], ["1"], False),
    ],
)
async def test_which_values_clash(shelf, one, other, is_same):
    first, second = record("a", {"card": {"number": one}}), record("b", {"card": {"number": other}})
    assert await shelf.create(PERSON, first) == [True]
    assert await shelf.records.clash(shelf.tenant, PERSON, first) is None
    assert await shelf.records.clash(shelf.tenant, PERSON, second) == ("card.number" if is_same else None)
    assert await shelf.create(PERSON, second) == [not is_same]


async def test_in_one_group_the_later_loses_and_a_loser_takes_nothing(shelf):
    await shelf.create(PERSON, record("old", {"card": {"number": 1}}))
    doomed = record("z", {"email": "x", "card": {"number": 1}})
    rivals = [record(name, {"email": "x"}) for name in "mab"]
    assert await shelf.create(PERSON, doomed, *rivals) == [False, True, False, False]
    assert await shelf.ids(PERSON, {"email": "x"}) == ["m"]


async def test_a_value_is_free_once_its_record_lets_go(shelf):
    one, other = record("a", {"email": "x"}), record("b", {"email": "y"})
    await shelf.create(PERSON, one, other)
    assert not await shelf.write(PERSON, (other, changed(other, email="x")))
    same_email = changed(one, n=1)
    assert await shelf.write(PERSON, (one, same_email))
    assert await shelf.write(PERSON, (same_email, changed(same_email, email="z")), (other, None))
    made = [record(email, {"email": email}) for email in "xyz"]
    assert await shelf.create(PERSON, *made) == [True, True, False]


async def test_tenants_and_entities_are_apart(shelf):
    neighbour = Shelf(shelf.database, f"{shelf.tenant}-2")
    made = record("a", {"email": "x"})
    assert await shelf.create(PERSON, made) == await neighbour.create(PERSON, made) == [True]
    assert await shelf.create(Entity(name="firm", unique=["email"]), replace(made, entity="firm")) == [True]
    await Tenants(shelf.database, CLOCK).delete(neighbour.tenant, metadata)
    assert await shelf.ids(PERSON, {"email": "x"}) == ["a"]
    assert await neighbour.create(PERSON, made) == [True]


async def test_racing_processes_neither_deadlock_nor_share_a_value(shelf, records_url):
    async def churn(own, rng):
        async def one_write(record_id):
            before, email = await own.get(record_id), rng.randrange(30)
            if before is None:
                return await own.write(PERSON, (None, record(record_id, {"email": email})))
            return await own.write(PERSON, (before, rng.choice([None, changed(before, email=email)])))

        for _ in range(25):
            await asyncio.gather(*(one_write(f"r{n}") for n in rng.sample(range(30), 12)))

    databases = [Database(records_url) for _ in range(3)]
    await asyncio.gather(*(churn(Shelf(each, shelf.tenant), random.Random(n)) for n, each in enumerate(databases)))
    for each in databases:
        await each.close()
    stored = (await shelf.find(PERSON)).records
    assert len({each.data["email"] for each in stored}) == len(stored) > 0
    assert (await shelf.find(PERSON, {"email": {"in": list(range(30))}})).records == stored
    newcomers = [record(f"new{n}", {"email": n}) for n in range(30)]
    assert sum(await shelf.create(PERSON, *newcomers)) == 30 - len(stored)


async def test_reindexing_covers_the_records_that_are_there(shelf, small_pieces):
    await shelf.create(PLAIN, *(record(f"r{n}", {"email": f"e{n}"}) for n in range(60)))
    await shelf.records.reindex(shelf.tenant, PLAIN, PERSON)
    await shelf.create(PLAIN, record("late", {"email": "late"}))
    await shelf.records.reindex(shelf.tenant, PLAIN, PERSON)
    assert await shelf.ids(PERSON, {"email": {"in": ["late", "e59", "e0"]}}) == ["r0", "r59", "late"]
    assert await shelf.create(PERSON, record("twin", {"email": "e30"})) == [False]
    await shelf.records.reindex(shelf.tenant, PERSON, PLAIN)
    assert await shelf.create(PLAIN, record("twin", {"email": "e30"})) == [True]


@pytest.mark.parametrize("twin", [1, 59], ids=["in one piece", "pieces apart"])
async def test_reindexing_names_a_clash_and_binds_nobody(shelf, small_pieces, twin):
    made = [record(f"r{n}", {"email": "e0" if n == twin else f"e{n}"}) for n in range(60)]
    await shelf.create(PLAIN, *made)
    with pytest.raises(StateError, match=f"email cannot be unique: the records 'r0' and 'r{twin}' of person"):
        await shelf.records.reindex(shelf.tenant, PLAIN, PERSON)
    assert await shelf.write(PLAIN, (made[0], changed(made[0], email="e2")))
    assert await shelf.write(PLAIN, (made[2], None))
    await shelf.records.reindex(shelf.tenant, PLAIN, PERSON)
    assert await shelf.ids(PERSON, {"email": {"in": ["e0", "e2"]}}) == ["r0", f"r{twin}"]
