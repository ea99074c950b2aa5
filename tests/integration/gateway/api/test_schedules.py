import json
from datetime import UTC, datetime

import pytest

from tests.support.actions import call, fail, loop, on_event, render, trigger, when
from tests.support.client import action, expect, statuses
from tests.support.smtp import new_email
from tests.support.waiting import eventually

EACH_ITEM = {"type": "list", "items": "{{ event.getData() }}"}


def schedule(**settings):
    return {"type": "schedule", **({} if "cron" in settings else {"frequency": "ignore"}), **settings}


def ended(tenant, run):
    return eventually(lambda: (found := tenant.read(f"/runs/{run}", wait=5))["status"] != "running" and found)


def run_of(tenant, data=None):
    return ended(tenant, expect(tenant.post("/hooks/main/run", json={"data": data}), 202)["run"])


def batches(tenant, **query):
    """Oldest first."""
    return [tenant.ended(batch["id"]) for batch in eventually(lambda: tenant.items("/batches", **query))[::-1]]


def text(stream, name="a"):
    return action(stream, name)["result"]["content"]


def counts(run):
    return run["status"], run["total_batches"], run["batches_processed"], run["errors"]


def make_due(tenant):
    edit = {"next_run_at": datetime.now(UTC).isoformat()}
    return expect(tenant.patch("/hooks/main/schedule", json=edit), 200)["next_run_at"]


@pytest.mark.parametrize(
    ("settings", "path", "words"),
    [
        ({"frequency": None}, "frequency", "is required"),
        ({"cron": "* * * * *", "frequency": "daily"}, "cron", "give one"),
        ({"cron": "0 0 31 2 *"}, "cron", "never fires"),
        ({"cron": "0 0 */31 * 1#2"}, "cron", "never fires"),
        ({"cron": "* * * * * *"}, "cron", "five fields"),
        ({"timezone": "Europe/Berln"}, "timezone", "did you mean 'Europe/Berlin'"),
        ({"timezone": "../\0"}, "timezone", "unknown time zone"),
        ({"starts_at": "31.1.2030"}, "starts_at", "ISO 8601"),
        ({"batch_size": 0}, "batch_size", "1"),
        ({"source": {"type": "query"}}, "source.entity", "is required"),
        ({"notify": {"to": "a@@b"}}, "notify.to.0", "not a valid address"),
        ({"frequency": "daily", "next_job": "main"}, "next_job", "frequency: ignore"),
    ],
)
def test_refused_with_its_path(tenant, settings, path, words):
    [error] = expect(tenant.put("/hooks/main", json={"trigger": schedule(**settings), "actions": []}), 422)["errors"]
    assert error["path"] == f"trigger.{path}"
    assert words in error["message"]


def test_a_next_job_cannot_be_given_a_clock_later(tenant):
    tenant.save("main", trigger=schedule(next_job="next"))
    refused = expect(tenant.put("/hooks/next", json={"trigger": schedule(frequency="daily"), "actions": []}), 422)
    assert "next_job of 'main'" in refused["detail"]


def test_the_clock_fires_at_the_edited_time(tenant, other_tenant):
    shows = render("a", "{{ run.id }} {{ run.scheduled_at }} {{ batch.index }}")
    tenant.save("main", shows, trigger=schedule(frequency="daily"))
    due = make_due(tenant)
    [batch] = batches(tenant, job="main")
    assert (batch["trigger"], text(batch)) == ("schedule", f"{batch['run']} {due} 0")
    assert counts(ended(tenant, batch["run"])) == ("success", 1, 1, 0)
    expect(other_tenant.get(f"/runs/{batch['run']}"), 404)
    state = tenant.read("/hooks/main/schedule")
    assert state["last_run_at"] >= due
    assert state["upcoming"][0] == state["next_run_at"] > due

    tenant.save("main", trigger=schedule(frequency="daily"))
    assert tenant.read("/hooks/main/schedule") == state
    for far in ("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00"):
        tenant.read("/hooks/main/schedule", **{"from": far})
        expect(tenant.patch("/hooks/main/schedule", json={"next_run_at": far}), 422)
    tenant.save("main")
    expect(tenant.get("/hooks/main/schedule"), 404)


@pytest.mark.parametrize("batch_size", [1, 3])
def test_each_record_is_the_events_record_whatever_the_batch_size(tenant, batch_size):
    tenant.put("/entities/item", json={}).raise_for_status()
    tenant.post("/records/item/import", json=[{"n": n} for n in range(6)]).raise_for_status()
    source = {"type": "query", "entity": "item", "criteria": {"n": {"gt": "{{ event.getData() }}"}}, "order": "-n"}
    mark = {"name": "mark", "type": "update_record", "source": "event", "data": {"seen": "{{ event.getData().n }}"}}
    tenant.save(
        "main",
        fail("draft", published=False),
        loop("nested", mark, source={"body": "n"}),
        trigger=schedule(source=source, batch_size=batch_size),
        conditions=[{"criteria": {"n": {"ne": 3}}}],
    )
    assert counts(run_of(tenant, 0)) == ("success", *[5 if batch_size == 1 else 2] * 2, 0)
    assert [record["data"].get("seen") for record in tenant.items("/records/item")] == [None, 1, 2, None, 4, 5]


