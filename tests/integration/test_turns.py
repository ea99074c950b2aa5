"""While one tenant holds all that it may of a shared thing, another still gets its turn."""

import asyncio
from collections import Counter

import pytest

from hookline.adapters.bus.interface import Delivery
from hookline.adapters.clock import Clock
from hookline.features.files import merge_pdfs, pdf_joiner
from hookline.features.senders.sources import Source
from hookline.model.codec import decode_message
from hookline.model.mail import Address
from hookline.model.tenant import Tenant
from hookline.model.values import dump_json
from hookline.sharing import children
from hookline.sharing.serving import served_tenant
from hookline_cli.roles import Role
from hookline_dispatcher import service as dispatcher_service
from hookline_dispatcher.dispatch import Dispatcher
from hookline_dispatcher.sources import read_sources
from hookline_gateway import gateway
from hookline_gateway.api.routes import dry_runs, web
from hookline_gateway.imports import storing
from hookline_mailer.service import delivery
from hookline_mailer.transport import SENT
from tests.integration.core.parts import for_tenant
from tests.integration.two_tenants import BUSY, QUIET, serving
from tests.support.buses import until
from tests.support.client import cloud_event, expect

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

RENDER = {"name": "say", "type": "render_template", "template": "hello"}


class Hold:
    """Makes the busy tenant's calls of a function wait, and counts those that have begun."""

    def __init__(self, monkeypatch, owner, name):
        self.begun, self.released = Counter(), asyncio.Event()
        work = getattr(owner, name)

        async def held(*arguments):
            self.begun[served_tenant.get()] += 1
            if served_tenant.get() == BUSY:
                await self.released.wait()
            return await work(*arguments)

        monkeypatch.setattr(owner, name, held)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def tenants(runtime):
    for name in (BUSY, QUIET):
        await runtime.tenants.create(Tenant(name=name), f"key-of-{name}")


async def check_turns(hold, do, most_each, places):
    """The busy tenant asks for more than there is in all."""
    backlog = [asyncio.create_task(do(BUSY)) for _ in range(places + 1)]
    try:
        await until(lambda: hold.begun[BUSY] >= most_each)
        await asyncio.wait_for(do(QUIET), 60)
        assert hold.begun == {BUSY: most_each, QUIET: 1}
    finally:
        hold.released.set()
        await asyncio.gather(*backlog)


async def save_for_all(clients, path, **body):
    for client in clients.values():
        expect(await client.put(f"/api/v1/{path}", **body), 201)


async def test_merges_of_pdfs(runtime, tenants, monkeypatch):
    async def join(folder, _):
        assert runtime.memory.held_by_tenant()[served_tenant.get()] >= len(part), "the child's pages are counted"
        pdf_joiner.part_path(folder, 0).rename(pdf_joiner.result_path(folder))

    async def merge(tenant):
        batch = expect(await clients[tenant].post("/api/v1/hooks/merge/run", json={}), 202)["batch"]
        assert expect(await clients[tenant].get(f"/api/v1/batches/{batch}?wait=50"), 200)["status"] == "success"

    part = b"%PDF-" + bytes(100_000)
    monkeypatch.setattr(merge_pdfs, "_join", join)
    hold = Hold(monkeypatch, merge_pdfs, "_join")
    action = {"name": "merge", "type": "merge_pdfs", "files": ["shared/a.pdf"], "filename": "all.pdf"}
    async with serving(runtime, Role.GATEWAY, Role.DISPATCHER, Role.EXECUTOR) as clients:
        await save_for_all(clients, "files/shared/a.pdf", content=part)
        await save_for_all(clients, "hooks/merge", json={"trigger": {"type": "job"}, "actions": [action]})
        await check_turns(hold, merge, children.OF_ONE_TENANT, children.AT_ONCE)


