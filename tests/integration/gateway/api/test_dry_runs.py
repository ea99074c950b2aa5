import copy
import json
from functools import reduce

import pytest
from typer.testing import CliRunner

from hookline.dry_runs.reports import joined
from hookline_cli.main import app
from tests.support.actions import call, loop, on_event, on_web, render, respond, trigger, when
from tests.support.client import expect
from tests.support.recorder import Answer
from tests.support.smtp import new_email


def pages(tenant, job, **options):
    found = [expect(tenant.post("/dry-runs/backtests", json={"job": job, **options}), 200)]
    while cursor := found[-1]["next"]:
        found.append(expect(tenant.post("/dry-runs/backtests", json={"job": job, **options, "cursor": cursor}), 200))
    return found


def backtest(tenant, job, **options):
    return reduce(joined, pages(tenant, job, **options))


def summaries(report):
    return {each["summary"]: each["count"] for each in [*report["differences"], *report["unknown"]]}


def saved(tenant, *actions, name="main", **settings):
    return tenant.save(name, *actions, **settings)


def changed(job, index=None, **settings):
    draft = copy.deepcopy(job)
    (draft if index is None else draft["actions"][index]).update(settings)
    return draft


def publish_all(tenant, event_type, values):
    return [batch for value in values for batch in tenant.batches_of(tenant.publish(event_type, value))]


def test_time_chance_and_ids_make_no_difference_even_after_a_new_action(tenant, remote):
    expect(tenant.put("/entities/note", json={}), 201)
    volatile = "{{ [now(), uuid(), random_hex(), range(999) | random, batch.id, runData.get('note').id] | join }}"
    heavy = "{% for _ in range(20000) %}{% endfor %}{{ uuid() }} {{ now() }}"  # it is rendered in a thread
    job = saved(
        tenant,
        {"name": "note", "type": "create_record", "entity": "note", "data": {"at": "{{ now() }}"}},
        call("send", remote.url("/{{ uuid() }}"), method="POST", json={"text": volatile, "heavy": heavy}),
        {"name": "mail", "type": "send_email", "to": new_email(), "subject": volatile},
        {"name": "file", "type": "create_file", "filename": "a.txt", "content": volatile},
        trigger=on_event("order"),
    )
    assert [batch["status"] for batch in publish_all(tenant, "order", [1, 2])] == ["success"] * 2

    for draft in (job, changed(job, actions=[render("new", "{{ uuid() }}"), *job["actions"]])):
        report = backtest(tenant, draft)
        assert (summaries(report), report["counts"]["same"], report["saved_version"]) == ({}, 2, 1)


def test_it_says_which_events_newly_match_and_which_no_longer_do(tenant, remote):
    job = saved(
        tenant, call("send", remote.url()), trigger=on_event("order"), conditions=[{"criteria": {"n": {"lt": 3}}}]
    )
    batches = publish_all(tenant, "order", [{"n": n} for n in range(1, 5)])
    tenant.dispatched(other := tenant.publish("order.big", {"n": 2}))

    report = backtest(
        tenant, changed(job, trigger=on_event("order*"), conditions=[{"criteria": {"n": {"in": [2, 3]}}}])
    )
    assert summaries(report) == {
        "newly matches": 2,
        "no longer matches": 1,
        "send: the log has no answer to the request": 2,
    }
    counts = {"read": 5, "replayed": 5, "same": 2, "different": 3, "unknown": 0}
    assert report["counts"] == counts | {"newly_matched": 2, "no_longer_matched": 1}
    newly, no_longer = report["differences"]
    assert (newly["examples"][0]["event_id"], no_longer["examples"][0]["batch"]) == (other, batches[0]["id"])
    assert len(remote.requests) == 2


def test_alike_differences_are_one_line_on_any_number_of_pages(tenant, remote):
    look_up = call("look-up", remote.on("/price", Answer(body={"cents": 250})))
    job = saved(
        tenant,
        look_up,
        call("book", remote.url(), json={"price": "{{ runData.get('look-up').responseData.cents }}"}),
        trigger=on_event("order"),
    )
    publish_all(tenant, "order", range(5))
    tenant.ended(tenant.start("main"))
    draft = changed(job, 1, json={"price": "{{ runData.get('look-up').responseData.cents / 100 }}"})

    found = pages(tenant, draft, limit=2)
    assert [page["total"] for page in found[:2]] == [6, None]
    assert max(page["counts"]["read"] for page in found) == 2
    [difference] = reduce(joined, found)["differences"]
    assert (difference["summary"], difference["count"], len(difference["examples"])) == (
        "book: the request changes: json.price",
        6,
        3,
    )
    assert difference["examples"][0]["diff"][-2:] == ["-   price: 250", "+   price: 2.5"]