def test_a_retried_batch_is_counted_once(tenant):
    tenant.save("wrap", render("a", "{{ event.getData().errors }}"))
    settings = {"trigger": schedule(source=EACH_ITEM, batch_size=2, wrap_up_job="wrap"), "on_error": [render("sorry")]}
    needs_setting = render("no", "{{ siteData.get('mended') | required }}")
    tenant.save("main", when("bad", "event.getData() == 3", needs_setting), **settings)
    run = run_of(tenant, [1, 2, 3, 4])
    assert counts(run) == ("error", 2, 2, 1)
    [failed] = batches(tenant, run=run["id"], status="error")
    third, fourth = tenant.elements(failed["id"])
    assert (statuses(third)["sorry"], fourth["status"]) == ("success", "success")
    tenant.retry(failed["id"])
    assert counts(ended(tenant, run["id"])) == ("error", 2, 2, 1)
    tenant.set("mended", True)
    tenant.retry(failed["id"])
    assert counts(ended(tenant, run["id"])) == ("success", 2, 2, 0)
    assert [(text(batch), batch["run"]) for batch in batches(tenant, job="wrap")] == [("1", run["id"])]


def test_a_failed_wrap_up_fails_the_run_and_the_contact_hears_of_it(operator, smtp):
    with operator.new_tenant(contact=(contact := new_email())) as tenant:
        tenant.save("wrap", fail("no"))
        tenant.save("main", trigger=schedule(source=EACH_ITEM, wrap_up_job="wrap", notify={"when": "finish"}))
        assert counts(run_of(tenant, [])) == ("skipped", 0, 0, 0)
        assert counts(run_of(tenant, [1, 2])) == ("error", 2, 2, 1)
        lines = smtp.to(contact).mail.get_content().splitlines()
        assert {"Batches processed: 2", "Errors: 1", "Total batches: 2", "Status: error"} <= set(lines)
        assert len(tenant.items("/messages")) == 1


def test_a_faulty_source_switches_the_job_off_until_it_is_mended(tenant):
    tenant.save("alarm", render("a", "{{ event.getData().job }}"), trigger=on_event("hookline.schedule.disabled"))
    hourly = schedule(frequency="hourly", source={"type": "query", "entity": "gone"})
    tenant.save("main", trigger=hourly)
    due = make_due(tenant)
    assert [text(batch) for batch in batches(tenant, job="alarm")] == ["main"]
    state = tenant.read("/hooks/main/schedule")
    assert (state["active"], state["next_run_at"], state["last_run_at"]) == (False, due, None)
    assert "gone" in state["last_run_error"]
    expect(tenant.post("/hooks/main/run"), 409)

    tenant.put("/entities/gone", json={}).raise_for_status()
    tenant.save("main", trigger=hourly)
    assert eventually(lambda: (now := tenant.read("/hooks/main/schedule"))["last_run_at"] and not now["last_run_error"])


@pytest.mark.parametrize("settings", [{}, {"batch_size": 2}, {"input_as_list": True}], ids=str)
def test_secret_items_stay_masked(tenant, remote, settings):
    tenant.set("tokens", ["hush-hush"], secret=True)
    source = {"type": "list", "items": "{{ siteData.get('tokens') }}"}
    post = call("a", remote.url("/a"), method="POST", json="{{ event.getData() | json_encode }}")
    tenant.save("main", post, trigger=schedule(source=source, **settings))
    [batch] = batches(tenant, run=run_of(tenant)["id"])
    assert b"hush-hush" in remote.received("/a")[0].body
    assert "hush-hush" not in json.dumps([batch, tenant.log(batch["id"]), tenant.elements(batch["id"])])


def test_calls_from_a_parallel_loop_each_get_a_run(tenant):
    source = {"type": "data", "data": {"n": "{{ event.getData() }}"}}
    tenant.save("called", render("a", "{{ event.getData().n }}"), trigger=schedule(source=source, overlap="allow"))
    caller = tenant.run(loop("each", trigger("go", "called", data="{{ loopElement }}")), data=[1, 2, 3])
    runs = [ended(tenant, action(each, "go")["result"]["targetRun"]) for each in tenant.elements(caller["id"])]
    assert [text(batches(tenant, run=run["id"])[0]) for run in runs] == ["1", "2", "3"]


def test_a_job_that_follows_itself_stops_at_the_depth_limit(tenant):
    assert [each["code"] for each in tenant.save("main", trigger=schedule(next_job="main"))["warnings"]] == [
        "recursion"
    ]
    run_of(tenant)
    assert "depth" in eventually(lambda: tenant.read("/runs", job="main")["items"][0]["reason"])
    assert [run["status"] for run in tenant.items("/runs", limit=5)] == ["success"] * 17


def test_a_sources_warning_reaches_the_first_batch_or_else_the_run(tenant):
    source = {"type": "list", "items": "{{ range('1,5'|int + event.getData())|list }}"}
    tenant.save("main", render("a", "x"), trigger=schedule(source=source, batch_size=1))
    first, second = sorted(batches(tenant, run=run_of(tenant, 2)["id"]), key=lambda batch: not batch["warnings"])
    [warning] = first["warnings"]
    assert (warning["action"], second["warnings"]) == ("trigger", [])
    assert warning["message"].startswith("trigger.source.items: |int gave 0")
    assert run_of(tenant, 0)["reason"] == f"the source had no items; {warning['message']}"
