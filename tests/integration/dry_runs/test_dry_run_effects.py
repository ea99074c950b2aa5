"""Dry runs of the examples, on a Hookline that has really run them: no difference, and no effect."""

import asyncio
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from hookline_cli.backtesting import run_backtest
from hookline_cli.client import Client
from hookline_cli.demo.driver import Driver
from hookline_cli.demo.mailbox import Mailbox
from hookline_cli.demo.narrator import Narrator
from hookline_cli.demo.script import find_examples
from hookline_cli.demo.stand_in import standing_in
from hookline_cli.embedded import embedded
from local_cluster import programs
from tests.support.actions import call, loop, on_event, on_web, respond, trigger
from tests.support.client import Tenant, expect
from tests.support.dev_server import DevServer
from tests.support.recorder import Answer
from tests.support.smtp import MailServer
from tests.support.waiting import eventually


async def test_no_example_differs_from_itself(tmp_path, monkeypatch):
    programs.pdf_libraries()
    for name in [name for name in os.environ if name.startswith("HOOKLINE_")]:
        monkeypatch.delenv(name)

    def play_and_backtest():
        for example in find_examples(()):
            assert driver.faults_of(example, Narrator(client, is_quiet=True)) == []
        return {job["name"]: run_backtest(client, {"job": job}, None) for job in client.items("/hooks")}

    async with standing_in() as stand_in, embedded(tmp_path, port=0) as hookline:
        with Client(hookline.url, hookline.api_key, use_proxies=False) as client:
            driver = Driver(client, hookline.tenant, stand_in, Mailbox(tmp_path / "mail"))
            reports = await asyncio.to_thread(play_and_backtest)

    assert {job: found for job, each in reports.items() if (found := each["differences"] + each["unknown"])} == {}
    assert [job for job, each in reports.items() if not each["counts"]["same"]] == []


def everything_in(folder: Path):
    """Every row but the process's heartbeat, and every file but the bus's, whose messages all come from rows."""
    found = {}
    for path in folder.rglob("*"):
        if path.name == "hookline.db":
            with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
                tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
                found |= {name: database.execute(f'SELECT * FROM "{name}"').fetchall() for (name,) in tables}
        elif path.is_file() and not path.suffix.startswith(".db"):
            found[path] = path.read_bytes()
    del found["heartbeats"]
    return found


def test_nothing_leaves_and_nothing_is_written(tmp_path, remote):
    remote.on("/token", Answer(body={"access_token": "the-real-token"}))
    remote.on("/pages", Answer(body=[1, 2]))
    remote.on("/v1/chat/completions", Answer(body={"choices": [{"message": {"content": "Fine"}}]}))
    auth = {"type": "oauth2", "token_url": remote.url("/token"), "client_id": "a", "client_secret": "a-secret"}

    def actions(text):
        return [
            call("send", remote.url("/send"), method="POST", body=text, auth=auth),
            loop(
                "pages", call("each", remote.url("/each"), body=text), source={"request": {"url": remote.url("/pages")}}
            ),
            {"name": "think", "type": "ai_agent", "agent": "judge", "data": {"about": "it"}},
            {"name": "create", "type": "create_record", "entity": "note", "data": {"text": text}, "fire_events": True},
            {
                "name": "update",
                "type": "update_record",
                "source": {"entity": "note", "id": "old"},
                "data": {"at": "{{ now() }}"},
            },
            {
                "name": "file",
                "type": "create_file",
                "filename": "/notes/a.txt",
                "content": f"{{{{ '{text}' * 100000 }}}}",
            },
            {"name": "large", "type": "render_template", "template": "{{ 'x' * 300000 }}"},  # it is kept as a blob
            {
                "name": "mail",
                "type": "send_email",
                "to": "ann@example.com",
                "subject": text,
                "attachments": "/notes/a.txt",
            },
            trigger("start", "other", data={"text": text}),
        ]

    with MailServer() as smtp, DevServer(tmp_path, {"HOOKLINE_SMTP_URL": smtp.url}) as server:
        state = server.data_dir / "state"
        with Tenant(server.url, (state / "tenant.key").read_text().strip(), "dev") as tenant:
            expect(tenant.put("/entities/note", json={}), 201)
            expect(tenant.post("/records/note", json={"id": "old", "data": {}}), 201)
            expect(
                tenant.put("/agents/judge", json={"provider": "openai", "model": "m", "base_url": remote.url("/v1")}),
                201,
            )
            tenant.save("other", call("tell", remote.url("/other")))
            tenant.save(
                "web",
                call("as-before", remote.url("/web"), auth=auth | {"scope": "web"}),
                respond(),
                trigger=on_web("web"),
                synchronous=True,
            )
            job = tenant.save("main", *actions("real"), trigger=on_event("order"))
            assert [batch["status"] for batch in tenant.batches_of(tenant.publish("order"))] == ["success"]
            eventually(lambda: tenant.items("/messages", status="sent") and remote.received("/other"))
            before = at_rest(state)
            requests, mails = len(remote.requests), len(smtp.received)

            draft = job | {"actions": [*actions("draft"), call("new", remote.url("/new"))]}
            report = expect(tenant.post("/dry-runs/backtests", json={"job": draft}), 200)
            answers = [{"action": "think", "result": "Fine"}, {"action": "pages", "json": [1]}, {"url": "*"}]
            tests = [
                {
                    "name": "all",
                    "event": {},
                    "records": {"note": [{"id": "old", "data": {}}]},
                    "responses": answers,
                    "expect": {"status": "success"},
                },
                {"name": "token", "job": "web", "request": {}, "responses": answers, "expect": {"status": "success"}},
            ]
            results = expect(tenant.post("/dry-runs/tests", json={"job": draft, "tests": tests}), 200)

            assert {each["action"] for each in report["differences"]} == {
                "send",
                "each",
                "create",
                "file",
                "mail",
                "new",
            }
            assert [each["action"] for each in report["unknown"]] == ["new"]
            assert results["passed"] == 2, json.dumps([each["failures"] for each in results["tests"]])
            assert at_rest(state) == before
            assert (len(remote.requests), len(smtp.received)) == (requests, mails)
            expect(tenant.web("web"), 200)
            assert remote.received("/web")[0].headers["Authorization"] == "Bearer the-real-token"


def at_rest(state):
    """Once the outbox has nothing left to carry, and the counts have been folded."""

    def settled():
        found = everything_in(state)
        return not (found["outbox"] or found["tallies"]) and found

    return eventually(settled)
