"""An import prepares a piece while it stores the one before. What happens in between still counts for that piece."""

import asyncio

import pytest

from hookline.adapters.clock import Clock
from hookline.features.rows import reading
from hookline.model.errors import UnavailableError
from hookline.model.tenant import Tenant
from hookline_cli.roles import Role
from hookline_gateway.imports import importing
from tests.integration.two_tenants import BUSY, serving
from tests.support.client import expect


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def client(runtime):
    await runtime.tenants.create(Tenant(name=BUSY), f"key-of-{BUSY}")
    async with serving(runtime, Role.GATEWAY, Role.DISPATCHER, Role.EXECUTOR) as clients:
        expect(await clients[BUSY].put("/api/v1/entities/person", json={}), 201)
        yield clients[BUSY]


@pytest.fixture
def import_six(client, monkeypatch):
    """In three pieces. `meanwhile` runs once the first is stored and the second prepared."""
    prepare_rows, store_rows = importing.prepare_rows, importing.store_rows
    monkeypatch.setattr(reading, "PIECE_ROWS", 2)

    async def import_six(meanwhile):
        prepared, left = asyncio.Queue(), [meanwhile]

        async def prepare(*given):
            prepared.put_nowait(rows := await prepare_rows(*given))
            return rows

        async def store(*given):
            outcomes = await store_rows(*given)
            if left:
                assert (await prepared.get()).as_dispatched and (await prepared.get()).as_dispatched
                await left.pop()()
            return outcomes

        monkeypatch.setattr(importing, "prepare_rows", prepare)
        monkeypatch.setattr(importing, "store_rows", store)
        rows = [{"n": number} for number in range(6)]
        reply = await client.post("/api/v1/records/person/import", json=rows, headers={"Idempotency-Key": "six"})
        return reply, [each["data"]["n"] for each in (await client.get("/api/v1/records/person")).json()["items"]]

    return import_six


async def test_a_job_that_is_saved_meanwhile_sees_the_prepared_rows(client, import_six):
    refuse = {"name": "no", "type": "verdict", "status": "rejected", "reason": "closed"}
    job = {"trigger": {"type": "record", "entity": "person", "when": "before"}, "actions": [refuse]}
    reply, stored = await import_six(lambda: client.put("/api/v1/hooks/check", json=job))
    assert ([each["row"] for each in expect(reply, 200)["failed"]], stored) == ([3, 4, 5, 6], [0, 1])


async def test_a_stop_stores_none_of_the_prepared_rows(client, import_six):
    reply, stored = await import_six(lambda: client.post("/api/v1/entities/person/imports/six/stop"))
    assert (expect(reply, 200), stored) == ({"created": 2, "deferred": 0, "failed": [], "stopped": True}, [0, 1])


async def test_an_outage_names_only_the_rows_that_were_being_stored(import_six):
    async def break_off():
        raise UnavailableError("the database is unavailable")

    reply, stored = await import_six(break_off)
    assert "after row 0" in (detail := expect(reply, 503)["detail"]) and "some of the next 2 rows" in detail
    assert stored == [0, 1]
