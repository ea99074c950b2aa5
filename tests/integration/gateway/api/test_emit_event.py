"""Events that a job emits to the tenant's jobs, and the grants of topics."""

import pytest

from tests.support.actions import call, fail, loop, on_event, render
from tests.support.client import action, expect
from tests.support.waiting import eventually

ID = "{{ event.getData().id }}"


def emit(name="tell", event_type="ready", **settings):
    return {"name": name, "type": "emit_event", "event_type": event_type, **settings}


def test_an_emitted_event_starts_children_in_the_same_trace(tenant):
    seen = "{{ event.getData().id }} {{ event.getAttributes().subject }} {{ event.getSourceHook().name }}"
    tenant.save("next", render("a", seen), trigger=on_event("ready"))
    parent = tenant.run(emit(data={"id": ID}, subject="order-" + ID), data={"id": 7}, labels={"order": ID})
    event_id = action(parent, "tell")["result"]["event_id"]
    [child] = tenant.batches_of(event_id)
    assert action(child, "a")["result"]["content"] == "7 order-7 main"
    assert (child["parent"], child["depth"], child["trigger"]) == (parent["id"], 1, "event")
    assert (child["trace_id"], child["labels"]) == (parent["trace_id"], {"order": "7"})
    event = tenant.dispatched(event_id)
    assert (event["data"], event["source"]) == ({"id": 7}, f"/tenants/{tenant.name}/jobs/main")


def test_a_retry_does_not_emit_again_and_each_element_emits_once(tenant):
    tenant.save("next", trigger=on_event("ready"))
    batch = tenant.run(emit(), loop("each", emit("inner")), fail("last"), data=[1, 2, 3])
    tenant.retry(batch["id"])
    tenant.batches_of(tenant.publish("ready"))
    eventually(lambda: len(tenant.items("/batches", parent=batch["id"])) == 4)
    assert len(tenant.items("/events", type="ready")) == 5


def test_a_job_that_feeds_itself_is_warned_and_stops_at_the_depth_limit(tenant):
    saved = tenant.save("again", emit("aside", "unheard"), emit(), trigger=on_event("rea*"))
    assert [(each["code"], each["path"]) for each in saved["warnings"]] == [("recursion", "actions.1")]
    tenant.publish("ready")
    [last] = eventually(lambda: tenant.items("/batches", status="error"))
    assert (last["depth"], last["error"]["action"], last["error"]["code"]) == (16, "tell", "limit")


def test_secret_data_reaches_the_child_and_is_shown_nowhere(tenant, remote):
    tenant.set("key", "hunter22", secret=True)
    tenant.save("next", call("use", remote.url("/"), method="POST", json=ID), trigger=on_event("ready"))
    parent = tenant.run(emit(data={"id": "{{ siteData.get('key') | upper }}"}))
    event_id = action(parent, "tell")["result"]["event_id"]
    [child] = tenant.batches_of(event_id)
    assert [each.json() for each in remote.requests] == ["HUNTER22"]
    assert "HUNTER22" not in str(
        [tenant.dispatched(event_id), child, tenant.log(child["id"]), tenant.log(parent["id"])]
    )