def test_a_mended_job_succeeds_on_the_recorded_failure_unless_its_request_changed(tenant, remote):
    job = saved(tenant, call("book", remote.on("/book", Answer(409, b"taken")), method="POST", json={"a": 1}))
    assert tenant.ended(tenant.start("main"))["status"] == "error"

    assert summaries(backtest(tenant, job)) == {}
    assert summaries(backtest(tenant, changed(job, 0, accept_status="2**,409"))) == {
        "status: error at book → success": 1
    }
    assert summaries(backtest(tenant, changed(job, 0, json={"a": 2}))) == {
        "book: the request changes: json.a": 1,
        "book: the request has changed, and the one in the log failed": 1,
    }


def test_attempts_come_in_turn_and_an_earlier_versions_answers_count(tenant, remote):
    send = call("send", remote.on("/flaky", Answer(503, headers={"Retry-After": "0"}), Answer()), retries=1)
    saved(tenant, send)
    tenant.ended(tenant.start("main"))
    job = saved(tenant, render("new"), send | {"timeout": 30})

    assert backtest(tenant, job)["counts"]["same"] == 1
    assert summaries(backtest(tenant, changed(job, 1, retries=0))) == {
        "status: success → error at send": 1,
        "send: no longer makes a request": 1,
    }


def test_nothing_is_claimed_about_what_follows_an_unknown_call(tenant, remote):
    job = saved(tenant, call("first", remote.url("/a")), call("second", remote.url("/b")))
    tenant.ended(tenant.start("main"))

    assert summaries(backtest(tenant, changed(job, 0, url=remote.url("/c")))) == {
        "first: the request changes: url": 1,
        "first: the log has no answer to the request": 1,
    }
    assert summaries(backtest(tenant, changed(job, 0, name="renamed"))) == {}
    assert summaries(backtest(tenant, changed(job, actions=job["actions"][1:]))) == {
        "first: no longer makes a request": 1
    }
    assert remote.received("/c") == []


def test_a_query_is_answered_as_it_was_and_a_changed_one_is_unknown(tenant):
    expect(tenant.put("/entities/person", json={}), 201)
    expect(tenant.post("/records/person", json={"id": "ann", "data": {"visits": 1}}), 201)
    count = {"visits": "{{ runData.get('find').record.data.visits + 1 }}"}
    job = saved(
        tenant,
        {"name": "find", "type": "retrieve_records", "entity": "person", "criteria": {"visits": {"gt": 0}}},
        {"name": "count", "type": "update_record", "source": {"action": "find", "index": 0}, "data": count},
    )
    tenant.ended(tenant.start("main"))
    expect(tenant.delete("/records/person/ann"), 204)

    [difference] = backtest(tenant, changed(job, 1, data={"visits": 10}))["differences"]
    [example] = difference["examples"]
    assert (example["before"]["data"], example["after"]["data"]) == ({"visits": 2}, {"visits": 10})
    assert summaries(backtest(tenant, changed(job, 1, fire_events=True))) == {
        "count: the write changes: fire_events": 1
    }
    report = backtest(tenant, changed(job, 0, criteria={"visits": {"gt": -1}}))
    assert (summaries(report), report["counts"]["unknown"]) == ({"find: the log has no answer to the query": 1}, 1)


def test_a_record_that_is_gone_was_there_if_the_log_says_so(tenant):
    expect(tenant.put("/entities/person", json={}), 201)
    expect(tenant.post("/records/person", json={"id": "ann", "data": {}}), 201)
    job = saved(tenant, {"name": "forget", "type": "delete_record", "source": {"entity": "person", "id": "ann"}})
    assert [tenant.ended(tenant.start("main"))["status"] for _ in range(2)] == ["success", "error"]

    assert backtest(tenant, job)["counts"]["same"] == 2
    assert summaries(backtest(tenant, changed(job, 0, source={"entity": "person", "id": "bo"}))) == {
        "forget: the log has no answer to the search for a record that is not there now": 2
    }


