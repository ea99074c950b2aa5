"""Whatever a job does, and however its batch went, it does not differ from itself and nothing about it is unknown."""

import pytest

from hookline.features.installed.action_types import installed_action_types
from local_cluster import programs
from tests.support.actions import call, fail, loop, on_event, on_web, parallel, render, respond, stop, trigger, when
from tests.support.checkout import CHECKOUT
from tests.support.client import expect
from tests.support.recorder import Answer
from tests.support.smtp import new_email
from tests.support.waiting import eventually

CHANCE = "{{ [now(), uuid(), random_hex(), range(999) | random, batch.id] | join('-') | urlencode }}"
SECRET = "{{ siteData.get('key') }}"
PDF = (CHECKOUT / "examples/certificate/terms.pdf").read_bytes()
AT_ONCE = {"Retry-After": "0"}


def action(name, kind, **settings):
    return {"name": name, "type": kind, **settings}


def tell(remote, name="tell", about=CHANCE):
    return call(name, remote.url(f"/told/{CHANCE}"), method="POST", json={"about": about})


def result(name):
    return f"{{{{ runData.get('{name}') }}}}"


def requests(remote):
    token = remote.on("/token", Answer(body={"access_token": "a-token"}))
    xml = Answer(body="<a b='ö'/>".encode("latin-1"), headers={"Content-Type": "text/xml; charset=latin1"})
    return [
        call("xml", remote.on("/xml", xml), query={"at": CHANCE}, headers={"Idempotency-Key": CHANCE}),
        call("moved", remote.on("/moved", Answer(302, headers={"Location": "/xml"}))),
        call("form", remote.url(), method="POST", form={"a": CHANCE}, auth={"type": "basic", "username": SECRET}),
        call(
            "in", remote.url(), auth={"type": "oauth2", "token_url": token, "client_id": "a", "client_secret": SECRET}
        ),
        call("refused", remote.on("/refused", Answer(409, b"taken")), continue_on_error=True),
        call("malformed", "no address", continue_on_error=True),
        tell(remote, about=result("xml")),
    ]


def secrets(remote):
    return [
        call("echo", remote.on("/echo", Answer(body={"said": "the-secret-value"})) + f"?key={SECRET}&at={CHANCE}"),
        call("pin", remote.on("/pin", Answer(body={"pins": [4711, 815]})), sensitive=True),
        loop("pins", tell(remote, "each", "{{ loopElement }}"), source={"action": "pin", "path": "pins"}),
        loop("pages", tell(remote, "paged"), source={"request": {"url": remote.url(f"/pin?{SECRET}")}, "path": "pins"}),
        call("refused", remote.on("/no", Answer(401, b"not the-secret-value")), body=SECRET, continue_on_error=True),
        trigger("start", "waited-for", data={"key": SECRET}),
        tell(remote, about=result("echo")),
    ]


def retries(remote):
    return [
        call("flaky", remote.on("/flaky", Answer(503, headers=AT_ONCE), Answer()) + f"?at={CHANCE}", retries=2),
        loop("each", call("again", remote.on("/again", Answer(500), Answer()), body=CHANCE), retries=1),
        call("down", remote.on("/down", Answer(503, headers=AT_ONCE)), retries=1),
    ]


def loops(remote):
    inner = loop("inner", tell(remote), collect="uuid()", max_parallel=2)
    added = {"template": "{{ loopHelper.add(uuid()) }}{{ loopHelper.add(now()) }}"}
    pause = action("pause", "delay", seconds="{{ loopElement % 2 }}")
    return [
        loop("outer", inner, collect="runData.get('inner').results"),
        loop("made-up", tell(remote, "made", "{{ loopElement }}"), source=added, processing="sequential"),
        loop("unawaited", pause, tell(remote, "later"), wait="none"),
        loop("some-fail", when("odd", "loopElement % 2", fail("no"), otherwise=[stop(status="skipped")]), wait="done"),
        tell(remote, "collected", result("outer")),
    ]


def halted_loop(remote):
    return [loop("each", call("send", remote.on("/send", Answer(), Answer(500))), stop_on_error=True, max_parallel=2)]


