"""What one build stored, the other opens; and the work that one began, the other finishes."""

import asyncio
import re
import sqlite3
from contextlib import closing

import asyncpg
import pytest

from tests.integration.upgrade.reading import differences, fields_of, read_everything
from tests.integration.upgrade.releases import MAIN
from tests.integration.upgrade.settled import Settled
from tests.integration.upgrade.under_way import UnderWay
from tests.support.client import Operator, Tenant, expect
from tests.support.dev_server import DevServer
from tests.support.waiting import eventually

FLEETING = {"heartbeats", "loose_blobs"}  # rows of a process that runs, and of an upload in progress


def kafka_of(server):
    return None if isinstance(server, DevServer) else server.environment["HOOKLINE_KAFKA_SERVERS"]


def empty_tables(server):
    async def in_postgres():
        connection = await asyncpg.connect(server.environment["HOOKLINE_DATABASE_URL"])
        try:
            tables = await connection.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
            return {name for [name] in tables if not await connection.fetch(f"SELECT 1 FROM {name} LIMIT 1")}
        finally:
            await connection.close()

    if kafka_of(server):
        return asyncio.run(in_postgres())
    with closing(sqlite3.connect(server.data_dir / "state/hookline.db")) as connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        empty = {name for [name] in tables if not connection.execute(f"SELECT 1 FROM {name} LIMIT 1").fetchall()}
    return empty - {"dead_letters", "parked"}  # one needs an upstream topic, and the other a minute's wait


@pytest.mark.parametrize(
    ("installation", "direction"),
    [("embedded", "upgrade"), ("cluster", "upgrade"), ("cluster", "rollback")],
    indirect=["installation"],
)
def test_everything_opens_and_the_work_finishes(release, installation, direction, remote, smtp):
    """A rollback is the release on the newest schema, reading what main wrote, as in a rolling upgrade."""
    is_upgrade = direction == "upgrade"
    first, second = (release, MAIN) if is_upgrade else (MAIN, release)

    with installation(first) as server, Operator(server.url, server.operator_key) as operator:
        tenants = [operator.new_tenant(contact="ops@example.com"), operator.new_tenant()]
        tenants.append(operator.new_tenant(limits={"max_running": 4}))
        under_way = UnderWay(*tenants[1:], remote, smtp)
        settled = Settled(operator, tenants[0], remote, kafka_of(server))
        before = read_everything(operator, tenants[0])
        if is_upgrade:
            eventually(lambda: "parked" not in empty_tables(server), 120)
        under_way.begin_timed(tenants[1])
    if is_upgrade:
        assert empty_tables(server) - FLEETING == set()
    under_way.let_go()

    with installation(second) as server, Operator(server.url, server.operator_key) as operator:
        tenant, *others = (Tenant(server.url, each.key, each.name) for each in tenants)
        for _ in ("as stored", "rebuilt from the log"):
            after = read_everything(operator, tenant)
            assert list(differences(before, after) if is_upgrade else differences(after, before)) == []
            assert expect(tenant.post("/rebuild"), 200)["next"] is None
        under_way.finish(*others)
        settled.check_still_works(tenant)


@pytest.mark.parametrize("installation", ["embedded"], indirect=True)
def test_the_same_requests_are_answered_with_every_field_of_the_release(release, installation, remote):
    def answered_by(build):
        found = set()

        def note(reply):
            route = re.sub(r"/[^/]*[0-9][^/]*", "/*", reply.request.url.path.removeprefix("/api/v1"))
            found.add(answer := f"{reply.request.method} {route} {reply.status_code}")
            found.update(f"{answer} {header}" for header in reply.headers)
            if reply.read() and "json" in reply.headers["Content-Type"]:
                found.update(fields_of(reply.json(), answer))
                found.update([f"{answer} {reply.json()['type']}"] if reply.is_error else [])

        with installation(build) as server, Operator(server.url, server.operator_key) as operator:
            operator.event_hooks["response"].append(note)
            tenant = operator.new_tenant()
            tenant.event_hooks["response"].append(note)
            Settled(operator, tenant, remote, None)
            for method, path in ("GET", "/hooks/none"), ("PUT", "/hooks/empty"), ("GET", "/tenants"):
                assert tenant.request(method, path, json={}).is_client_error
            for path in ("/activity", "/approvals", "/bulk/retry", "/bulk/cancel"):
                tenant.read(path)
        polled = ("GET /events/* 404", "GET /batches/* ")  # what these show depends on the moment
        return {each for each in found if not each.startswith(polled)}

    released = answered_by(release)
    assert "POST /records/person/import 200.failed.row" in released
    assert sorted(released - answered_by(MAIN)) == []