def test_loops_are_answered_by_element_also_from_pages_and_queries(tenant, remote):
    expect(tenant.put("/entities/item", json={}), 201)
    expect(tenant.post("/records/item", json={"data": {}}), 201)
    remote.on("/items", Answer(body={"rows": [1, 2]}, headers={"Link": "</more>; rel=next"}))
    remote.on("/more", Answer(body={"rows": [3]}))
    send = call("send", remote.url("/send/{{ loopElement }}"))
    mark = {"name": "mark", "type": "update_record", "source": "loop", "data": {"seen": True}}
    job = saved(
        tenant,
        loop("pages", send, source={"request": {"url": remote.url("/items")}, "path": "rows"}),
        loop("records", mark, source={"query": {"entity": "item"}}),
    )
    assert tenant.ended(tenant.start("main"))["status"] == "success"

    assert backtest(tenant, job)["counts"]["same"] == 1
    [difference] = backtest(tenant, changed(job, 0, actions=[when("odd", "loopElement % 2", send)]))["differences"]
    assert difference["examples"][0]["before"]["url"] == remote.url("/send/2")


def test_a_reply_and_a_synchronous_child_are_replayed(tenant, remote):
    saved(tenant, call("ask", remote.url("/child")), name="child", synchronous=True)
    job = saved(
        tenant,
        trigger("start", "child", data={"a": 1}),
        respond(json={"id": "{{ event.getRequest().params.id }}"}),
        trigger=on_web("things/{id}"),
        synchronous=True,
    )
    expect(tenant.web("things/7"), 200)

    assert backtest(tenant, job)["counts"]["same"] == 1
    assert summaries(backtest(tenant, changed(job, 0, data={"a": 2}))) == {"start: what it starts changes: data.a": 1}
    assert summaries(backtest(tenant, changed(job, trigger=on_web("things/{key}")))) == {
        "the reply changes: json.id": 1
    }
    assert summaries(backtest(tenant, changed(job, trigger=on_web("elsewhere")))) == {"no longer matches": 1}


def test_a_before_job_is_replayed_on_what_it_was_asked_and_defers_no_further_than_it_did(tenant):
    expect(tenant.put("/operations/publish", json={}), 201)
    verdict = {"name": "decide", "type": "verdict", "status": "rejected"}
    job = saved(tenant, verdict, trigger={"type": "operation", "name": "publish", "when": "before"})
    expect(tenant.post("/operations/publish", json={}), 200)

    assert summaries(backtest(tenant, changed(job, 0, status="deferred", retry_after=1))) == {
        "status: success → waiting": 1,
        "verdict: rejected → deferred": 1,
    }


def test_a_change_in_a_secret_value_is_found_and_not_shown(tenant, remote):
    tenant.set("key", "the-secret-value", secret=True)
    expect(tenant.put("/entities/note", json={}), 201)
    remote.on("/echo", Answer(body={"said": "the-secret-value"}))

    def job_with(text):
        return [
            call("echo", remote.url("/echo"), method="POST", headers={"X-Key": text}, json={"key": text}),
            call(
                "again",
                remote.url(),
                method="POST",
                json={"key": text, "said": "{{ runData.get('echo').responseData }}"},
            ),
            {"name": "mail", "type": "send_email", "to": "ann@example.com", "subject": text, "body": text},
            {"name": "note", "type": "create_record", "entity": "note", "data": {"key": text}},
            {"name": "file", "type": "create_file", "filename": "a.txt", "content": text},
        ]

    job = saved(tenant, *job_with("{{ siteData.get('key') }}"))
    assert tenant.ended(tenant.start("main"))["status"] == "success"

    report = backtest(tenant, changed(job, actions=job_with("{{ siteData.get('key') | upper }}")))
    assert {each["action"] for each in report["differences"]} == {"echo", "again", "mail", "note", "file"}
    assert "echo: the request changes: headers.x-key (secret), json (secret)" in summaries(report)
    assert "secret-value" not in json.dumps(report).lower()


def test_a_sensitive_result_stays_masked_in_a_draft_that_drops_the_mark(tenant, remote):
    fetch = call("fetch", remote.on("/pin", Answer(body={"pin": "4711-0815"})))
    job = saved(tenant, fetch | {"sensitive": True})
    tenant.ended(tenant.start("main"))

    tell = call("tell", remote.url(), json="{{ runData.get('fetch').responseData }}")
    for actions in ([fetch, tell], [fetch | {"accept_status": "201"}]):
        report = backtest(tenant, changed(job, actions=actions))
        assert report["differences"]
        assert "4711-0815" not in json.dumps(report)


def test_a_replay_that_does_not_end_as_the_batch_did_is_not_called_the_same(tenant):
    tenant.set("needed", 1)
    job = saved(tenant, render("use", "{{ siteData.get('needed') | required }}"))
    tenant.ended(tenant.start("main"))
    expect(tenant.delete("/site-data/needed"), 204)

    assert summaries(backtest(tenant, job)) == {"the saved job replays to error, but really ended success": 1}


