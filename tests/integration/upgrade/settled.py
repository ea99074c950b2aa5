"""A tenant with one of every stored thing, and nothing left to do."""

import asyncio
import uuid

from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from tests.support.actions import call, fail, loop, on_event, on_web, render, respond, trigger, when
from tests.support.client import action, expect
from tests.support.waiting import eventually

ODD = {"z": 2**70, "a": "\x00\ud800é", "price": 19.99, "list": [None, True, {}]}
LARGE = "x" * 300_000  # travels by reference
SECRET = "s3cr3t-of-the-release"
PERSON = {"schema": {"type": "object", "properties": {"age": {"type": "integer"}}}, "unique": ["email"]}
AGENT = {"provider": "openai", "model": "small", "base_url": "http://127.0.0.1/v1", "api_key": "token"}
ONCE = {"Idempotency-Key": "the-first-run"}


async def _write_topic(kafka_servers, topic, value):
    admin = AIOKafkaAdminClient(bootstrap_servers=kafka_servers)
    await admin.start()
    try:
        await admin.create_topics([NewTopic(topic, 1, 1)])
    finally:
        await admin.close()
    async with AIOKafkaProducer(bootstrap_servers=kafka_servers) as producer:
        await producer.send_and_wait(topic, value)


class Settled:
    def __init__(self, operator, tenant, remote, kafka_servers):
        self._remote = remote
        self._define(tenant)
        self._run(tenant)
        self._read_key = expect(tenant.post("/keys", json={"name": "viewer", "scope": "read"}), 201)["api_key"]
        topic = f"shop.{uuid.uuid4().hex}"
        expect(operator.put(f"/tenants/{tenant.name}/sources/{topic}", json={"format": "cloudevents"}), 201)
        if kafka_servers:
            asyncio.run(_write_topic(kafka_servers, topic, b"{torn"))
            eventually(lambda: operator.items("/dead-letters"))

    def _define(self, tenant):
        tenant.set("token", SECRET, secret=True)
        tenant.set("odd", ODD)
        for path, body in {"/entities/person": PERSON, "/operations/publish": {}, "/agents/helper": AGENT}.items():
            expect(tenant.put(path, json=body), 201)
        expect(tenant.put("/templates/letters/hello.html", content="<p>Grüße, {{ event.getData().name }}</p>"), 201)
        expect(tenant.put("/files/exports/all.bin", content=bytes(range(256))), 201)
        signed = {"Authorization": "Bearer {{ siteData.get('token') }}"}
        mail = {"to": "ann@example.com", "subject": "Hello", "attachments": ["/exports/all.bin"]}
        tenant.save("greet", render("first-version"), trigger=on_event("greet"))
        tenant.save(
            "greet",
            call("call", self._remote.url("/signed"), headers=signed),
            render("large", "{{ event.getData().large }}"),
            {"name": "file", "type": "create_file", "filename": "large.txt", "source": "large"},
            {"name": "mail", "type": "send_email", "template_file": "letters/hello.html", **mail},
            when("if", "true", trigger("chain", "broken")),
            loop("each", render("one", "{{ loopElement }}"), source={"body": "items"}, collect="loopIndex"),
            trigger=on_event("greet"),
        )
        tenant.save("broken", fail("fails"), on_error=[render("says", "{{ error.message }}")])
        tenant.save("page", respond(body="Hello"), trigger=on_web("page"), synchronous=True)
        tenant.save("inbox", render("a"), trigger=on_web("inbox", dedupe="{{ event.getData().id }}"))
        tenant.save("changed", render("a"), trigger={"type": "record", "entity": "person"})
        tenant.save("may", render("a"), trigger={"type": "operation", "name": "publish", "when": "before"})
        tenant.save("yearly", render("a"), trigger={"type": "schedule", "frequency": "yearly"})

    def _run(self, tenant):
        self._event = tenant.publish("greet", {"name": "Ann", "large": LARGE, "items": [1, ODD]}, id="first")
        self._delivery = expect(tenant.web("inbox", json={"id": 1}), 202)["event_id"]
        self._batch = expect(tenant.post("/hooks/broken/run", json={"data": ODD}, headers=ONCE), 202)["batch"]
        assert tenant.web("page").text == "Hello"
        expect(tenant.post("/records/person", json={"id": "ann", "data": {"email": "a@example.com", **ODD}}), 201)
        expect(tenant.patch("/records/person/ann", json={"data": {"age": 30}}), 200)
        rows = {"content": "email,age\nb@example.com,41\nc@example.com,old\n", "headers": {"Content-Type": "text/csv"}}
        assert expect(tenant.post("/records/person/import", **rows), 200)["created"] == 1
        process = expect(tenant.post("/operations/publish", json={"data": ODD}), 200)["id"]
        expect(tenant.post(f"/processes/{process}/complete"), 202)
        run = expect(tenant.post("/hooks/yearly/run", json={}), 202)["run"]

        assert tenant.batches_of(self._event)[0]["status"] == "success"
        eventually(lambda: tenant.read(f"/runs/{run}")["status"] == "success")
        eventually(lambda: [mail["status"] for mail in tenant.items("/messages")] == ["sent"])
        eventually(lambda: len([each for each in tenant.items("/batches") if each["finished_at"]]) == 10)

    def check_still_works(self, tenant):
        """What no listing shows: keys, secrets, unique values, and what is remembered so as to happen once."""
        assert tenant.get("/me", headers={"Authorization": f"Bearer {self._read_key}"}).json()["scope"] == "read"
        assert tenant.publish("greet", {}, id="first") == self._event
        assert expect(tenant.web("inbox", json={"id": 1}), 202)["event_id"] == self._delivery
        assert tenant.post("/hooks/broken/run", json={"data": ODD}, headers=ONCE).json()["batch"] == self._batch
        expect(tenant.post("/records/person", json={"data": {"email": "a@example.com"}}), 409)
        [again] = tenant.batches_of(tenant.publish("greet", {"name": "Bo", "large": "", "items": [1]}))
        assert (again["status"], action(again, "each")["result"]["results"]) == ("success", [0])
        assert [sent.headers["Authorization"] for sent in self._remote.received("/signed")] == [f"Bearer {SECRET}"] * 2
