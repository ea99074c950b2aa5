"""A connection to PostgreSQL that breaks during COMMIT: the journal finds out what happened before it goes on."""

import asyncio
import contextlib
import math
import os
import re
import signal

import pytest
from sqlalchemy import make_url

from hookline.adapters.database import connections
from hookline.adapters.database.connections import Connection
from hookline.adapters.database.schema import migrate
from hookline.core.journal.receipts import Receipts
from hookline.core.journal.tables import outbox, receipts
from hookline.core.journal.writes import Group
from hookline.core.streams.log import Append
from hookline.core.streams.tables import batches
from hookline.model.errors import UnavailableError
from hookline.model.tenant import Tenant
from local_cluster.postgres import Postgres, temporary_data_dir
from tests.integration.core.parts import TENANT, new_batch, new_runtime, rows_of, saved_batch

pytestmark = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


class Proxy:
    """Passes everything on, but cuts the connection of the next commit "before" or "after" the server has it.

    A commit that is "late" reaches the server when `is_late_one_due` is set, though its sender has gone.
    """

    def __init__(self, host, port, commits_with):
        self._server = host, port
        self._commits_with = commits_with
        self.cut = None
        self.requests = 0
        self.is_late_one_due, self.has_late_one_ended = asyncio.Event(), asyncio.Event()

    async def serve(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection(*self._server)
        is_committing, names = False, []  # once prepared, a statement goes by its name

        async def pass_requests():
            nonlocal is_committing
            while data := await from_client.read(1 << 16):
                self.requests += 1
                names.extend(re.findall(rb"(__asyncpg_\w+\0)" + self._commits_with, data))
                if self.cut and data.startswith(b"B") and any(name in data for name in names):
                    cut, self.cut = self.cut, None
                    if cut == "before":
                        return
                    is_committing = True
                    if cut == "late":
                        to_client.close()
                        await self.is_late_one_due.wait()
                        to_server.write(data)
                        await self.has_late_one_ended.wait()
                to_server.write(data)

        async def pass_replies():
            while (data := await from_server.read(1 << 16)) and not is_committing:
                to_client.write(data)
            if is_committing:
                self.has_late_one_ended.set()

        passing = [asyncio.create_task(pass_requests()), asyncio.create_task(pass_replies())]
        try:
            await asyncio.wait(passing, return_when=asyncio.FIRST_COMPLETED)
        finally:
            to_client.close()
            to_server.close()
            for task in passing:
                task.cancel()
            await asyncio.gather(*passing, return_exceptions=True)


AT_ONCE = pytest.mark.parametrize("commits_with", [b"WITH"], ids=["at once"])


@pytest.fixture(params=[b"WITH", b"COMMIT"], ids=["at once", "in steps"])
def commits_with(request, monkeypatch):
    monkeypatch.setattr(Append, "needs_answers", request.param == b"COMMIT")
    return request.param


@pytest.fixture
async def proxied(runtime, database_url, tmp_path, bus, clock, commits_with):
    """The proxy, a process that connects through it, and what that process would send."""
    url = make_url(database_url)
    proxy, sent = Proxy(url.host, url.port or 5432, commits_with), []
    with contextlib.closing(await asyncio.start_server(proxy.serve, "127.0.0.1", 0)) as server:
        url = url.set(host="127.0.0.1", port=server.sockets[0].getsockname()[1], query={"sslmode": "disable"})
        process = new_runtime(url.render_as_string(hide_password=False), tmp_path, bus, clock)
        process.journal._send = sent.extend
        for _ in range(2):  # the second deletes a receipt too
            await saved_batch(process)
        yield proxy, process, sent  # never `running`, since a heartbeat could be the COMMIT that is cut
        await process.journal.close()
        await process.database.close()


async def test_a_commit_that_happened_succeeds_and_sends_its_messages(runtime, proxied):
    proxy, process, sent = proxied
    batch = new_batch(process)
    batch.enqueue()
    proxy.cut = "after"
    await batch.commit()
    assert proxy.cut is None
    assert len(await runtime.log.read(TENANT, batch.id)) == 1
    assert len(sent) == 1


async def test_a_commit_that_never_arrived_fails_sends_nothing_and_can_be_repeated(runtime, proxied):
    proxy, process, sent = proxied
    batch = new_batch(process)
    batch.enqueue()
    proxy.cut = "before"
    with pytest.raises(UnavailableError):
        await batch.commit()
    assert (await runtime.log.read(TENANT, batch.id), await rows_of(runtime, outbox), sent) == ([], [], [])
    await batch.commit()
    assert len(await runtime.log.read(TENANT, batch.id)) == len(sent) == 1


async def test_receipts_do_not_pile_up(runtime, proxied):
    proxy, process, _ = proxied
    proxy.cut = "before"
    with pytest.raises(UnavailableError):
        await saved_batch(process)
    for _ in range(3):
        await saved_batch(process)
    assert sorted(committed for _, committed in await rows_of(runtime, receipts)) == [False, True]


@AT_ONCE
async def test_a_commit_that_was_reported_as_failed_cannot_happen_later(runtime, proxied):
    proxy, process, _ = proxied
    late, proxy.cut = new_batch(process), "late"
    with pytest.raises(UnavailableError):
        await late.commit()
    await saved_batch(process)
    proxy.is_late_one_due.set()
    await proxy.has_late_one_ended.wait()
    assert await runtime.log.read(TENANT, late.id) == []


@AT_ONCE
async def test_a_plain_commit_takes_one_round_trip(proxied, monkeypatch):
    monkeypatch.setattr(connections, "KEEP_PLANS_S", math.inf)
    proxy, process, _ = proxied
    proxy.requests = 0
    await saved_batch(process)
    assert proxy.requests == 1


async def test_the_question_waits_for_a_commit_that_is_still_on_its_way(runtime, rival, clock):
    async with runtime.database.transaction() as connection:
        group = Group(connection, clock)
        Receipts(runtime.database).write(group, receipt := clock.new_id())
        await connection.write_together(group.closing)
        asking = asyncio.create_task(Receipts(rival.database).is_committed(receipt))
        while not (await connection.sql("SELECT count(*) FROM pg_locks WHERE NOT granted"))[0][0]:
            assert not asking.done()
    assert await asking


async def test_a_commit_lost_in_a_crash_is_not_taken_for_a_later_one(database_url, tmp_path, bus, clock, monkeypatch):
    """After the crash, PostgreSQL gives the lost transaction's id to the next."""

    async def crash_at_commit(connection, text, parameters=(), sql=Connection.sql):
        if text != "COMMIT":
            return await sql(connection, text, parameters)
        monkeypatch.undo()
        os.kill(connection._driver.get_server_pid(), signal.SIGKILL)
        while "reinitializing" not in postgres.log_file.read_text() or not await process.database.is_reachable():
            await asyncio.sleep(0.05)
        await process.tenants.create(Tenant(name="next"), "key")
        raise ConnectionResetError

    with temporary_data_dir() as folder, Postgres(folder) as postgres:
        await migrate(postgres.url)
        process = new_runtime(postgres.url, tmp_path, bus, clock)
        monkeypatch.setattr(Append, "needs_answers", True)
        monkeypatch.setattr(Connection, "sql", crash_at_commit)
        with pytest.raises(UnavailableError):
            await saved_batch(process)
        assert await rows_of(process, batches) == []
        await process.database.close()