def test_a_huge_loop_is_unknown(tenant):
    job = saved(tenant, render("a"))
    tenant.ended(tenant.start("main", list(range(100_000))))

    report = backtest(tenant, changed(job, actions=[loop("each", render("a"))]))
    assert summaries(report) == {"each: the items are past a dry run's limit of 10,000": 1}


def test_it_keeps_to_its_tenant_and_its_time(tenant, other_tenant):
    job = {"name": "new", "trigger": on_event("order"), "actions": [render("a")]}
    tenant.dispatched(tenant.publish("order"))

    assert summaries(backtest(tenant, job)) == {"newly matches": 1}
    assert backtest(tenant, job, since="2h", until="1h")["counts"]["read"] == 0
    assert backtest(other_tenant, job)["counts"]["read"] == 0
    expect(tenant.get("/hooks/new"), 404)


def test_the_command_joins_the_pages_and_shows_an_example_of_each_difference(tenant, remote, tmp_path, monkeypatch):
    monkeypatch.setattr("hookline_cli.backtesting.PAGE_EVENTS", 2)
    job = saved(tenant, call("send", remote.url(), json={"n": 1}), trigger=on_event("order"))
    publish_all(tenant, "order", range(3))
    file = tmp_path / "job.json"

    def hookline(draft, *options):
        file.write_text(json.dumps({"kind": "job"} | draft))
        environment = {"HOOKLINE_URL": tenant.url, "HOOKLINE_API_KEY": tenant.key}
        return CliRunner().invoke(app, ["backtest", str(file), *options], env=environment, catch_exceptions=False)

    same, draft = hookline(job, "--strict"), changed(job, 0, json={"n": 2})
    assert (same.exit_code, same.stdout.splitlines()[-1]) == (0, "No difference. Nothing was sent or stored.")
    assert "2 of 3 events" in same.stderr
    different = hookline(draft, "--since", "1h", "--strict")
    assert (different.exit_code, different.stdout.count("such as batch")) == (1, 1)
    assert "3 × send: the request changes: json.n" in different.stdout
    assert json.loads(hookline(draft, "--json", "--limit", "1").stdout)["counts"]["different"] == 1


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ({"job": {"name": "a", "trigger": {"type": "job"}, "actions": [{"name": "b"}]}}, "job.actions.0.type"),
        ({"job": "name: [a"}, "job"),
        ({"job": 7}, "job"),
        ({"since": "last week"}, "since"),
        ({"since": "9999-01-01"}, "since"),
        ({"cursor": "1-2-3"}, "cursor"),
    ],
)
def test_bad_input_is_named(tenant, given, path):
    asked = {"job": "{name: a, trigger: {type: job}, actions: []}"} | given
    assert [error["path"] for error in expect(tenant.post("/dry-runs/backtests", json=asked), 422)["errors"]] == [path]


def test_tests_run_on_a_draft_with_the_saved_definitions_and_no_real_secret(tenant):
    tenant.set("url", "https://crm.example")
    tenant.set("key", "the-secret-value", secret=True)
    send = call("send", "{{ siteData.get('url') }}", headers={"X-Key": "{{ siteData.get('key') }}"})
    text = "name: one\nrun:\nresponses: [{action: send}]\nexpect:\n  requests:\n    - url: https://other.example\n"
    as_json = {"name": "two", "run": {}, "files": {"a": {"file": "notes.txt"}}, "expect": {"status": "success"}}
    job = {"name": "new", "trigger": {"type": "job"}, "actions": [send]}

    [failed] = expect(tenant.post("/dry-runs/tests", json={"job": job, "tests": text}), 200)["tests"]
    [failure] = failed["failures"]
    assert (failure["line"], failure["diff"]) == (6, ["- url: https://other.example", "+ url: https://crm.example"])
    assert failed["actual"]["requests"][0]["headers"] == {"x-key": "stand-in-for-key"}
    [invalid] = expect(tenant.post("/dry-runs/tests", json={"job": job, "tests": [as_json]}), 200)["tests"]
    assert (invalid["status"], invalid["failures"][0]["path"]) == ("invalid", "files.a.file")


def test_it_says_how_the_output_changes(tenant):
    job = saved(tenant, trigger=on_event("order"), output={"n": "{{ event.getData() }}", "same": 1})
    publish_all(tenant, "order", [0, 2])
    report = backtest(tenant, changed(job, output={"n": "{{ event.getData() * 2 }}", "same": 1}))
    assert (summaries(report), report["counts"]["same"]) == ({"the output changes: n": 1}, 1)
