"""Queries that read many records take turns."""

import asyncio

import pytest

from hookline.features.records.store import Query, Records
from hookline.language.criteria import parse_criteria
from hookline.model.records import Entity
from hookline.sharing.scans import Scans
from tests.integration.features.records.shelf import Shelf, record

PERSON = Entity(name="person")
HIGHEST = Query(order=["-n"], limit=1)


@pytest.fixture
async def scans(shelf, small_pieces, monkeypatch):
    monkeypatch.setattr("hookline.sharing.scans.SHORT_ROWS", 10)
    await shelf.create(PERSON, *(record(f"r{n}", {"n": n}) for n in range(50)))
    return Scans()


async def test_a_neighbours_scan_does_not_wait_for_a_backlog(shelf, scans):
    other, records, ended = Shelf(shelf.database, f"{shelf.tenant}-b"), Records(shelf.database, scans), []
    await other.create(PERSON, *(record(f"r{n}", {"n": n}) for n in range(50)))

    async def find(tenant):
        assert (await records.find(tenant, PERSON, HIGHEST)).records[0].id == "r49"
        ended.append(tenant)

    await asyncio.gather(*(find(shelf.tenant) for _ in range(20)), find(other.tenant))
    assert ended.index(other.tenant) <= 2


async def test_waiting_for_a_turn_does_not_count(shelf, scans, monkeypatch):
    now_s = [0]
    monkeypatch.setattr("hookline.sharing.scans.monotonic", lambda: now_s[0])
    records = Records(shelf.database, scans)
    async with scans.long_steps.place(shelf.tenant):
        waiting = asyncio.create_task(records.find(shelf.tenant, PERSON, HIGHEST))
        while not scans.long_steps.waiting:
            await asyncio.sleep(0.005)
        assert (await records.find(shelf.tenant, PERSON, Query(parse_criteria({"id": "r7"})))).records[0].id == "r7"
        now_s[0] += 3_600
    assert (await waiting).records[0].id == "r49"


async def test_loops_that_stop_reading_hold_no_turn(shelf, scans):
    records = Records(shelf.database, scans)
    loops = [records.scan(shelf.tenant, PERSON, Query(limit=None)) for _ in range(5)]
    async with asyncio.timeout(20):
        assert [len(await anext(loop)) for loop in loops] == [23] * 5
    for loop in loops:
        await loop.aclose()