async def test_synchronous_jobs(runtime, tenants, monkeypatch):
    async def call(tenant):
        assert (await clients[tenant].post(f"/web/{tenant}/now")).status_code == 200

    monkeypatch.setattr(gateway, "SYNCHRONOUS_JOBS", (3, 2))
    hold = Hold(monkeypatch, web, "_run_now")
    job = {"trigger": {"type": "web", "path": "now"}, "synchronous": True, "actions": [RENDER]}
    async with serving(runtime, Role.GATEWAY) as clients:
        await save_for_all(clients, "hooks/now", json=job)
        await check_turns(hold, call, most_each=2, places=3)


async def test_the_before_jobs_of_imported_rows(runtime, tenants, monkeypatch):
    async def import_row(tenant):
        assert expect(await clients[tenant].post("/api/v1/records/person/import", json=[{"a": 1}]), 200)["created"] == 1

    monkeypatch.setattr(gateway, "IMPORT_DECISIONS", (3, 2))
    hold = Hold(monkeypatch, storing, "await_decision")
    job = {"trigger": {"type": "record", "entity": "person", "when": "before"}, "actions": [RENDER]}
    async with serving(runtime, Role.GATEWAY, Role.DISPATCHER, Role.EXECUTOR) as clients:
        await save_for_all(clients, "entities/person", json={})
        await save_for_all(clients, "hooks/check", json=job)
        await check_turns(hold, import_row, most_each=2, places=3)


async def test_dry_runs(runtime, tenants, monkeypatch):
    async def try_job(tenant):
        job = {"name": "main", "trigger": {"type": "job"}, "actions": [RENDER]}
        tests = [{"name": "it ends", "run": {}, "expect": {"status": "success"}}]
        reply = await clients[tenant].post("/api/v1/dry-runs/tests", json={"job": job, "tests": tests})
        assert expect(reply, 200)["passed"] == 1

    hold = Hold(monkeypatch, dry_runs, "run_draft_tests")
    places, most_each = gateway.DRY_RUNS
    async with serving(runtime, Role.GATEWAY) as clients:
        await check_turns(hold, try_job, most_each, places)


async def test_sources_of_which_a_tenant_has_many(runtime, tenants, monkeypatch):
    async def read_from_a_new_source(tenant):
        worker = worker_for(Source(tenant, "orders", "cloudevents", 0))
        worker._mark_done = lambda _: done.set()
        done = asyncio.Event()
        await for_tenant(tenant, worker._take(Delivery(0, 0, dump_json(cloud_event("order.paid")).encode())))
        await done.wait()

    monkeypatch.setattr(runtime, "settings", runtime.settings.model_copy(update={"max_in_hand": 8}))
    monkeypatch.setattr(runtime.bus, "reads_upstream", True)
    chores = [counted.args[-1] for counted in dispatcher_service.dispatcher(runtime).chores]
    [worker_for] = [chore.args[-1] for chore in chores if getattr(chore, "func", None) is read_sources]
    await check_turns(Hold(monkeypatch, Dispatcher, "dispatch"), read_from_a_new_source, most_each=2, places=8)


async def test_a_tenant_with_slow_mail_leaves_an_smtp_connection_to_the_others(runtime, tenants, sent):
    senders, may_answer, connections = [], asyncio.Semaphore(0), runtime.settings.smtp_connections

    class SlowServer:
        async def send(self, envelope):
            senders.append(served_tenant.get())
            await may_answer.acquire()
            return dict.fromkeys(envelope.recipients, SENT)

    async def post(tenant):
        await runtime.journal.commit(await runtime.mail_queue.queue_notice(tenant, [ann], "Hi", "Hello"))
        return for_tenant(tenant, mailer.deliver(decode_message(sent[-1].body)))

    mailer = delivery(runtime, SlowServer(), ann := Address("ann@example.com"))
    mails = [await post(BUSY) for _ in range(3 * connections)]
    await until(lambda: len(senders) == connections - 1 and mailer._connections.waiting)
    mails.append(await post(QUIET))
    await until(lambda: len(senders) == connections)
    assert senders == [BUSY] * (connections - 1) + [QUIET]
    for _ in mails:
        may_answer.release()
    await asyncio.gather(*mails)