def records(remote):
    return [
        action("create", "create_record", entity="note", data={"text": CHANCE, "key": SECRET}, fire_events=True),
        action("find", "retrieve_records", entity="note", criteria={"text": {"ne": CHANCE}}, limit=1),
        action("update", "update_record", source={"action": "find", "index": 0}, data={"text": CHANCE}),
        action(
            "own", "update_record", source={"entity": "note", "id": "{{ runData.get('create').id }}"}, data={"a": 1}
        ),
        action("by-id", "delete_record", source={"entity": "note", "id": "old"}),
        loop("all", action("delete", "delete_record", source="loop"), source={"query": {"entity": "note"}}),
        tell(remote, about=result("find")),
    ]


def files_and_mail(remote):
    programs.pdf_libraries()
    return [
        call("fetch", remote.on("/pdf", Answer(body=PDF, headers={"Content-Type": "application/pdf"}))),
        action("front", "create_file", filename="front.pdf", source="fetch"),
        action("pdf", "merge_pdfs", files=["front.pdf", "/legal/terms.pdf"], filename="both.pdf"),
        action("page", "render_pdf", template=f"<p>{CHANCE}</p>", filename="page.pdf"),
        call("upload", remote.url("/upload"), method="POST", multipart={"terms": {"file": "/legal/terms.pdf"}}),
        action("part", "create_file", filename="/parts/{{ uuid() }}.txt", content=CHANCE, expires_days=1),
        action("text", "merge_files", criteria={"name": {"starts_with": "/parts/"}}, filename="all.txt"),
        action("mail", "send_email", to=new_email(), subject=CHANCE, body=SECRET, attachments=["both.pdf", "all.txt"]),
        tell(remote, about=result("mail")),
    ]


def other_jobs(remote):
    return [
        trigger("queue", "queued", data={"at": CHANCE}),
        loop("each", trigger("wait", "waited-for", data={"n": "{{ loopElement }}"})),
        trigger("run", "scheduled", data={"at": CHANCE}),
        tell(remote, about=[result("queue"), result("run")]),
    ]


def steps(remote):
    states = remote.on("/state", Answer(202), Answer(503, headers=AT_ONCE), Answer(body="done"))
    polls = {"poll": {"until": "responseData == 'done'", "every": 1}, "retries": {"for_seconds": 600}}
    upserts = [
        action("new", "upsert_record", entity="tag", match={"name": "a"}, data={"at": CHANCE}),
        action("again", "upsert_record", entity="tag", match={"name": "a"}, data={"n": 1}),
        action("known", "upsert_record", entity="note", match={"id": "old"}, data={"n": 1}),
        action("chosen", "create_record", entity="note", id="chosen", data={}),
        when("as-it-was", "runData.get('new').created and not runData.get('known').created", tell(remote, "so")),
    ]
    return [
        parallel("all", [call("poll", states, method="POST", body="a", **polls)], upserts),
        loop("each", trigger("wait", "queued", wait="success"), until="loopElement", processing="sequential"),
        tell(remote, about=result("poll")),
    ]


def events(remote):
    return [
        action("ping", "emit_event", event_type="ping", data={"to": "me", "at": CHANCE}),
        action("heard", "wait_for_event", event_type="ping", match={"to": "me"}),
        action("unheard", "wait_for_event", event_type="ping", match={"to": "you"}, timeout=1, on_timeout="continue"),
        tell(remote, about=[result("ping"), result("heard"), result("unheard")]),
    ]


def agent(remote):
    remote.on("/v1/chat/completions", Answer(body={"choices": [{"message": {"content": "Fine"}}]}))
    return [action("think", "ai_agent", agent="judge", data={"at": CHANCE}), tell(remote, about=result("think"))]


def reply(remote):
    return [render("text", CHANCE), respond(headers={"X-Key": SECRET}, json=result("text")), stop(status="error")]


def approval(remote):
    return [action("ask", "approval", message=CHANCE), tell(remote, about=result("ask"))]


def verdict(remote):
    return [tell(remote), action("decide", "verdict", status="rejected", reason=CHANCE)]


UNATTENDED = [
    *(requests, secrets, retries, loops, halted_loop, records),
    *(files_and_mail, other_jobs, steps, events, agent),
]