@pytest.mark.parametrize(
    ("settings", "code", "message"),
    [
        ({"event_type": "{{ 'hookline' }}.record.created"}, "invalid", "must not start with 'hookline.'"),
        ({"event_type": "{{ '' }}"}, "invalid", "event_type is empty"),
        ({"subject": "{{ siteData.get('key') }}"}, "invalid", "subject read a secret"),
        ({"subject": "{{ 'x' * 2001 }}"}, "limit", "subject is past the limit"),
        ({"topic": "granted", "key": "{{ siteData.get('key') }}"}, "invalid", "key read a secret"),
        ({"topic": "{{ 'a b' }}"}, "invalid", "topic must be 1 to 249"),
        ({"topic": "others"}, "forbidden", "/outlets/others"),
        ({"topic": "granted", "data": ["{{ 'x' * 1000000 }}"]}, "limit", "HOOKLINE_MAX_OUTLET_BYTES"),
    ],
)
def test_what_cannot_be_emitted_fails_the_action(operator, tenant, other_tenant, settings, code, message):
    tenant.set("key", "hunter22", secret=True)
    expect(operator.put(f"/tenants/{tenant.name}/outlets/granted"), 201)
    expect(operator.put(f"/tenants/{other_tenant.name}/outlets/others"), 201)
    error = tenant.run(emit(**settings))["error"]
    assert (error["code"], message in error["message"]) == (code, True), error
    assert [outlet["waiting"] for outlet in tenant.items("/outlets")] == [0]


@pytest.mark.parametrize(
    ("settings", "path", "message"),
    [
        ({"event_type": "hookline.batch.failed"}, "event_type", "Hookline's own"),
        ({"event_type": " "}, "event_type", "is empty"),
        ({"topic": "a/b"}, "topic", "letters, digits"),
        ({"key": "k"}, "key", "give topic too"),
    ],
)
def test_a_wrong_setting_is_refused_on_save(tenant, settings, path, message):
    refusal = tenant.put("/hooks/main", json={"trigger": {"type": "job"}, "actions": [emit(**settings)]})
    [fault] = expect(refusal, 422)["errors"]
    assert (fault["path"], message in fault["message"]) == (f"actions.0.{path}", True), fault


def test_the_operator_grants_and_revokes_a_topic(operator, tenant):
    outlets = f"/tenants/{tenant.name}/outlets"
    assert [operator.put(f"{outlets}/{topic}").status_code for topic in ("b", "a", "b")] == [201, 201, 200]
    assert [each["topic"] for each in operator.items(outlets, limit=1)] == ["a", "b"]
    assert tenant.items("/outlets") == operator.items(outlets)
    expect(operator.put(f"{outlets}/a b"), 422)
    expect(operator.put(f"{outlets}/c", json={"format": "debezium"}), 422)
    expect(operator.put("/tenants/nobody/outlets/a"), 404)
    expect(operator.delete(f"{outlets}/a"), 204)
    expect(operator.get(f"{outlets}/a"), 404)
    assert tenant.run(emit(topic="a"))["error"]["code"] == "forbidden"


def test_a_test_shows_what_is_emitted_and_runs_the_jobs_that_it_starts(tenant):
    tenant.save("next", trigger=on_event("ready"))
    actions = [emit(data={"id": ID}, subject=ID), emit("out", topic="not-granted", key=ID)]
    tests = """
name: both
run: {data: {id: 7}}
expect:
  emitted: [{action: tell, type: ready, subject: 7, data: {id: 7}}, {topic: not-granted, key: 7}]
  batches: [{job: main}, {job: next, data: {id: 7}}]
---
{name: none, run: {data: {id: 7}}, expect: {emitted: []}}
"""
    job = {"name": "main", "trigger": {"type": "job"}, "actions": actions}
    report = expect(tenant.post("/dry-runs/tests", json={"job": job, "tests": tests}), 200)
    assert [test["status"] for test in report["tests"]] == ["passed", "failed"], report
    assert tenant.items("/events") == []


def test_a_backtest_tells_when_an_emitted_event_changes(tenant):
    job = tenant.save("main", emit(data={"id": ID}), trigger=on_event("order"), labels={"order": ID})
    tenant.batches_of(tenant.publish("order", {"id": 7}))

    def differences(draft):
        report = expect(tenant.post("/dry-runs/backtests", json={"job": draft}), 200)
        assert report["counts"]["replayed"] == 1
        return [each["summary"] for each in report["differences"] + report["unknown"]]

    assert differences(job) == []
    assert differences(job | {"actions": [emit(data={"id": 0})]}) == ["tell: the event changes: data.id"]
