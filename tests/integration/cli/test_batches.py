"""`send`, `batches`, `batch`, `retry` and `cancel`."""

import io
import json
import sys

from hookline_cli.client import Client
from tests.integration.cli.commands import job, render, write
from tests.support.waiting import eventually


def test_send_shows_the_batches_and_why_jobs_did_not_run(hookline, monkeypatch):
    picky = job("picky", render("x"), trigger={"type": "event", "event_type": "*"}, conditions=[{"criteria": {"n": 2}}])
    assert "No job has a trigger" in hookline("send", "greet", "--wait").out
    hookline("apply", write(job("greet", render("Hello {{ event.getData().n }}")), picky))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"n": 1}')))

    sent = hookline("send", "greet", "-", "--wait", "--id=once")
    assert sent.code == 0 and "content: Hello 1" in sent.out and "picky did not run: conditions.0" in sent.out
    (again,) = hookline("send", "greet", "{}", "--wait", "--id=once", "--json").json["batches"]
    assert again["id"] in sent.out
    (manual,) = hookline("send", "--job", "greet", '{"n": 3}', "--wait", "--json").json["batches"]
    assert (manual["trigger"], manual["actions"][0]["result"]) == ("manual", {"content": "Hello 3"})

    def listed(*filters):
        return [batch["id"] for batch in hookline("batches", "--json", *filters).json]

    assert listed("--job=greet", "--since=1h") == [manual["id"], again["id"]]
    assert listed("--limit=1") == listed("--trigger=manual") == [manual["id"]]
    assert listed("--status=error") == listed("--until=1h") == []


def test_send_gives_an_event_attributes(hookline):
    hookline("apply", write(job("greet", render("{{ event.getAttributes().subject }}"))))
    assert "content: a=b" in hookline("send", "greet", "--attribute", "subject=a=b", "--wait").out
    assert "NAME=TEXT" in hookline("send", "greet", "--attribute", "subject").err


def test_send_starts_and_awaits_the_run_of_a_scheduled_job(hookline):
    source = {"type": "list", "items": "{{ event.getData() }}"}
    trigger = {"type": "schedule", "frequency": "ignore", "overlap": "allow", "source": source}
    hookline("apply", write(job("nightly", {"type": "delay", "seconds": "{{ event.getData() }}"}, trigger=trigger)))

    def send(*arguments):
        return hookline("send", "--job", "nightly", *arguments)

    assert "Started nightly as run " in send("[0]").out
    assert [run["status"] for run in send("[0]", "--wait", "--json").json["runs"]] == ["success"]
    failed = send('[0, "soon"]', "--wait")
    assert failed.code == 1 and "2 batches, 1 error" in failed.out
    assert send("[600]", "--wait", "--timeout=0").code == 4


def test_a_failed_loop_is_shown_then_retried_on_the_latest_version(hookline):
    def looping(template):
        return job("a", {"type": "loop", "source": {"body": ""}, "actions": [{"name": "divide"} | render(template)]})

    hookline("apply", write(looping("{{ 6 // loopElement }}")))
    sent = hookline("send", "a", "[3, 0, 2]", "--wait", "--json")
    batch = sent.json["batches"][0]["id"]
    shown = hookline("batch", batch)
    assert (sent.code, shown.code) == (1, 0)
    assert "1 of 3 elements failed" in shown.out and "step-0/1" in shown.out and "step-0/0" not in shown.out
    assert "elements_failed" in shown.out
    assert "content: 2" in hookline("batch", batch, "--elements").out
    assert hookline("batch", batch, "--at=1", "--json").json["status"] == "queued"
    assert "batch.created" in hookline("batch", batch, "--log").out
    assert "element.created" in hookline("batch", batch, "--element=step-0/1").out

    assert hookline("retry", batch, "--wait").code == 1
    hookline("apply", write(looping("{{ loopElement }}")))
    retried = hookline("retry", batch, "--latest-version", "--wait")
    assert retried.code == 0 and "3 elements: 3 success" in retried.out
    assert hookline("rebuild", "--page-size=3", "--json").json == {"streams": 4, "repaired": 0}


def test_a_wait_times_out_and_the_batch_can_be_cancelled(hookline, closed_url):
    hookline("apply", write(job("a", {"type": "http_request", "url": closed_url, "retries": 10})))
    sent = hookline("send", "--job", "a", "--wait", "--timeout=1", "--json")
    assert sent.code == 4 and "see --timeout" in sent.err
    assert hookline("cancel", sent.json["batch"]).code == 0
    ended = hookline("batch", sent.json["batch"], "--wait", "--full")
    assert ended.code == 1 and "cancelled" in ended.out