def assert_the_same(tenant, job, count=1):
    report = expect(tenant.post("/dry-runs/backtests", json={"job": job}), 200)
    assert report["differences"] + report["unknown"] == []
    assert report["counts"]["same"] == count


@pytest.fixture
def furnished(tenant, remote):
    tenant.set("key", "the-secret-value", secret=True)
    expect(tenant.put("/entities/note", json={}), 201)
    expect(tenant.put("/entities/tag", json={"unique": ["name"]}), 201)
    for name in ("first", "old"):
        expect(tenant.post("/records/note", json={"id": name, "data": {"text": ""}}), 201)
    expect(tenant.put("/files/legal/terms.pdf", content=PDF), 201)
    expect(tenant.put("/agents/judge", json={"provider": "openai", "model": "m", "base_url": remote.url("/v1")}), 201)
    tenant.save("queued", tell(remote))
    tenant.save("waited-for", tell(remote, about="{{ event.getData() }}"), synchronous=True)
    tenant.save("scheduled", tell(remote), trigger={"type": "schedule", "frequency": "ignore"})
    return tenant


def test_every_action_type_is_tried(remote):
    tried = str([actions(remote) for actions in (*UNATTENDED, reply, approval, verdict)])
    own = [name for name, kind in installed_action_types().items() if kind.__module__.startswith("hookline.")]
    assert [name for name in own if f"'type': '{name}'" not in tried] == []


@pytest.mark.parametrize("actions", UNATTENDED)
def test_a_job_that_runs_by_itself(furnished, remote, actions):
    job = furnished.save("main", *actions(remote), trigger=on_event("order"), on_error=[tell(remote, "alarm")])
    [batch] = furnished.batches_of(furnished.publish("order", [0, 2, 1]))
    assert batch["status"] == ("error" if actions in (retries, halted_loop) else "success"), batch["error"]
    eventually(lambda: all(each["finished_at"] for each in furnished.items("/batches")))
    eventually(
        lambda: all(each["status"] in ("success", "error", "skipped") for each in furnished.elements(batch["id"]))
    )
    assert_the_same(furnished, job)


def test_a_reply(furnished, remote):
    job = furnished.save("main", *reply(remote), trigger=on_web("in"), synchronous=True)
    expect(furnished.web("in"), 200)
    assert_the_same(furnished, job)


def test_a_verdict(tenant, remote):
    expect(tenant.put("/entities/note", json={}), 201)
    job = tenant.save("main", *verdict(remote), trigger={"type": "record", "entity": "note", "when": "before"})
    expect(tenant.post("/records/note", json={"data": {}}), 409)
    assert_the_same(tenant, job)


def test_approvals_that_were_given_refused_cancelled_or_are_still_open(tenant, remote):
    job = tenant.save("main", *approval(remote))
    given, refused, cancelled, _ = (tenant.read(f"/batches/{tenant.start('main')}", wait=10)["id"] for _ in range(4))
    expect(tenant.post(f"/batches/{given}/resume", json={"data": {"by": "post"}}), 202)
    expect(tenant.post(f"/batches/{refused}/resume", json={"approved": False}), 202)
    expect(tenant.post(f"/batches/{cancelled}/cancel"), 202)
    assert [tenant.ended(each)["status"] for each in (given, refused, cancelled)] == ["success", "error", "cancelled"]
    assert_the_same(tenant, job, 4)


def test_a_batch_that_was_retried_by_hand(tenant, remote):
    job = tenant.save("main", tell(remote), loop("each", call("book", remote.on("/book", Answer(503), Answer()))))
    assert tenant.ended(batch := tenant.start("main", [1, 2]))["status"] == "error"
    assert tenant.retry(batch)["status"] == "success"
    assert_the_same(tenant, job)


def test_a_schedules_batches_of_elements(furnished, remote):
    schedule = {
        "type": "schedule",
        "frequency": "ignore",
        "batch_size": 2,
        "source": {"type": "query", "entity": "note"},
    }
    job = furnished.save("main", tell(remote), action("delete", "delete_record", source="event"), trigger=schedule)
    run = expect(furnished.post("/hooks/main/run"), 202)["run"]
    assert furnished.read(f"/runs/{run}", wait=10)["status"] == "success"
    assert_the_same(furnished, job)
