"""Jobs use a secret in every way. Then all that Hookline has written is searched for it."""

import asyncio
import base64
import uuid
from pathlib import Path

import asyncpg
from aiokafka import AIOKafkaConsumer, TopicPartition

from hookline.adapters.database.compression import expand
from tests.support.actions import call, loop, on_web, render, respond, stop, trigger, when
from tests.support.client import expect
from tests.support.dev_server import DevServer
from tests.support.recorder import Answer
from tests.support.smtp import new_email
from tests.support.waiting import eventually

READ = "siteData.get('token')"
MADE = f"({READ} | reverse)"  # masking by text cannot catch this form
LARGE = "{{ 'x' * 300000 }}"  # sends its entry to the file store


def files_in(folder):
    for path in Path(folder).rglob("*"):
        try:
            yield path.read_bytes()
        except (IsADirectoryError, FileNotFoundError):
            continue


async def rows_of(url):
    connection = await asyncpg.connect(url)
    try:
        tables = await connection.fetch("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        rows = [row for (table,) in tables for row in await connection.fetch(f'TABLE "{table}"')]
        return [repr([expand(cell) if isinstance(cell, bytes) else cell for cell in row]).encode() for row in rows]
    finally:
        await connection.close()


async def messages_of(servers, prefix):
    async with AIOKafkaConsumer(bootstrap_servers=servers, auto_offset_reset="earliest") as consumer:
        topics = [topic for topic in await consumer.topics() if topic.startswith(prefix)]
        partitions = [TopicPartition(topic, number) for topic in topics for number in range(2)]
        consumer.assign(partitions)
        found = []
        for partition, end in (await consumer.end_offsets(partitions)).items():
            while await consumer.position(partition) < end:
                for messages in (await consumer.getmany(timeout_ms=200)).values():
                    found += [repr((each.key, each.value, each.headers)).encode() for each in messages]
        return found


def written_by(server):
    """Pieces of bytes, by where they were found."""
    if isinstance(server, DevServer):  # the database and the bus are files too
        return {"state": list(files_in(server.data_dir / "state")), "logs": [server.log_file.read_bytes()]}
    settings = server.environment
    return {
        "database": asyncio.run(rows_of(settings["HOOKLINE_DATABASE_URL"])),
        "kafka": asyncio.run(messages_of(settings["HOOKLINE_KAFKA_SERVERS"], settings["HOOKLINE_KAFKA_PREFIX"])),
        "files": list(files_in(server["gateway"].data_dir / "files")),
        "logs": [service.log_file.read_bytes() for service in server.processes],
    }


def spellings(text):
    """As it is, and in base64 at each of its three alignments."""
    return [text.encode(), *(base64.b64encode(text[start:].encode())[:-4] for start in range(3))]


def use_in_calls(tenant, remote, token):
    echo = remote.on("/echo", lambda request: Answer(body={"got": request.headers["x-token"]}))
    oauth = {"token_url": remote.on("/token", Answer(body={"access_token": token})), "client_id": "id"}
    made = f"{{{{ {MADE} }}}}"
    return tenant.run(
        call("header", echo, headers={"X-Token": made}),
        call("query", remote.url(f"/{made}"), query={"key": made}),
        call("body", remote.url("/sink"), method="POST", body=made),
        call("json", remote.url("/"), method="POST", json={"deep": [made]}),
        call("form", remote.url("/"), method="POST", form={"field": made}),
        call("basic", remote.url("/"), auth={"type": "basic", "username": "ann", "password": made}),
        call("oauth", remote.url("/"), auth={"type": "oauth2", "client_secret": made, **oauth}),
        call("login", remote.on("/login", Answer(body={"tokens": [token]})), sensitive=True),
        call("bytes", remote.on("/bytes", Answer(body=b"\xff" + token.encode())), sensitive=True),
        loop("tokens", render("copy", "{{ loopElement }}"), source={"action": "login", "path": "tokens"}),
        render("large", made + LARGE),
        render("large_and_open", "{{ event.getData() }}" + LARGE),
        data=tenant.name,
    )


def use_in_a_chain(tenant, remote):
    each = loop("each", render("copy", "{{ loopElement }}"), collect="runData.get('copy').content")
    send = call("send", remote.url("/chain"), method="POST", body="{{ runData.get('each').results[0] }}")
    tenant.save("queued", each, send)
    tenant.save("inline", each, send, synchronous=True)
    data = [f"{{{{ {MADE} }}}}"]
    return tenant.run(trigger("queue", "queued", data=data), trigger("call", "inline", data=data))


def use_in_mail(tenant, smtp, made):
    welcome, refused = new_email(), new_email()
    smtp.replies_to_data[refused].append(f"554 no mail about {made}")
    mail = {"type": "send_email", "subject": f"{{{{ {MADE} }}}}", "body": f"<p>{{{{ {READ} }}}}</p>"}
    tenant.run(mail | {"name": "sent", "to": welcome}, mail | {"name": "refused", "to": refused})
    eventually(lambda: {each["status"] for each in tenant.items("/messages")} == {"sent", "failed"})
    return smtp.to(welcome).mail


def use_in_errors(tenant, remote):
    made = f"{{{{ {MADE} }}}}"
    echo = remote.on("/refuse", lambda request: Answer(500, request.headers["x-token"]))
    failing = [
        call("refused", echo, headers={"X-Token": made}),
        call("url", made),
        call("timeout", remote.url("/"), timeout=made),
        render("date", f"{{{{ {MADE} | date('%Y') }}}}"),
        when("test", f"{MADE} | json_decode"),
        trigger("job", made),
        {"name": "mail", "type": "send_email", "to": made, "subject": "a", "body": "a"},
        {"name": "merge", "type": "merge_files", "files": [made], "filename": "a"},
    ]
    actions = [each | {"continue_on_error": True} for each in failing]
    return tenant.run(*actions, stop(status="error", message=made), on_error=[render("told", "{{ error.message }}")])


def test_nothing_that_hookline_writes_has_a_secret(server, tenant, remote, smtp):
    secret, token = f"s{uuid.uuid4().hex}", f"t{uuid.uuid4().hex}"
    made = secret[::-1]
    tenant.set("token", secret, secret=True)

    assert use_in_calls(tenant, remote, token)["status"] == "success"
    assert use_in_a_chain(tenant, remote)["status"] == "success"
    assert {each.body.decode() for each in remote.wait_for("/chain", 2) + remote.received("/sink")} == {made}
    assert use_in_mail(tenant, smtp, made)["subject"] == made
    assert {each["status"] for each in use_in_errors(tenant, remote)["actions"][:8]} == {"error"}
    reply = respond(headers={"X-Token": f"{{{{ {MADE} }}}}"}, json=[f"{{{{ {READ} }}}}"])
    tenant.save("web", reply, trigger=on_web("in", "api_key"), synchronous=True)
    assert expect(tenant.web("in", headers={"Cookie": f"session={token}"}), 200) == [secret]
    for batch in tenant.items("/batches"):
        tenant.ended(batch["id"])

    hidden = {"secret": secret, "made": made, "token": token, "API key": tenant.key}
    for place, pieces in written_by(server).items():
        written = b"\n".join(pieces)
        assert written if place == "logs" else tenant.name.encode() in written, f"the search is blind in {place}"
        assert place != "database" or b'"action":"oauth"' in written, "the search is blind in the log's rows"
        found = [name for name, text in hidden.items() if any(each in written for each in spellings(text))]
        assert found == [], place