def test_a_tenants_text_stays_text(hookline):
    stop = {"type": "stop", "status": "error", "message": "{{ event.getData() }}"}
    hookline("apply", write(job("a", render("{{ event.getData() }}"), stop)))
    text = "[/b] \x1b[2J \0 \ud800"
    (batch,) = hookline("send", "a", json.dumps(text), "--wait", "--json").json["batches"]
    assert batch["actions"][0]["result"]["content"] == text
    for command in (["batches"], ["batch", batch["id"]], ["batch", batch["id"], "--log", "--full"]):
        shown = hookline(*command).out
        assert "[/b]" in shown and shown.replace("\n", "").isprintable()


def test_trouble_has_a_message_and_an_exit_code(hookline, monkeypatch, closed_url, server_url):
    for batch in ("nope", "..", "a?b", "\udcff"):
        assert hookline("batch", batch).err.startswith("hookline: there is no batch")
    for variable, value, code, cause in [
        ("HOOKLINE_API_KEY", "wrong", 1, "check HOOKLINE_API_KEY"),
        ("HOOKLINE_API_KEY", "", 1, "HOOKLINE_API_KEY is not set"),
        ("HOOKLINE_URL", "localhost:8080", 1, "HOOKLINE_URL must look like"),
        ("HOOKLINE_URL", closed_url, 3, f"cannot reach Hookline at {closed_url}"),
        ("HOOKLINE_URL", f"{server_url}/elsewhere", 1, "Not Found"),
    ]:
        with monkeypatch.context() as patch:
            patch.setenv(variable, value)
            outcome = hookline("batches")
        assert (outcome.code, outcome.out) == (code, "") and cause in outcome.err


def test_a_retry_by_filter_counts_and_asks_first(hookline, answer):
    hookline("apply", write(*(job(name, render("{{ 1 / 0 }}")) for name in "ab")))
    for name in "aab":
        hookline("send", name, "--wait")
    hookline("apply", write(job("a", render("mended"))))
    retry = ("retry", "--job", "a", "--latest-version")
    assert hookline(*retry, "--dry-run") == (0, "Found 2 failed batches.\n", "")
    unasked = hookline(*retry)
    assert unasked.code == 1 and "add --yes" in unasked.err
    answer("\n")
    assert hookline(*retry) == (1, "", "Retry 2 failed batches? [y/N] hookline: nothing was changed\n")
    answer("y\n")
    assert hookline(*retry)[:2] == (0, "Retried 2 failed batches.\n")
    eventually(lambda: len(hookline("batches", "--status", "success", "--json").json) == 2)
    assert hookline("retry", "--all", "--yes", "--json").json == {"count": 1, "done": 1, "skipped": []}


def test_a_filter_that_the_server_does_not_know_is_told_once(hookline, capsys):
    hookline("apply", write(job("a"), job("b")))
    with Client.from_environment() as client:
        assert len(list(client.items("/hooks", {"colour": "red"}, page_size=1))) == 2
        client.get("/hooks/a", {"size": 1})
    assert capsys.readouterr().err.splitlines() == [
        "warning: unknown parameter 'colour'; the known ones are limit, cursor",
        "warning: unknown parameter 'size'; this route takes none",
    ]


def test_a_cancel_by_filter_goes_through_every_page(hookline, api):
    hookline("apply", write(job("a", {"type": "delay", "seconds": 3600}, concurrency={"limit": 1})))
    events = [{"specversion": "1.0", "id": str(number), "source": "tests", "type": "a"} for number in range(510)]
    api.post("/events", json=events).raise_for_status()
    eventually(lambda: api.read("/bulk/cancel")["count"] == 510)
    for wrong in [(), ("--job", ""), ("--all", "--job", "a"), ("some-id", "--job", "a"), ("some-id", "--dry-run")]:
        assert hookline("cancel", *wrong, "--yes").code == 2
    cancelled = hookline("cancel", "--job", "a", "--yes")
    assert cancelled == (0, "Cancelled 510 unended batches.\n", "Found 510 unended batches.\n500 of 510\n")
    assert {batch["status"] for batch in api.items("/batches", limit=1000)} == {"cancelled"}


def test_send_prints_an_outcome_and_batch_shows_branches_and_the_output(hookline):
    hello = render("Hello") | {"name": "hello"}
    fork = {"name": "both", "type": "parallel", "branches": [{"actions": [hello]}, {"actions": []}]}
    hookline("apply", write(job("greet", fork) | {"output": {"n": "{{ 6 // event.getData() }}"}}))
    sent = hookline("send", "greet", "2", "--outcome")
    [outcome] = sent.json
    assert (sent.code, outcome["status"], outcome["output"]) == (0, "success", {"n": 3})
    shown = hookline("batch", outcome["id"]).out
    assert "2 branches: 2 success" in shown and "content: Hello" in shown and 'output {"n"' in shown
    assert hookline("send", "--job", "greet", "0", "--outcome").code == hookline("send", "x", "--outcome").code == 1
