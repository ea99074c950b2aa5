"""`group`, and a debounce's `max_seconds`."""

import pytest

from hookline.adapters.blobs.payloads import MOST_INLINE_BYTES
from tests.integration.gateway.api.test_dry_runs import backtest, changed, summaries
from tests.support.actions import call, loop, on_event, render
from tests.support.client import action, cloud_event, expect
from tests.support.waiting import eventually

HOUR = 3_600
NUMBERS = render("a", "{% for each in event.getEvents() %}{{ each.getData().n }} {% endfor %}")


def save(tenant, *actions, **settings):
    tenant.save("j", *(actions or [NUMBERS]), trigger=on_event("x"), **settings)


def send(tenant, *numbers, **data):
    """One after another. Returns the batch that each event names."""
    return [next(iter(tenant.dispatched(tenant.publish("x", {"n": n, **data}))["batches"]), None) for n in numbers]


def numbers(tenant, batch):
    return [int(n) for n in action(tenant.ended(batch), "a")["result"]["content"].split()]


def test_a_full_group_runs_at_once_and_the_rest_wait_in_a_queued_batch(tenant):
    save(tenant, group={"size": 3, "seconds": HOUR}, conditions=[{"criteria": {"n": {"gt": 0}}}])
    first, unmatched, second, third, fourth = send(tenant, 1, 0, 2, 3, 4)
    assert first == second == third != fourth and unmatched is None
    assert numbers(tenant, first) == [1, 2, 3] and len(tenant.ended(first)["event_ids"]) == 3
    waiting = tenant.read(f"/batches/{fourth}")
    assert (waiting["status"], waiting["reason"]) == ("queued", "group: 3 events, or 3600 s after the first")


def test_a_group_that_does_not_fill_runs_after_its_time_and_a_manual_run_at_once(tenant):
    save(tenant, group={"size": 3, "seconds": 0.2})
    assert numbers(tenant, *send(tenant, 1)) == [1]
    save(tenant, group={"size": 3, "seconds": HOUR})
    assert numbers(tenant, tenant.start("j", {"n": 2})) == [2]


def test_every_event_of_a_burst_is_in_the_one_batch_that_it_names(tenant):
    save(tenant, group={"size": 20, "seconds": HOUR, "key": "{{ event.getData().n % 2 }}"})
    events = [cloud_event("x", {"n": n}) for n in range(120)]
    ids = expect(tenant.post("/events", json=events + events[:30]), 202)["event_ids"][:120]
    named = [tenant.dispatched(event_id)["batches"][0] for event_id in ids]
    for batch in set(named):
        assert sorted(found := numbers(tenant, batch)) == [n for n in range(120) if named[n] == batch]
        assert len(found) == 20 and len({n % 2 for n in found}) == 1


def test_elements_see_the_group_and_every_members_labels_find_it(tenant):
    source = {"template": "{% for each in event.getEvents() %}{{ loopHelper.add(each.getId()) }}{% endfor %}"}
    each = loop("l", NUMBERS, source=source)
    save(tenant, each, group={"size": 2, "seconds": HOUR}, labels={"n": "{{ event.getData().n }}"})
    batch, _ = send(tenant, 7, 8)
    assert tenant.ended(batch)["event_ids"] == [element["element"] for element in tenant.elements(batch)]
    assert [action(element, "a")["result"]["content"] for element in tenant.elements(batch)] == ["7 8 "] * 2
    assert [[found["id"] for found in tenant.items("/batches", label=f"n:{n}")] for n in (7, 8)] == [[batch]] * 2
    again = tenant.post(f"/batches/{batch}/rerun").json()["batch"]
    assert [found["id"] for found in tenant.items("/batches", label="n:8")] == [again, batch]


def test_large_events_join_too(tenant):
    save(tenant, group={"size": 2, "seconds": HOUR})
    assert numbers(tenant, send(tenant, 1, 2, padding="x" * MOST_INLINE_BYTES)[0]) == [1, 2]


def test_no_event_joins_a_batch_that_is_cancelled_or_of_an_older_version(tenant):
    save(tenant, group={"size": 3, "seconds": HOUR})
    cancelled, _ = send(tenant, 1, 2)
    expect(tenant.post(f"/batches/{cancelled}/cancel"), 202)
    assert len(tenant.ended(cancelled)["event_ids"]) == 2
    assert numbers(tenant, expect(tenant.post(f"/batches/{cancelled}/rerun"), 202)["batch"]) == [1, 2]
    [old] = send(tenant, 3)
    save(tenant, group={"size": 2, "seconds": HOUR})
    new, _ = send(tenant, 4, 5)
    assert (numbers(tenant, old), numbers(tenant, new)) == ([3], [4, 5])


@pytest.mark.parametrize("settings", [{}, {"group": {"size": 3, "seconds": 0.1}}])
def test_a_save_ends_or_shortens_the_time_of_a_group_that_is_gathering(tenant, settings):
    save(tenant, group={"size": 3, "seconds": HOUR})
    batch, _ = send(tenant, 1, 2)
    save(tenant, **settings)
    assert numbers(tenant, batch) == [1, 2]


def test_a_wait_takes_none_of_its_own_group(tenant):
    wait = {"name": "next", "type": "wait_for_event", "event_type": "x", "match": {"kind": "k"}}
    save(tenant, wait, group={"size": 2, "seconds": HOUR})
    batch, *_ = send(tenant, 1, 2, 3, kind="k")
    assert action(tenant.ended(batch), "next")["result"]["data"]["n"] == 3


def test_an_event_that_cancels_a_group_leaves_it_its_members(tenant):
    save(tenant, group={"size": 3, "seconds": HOUR}, cancel_on=[{"event_type": "undo", "match": {"n": 1}}])
    batch, _ = send(tenant, 1, 2)
    tenant.publish("undo", {"n": 1})
    assert (tenant.ended(batch)["status"], len(tenant.ended(batch)["event_ids"])) == ("cancelled", 2)


def test_the_first_event_gives_the_gates_keys(tenant):
    gate = {"limit": 1, "key": "{{ event.getData().n }}"}
    save(tenant, {"name": "ask", "type": "approval"}, group={"size": 2, "seconds": HOUR}, concurrency=gate)
    first, *_, second = send(tenant, 1, 2, 1, 3)
    eventually(lambda: tenant.read(f"/batches/{first}")["status"] == "waiting")
    eventually(lambda: tenant.read(f"/batches/{second}")["reason"].endswith("places for the key '1'"))


@pytest.mark.parametrize("failing", ["group", "throttle"])
def test_an_event_whose_key_fails_ends_in_a_batch_of_its_own(tenant, failing):
    gates = {"group": {"size": 2, "seconds": HOUR}, "throttle": {"limit": 9, "per_seconds": 1}}
    gates[failing]["key"] = "{{ 0 // event.getData().n }}"
    save(tenant, **gates)
    failed, first, _ = send(tenant, 0, 1, 2)
    assert f"{failing}.key" in tenant.ended(failed)["error"]["message"] and numbers(tenant, first) == [1, 2]


def test_a_rerun_has_the_same_events_less_those_that_no_longer_pass(tenant):
    first_of_all = render("first", "{{ event.getData().n }}")
    save(tenant, group={"size": 3, "seconds": HOUR})
    batch = tenant.ended(send(tenant, 1, 2, 3)[0])["id"]
    save(tenant, NUMBERS, first_of_all, group={"size": 3, "seconds": HOUR}, conditions=[{"criteria": {"n": {"gt": 1}}}])
    again = tenant.ended(expect(tenant.post(f"/batches/{batch}/rerun"), 202)["batch"])
    assert numbers(tenant, again["id"]) == [2, 3] and action(again, "first")["result"]["content"] == "2"
    assert again["warnings"] == [{"action": "conditions", "message": "left out 1 of the 3 events"}]


def test_a_backtest_replays_each_group_once_and_whole(tenant, remote):
    tell = call("tell", remote.url("/tell"), method="POST", json={"all": NUMBERS["template"]})
    job = tenant.save("j", tell, trigger=on_event("x"), group={"size": 3, "seconds": HOUR})
    for batch in send(tenant, *range(6)):
        tenant.ended(batch)
    report = backtest(tenant, job, limit=2)
    assert (summaries(report), report["counts"]["read"], report["counts"]["same"]) == ({}, 6, 2)
    choosy = changed(job, conditions=[{"criteria": {"n": {"ne": 4}}}])
    [difference] = backtest(tenant, choosy)["differences"]
    assert [(each["before"]["json"], each["after"]["json"]) for each in difference["examples"]] == [
        ({"all": "3 4 5 "}, {"all": "3 5 "})
    ]
    apart = "the job would not have these events in one batch: it has no group"
    assert summaries(backtest(tenant, changed(job, group=None))) == {apart: 2}


GROUP = {"size": 2, "seconds": 1}


@pytest.mark.parametrize(
    ("settings", "path", "cause"),
    [
        ({"group": GROUP, "debounce": {"seconds": 1}}, "group", "cannot go with debounce"),
        ({"group": GROUP, "synchronous": True}, "group", "its caller is waiting"),
        ({"group": GROUP, "trigger": {"type": "record", "entity": "e", "when": "before"}}, "group", "before job"),
        ({"group": GROUP, "trigger": {"type": "schedule", "frequency": "daily"}}, "group", "batch_size"),
        ({"group": GROUP | {"size": 1_001}}, "group.size", "1000"),
        ({"group": {"size": 2}}, "group.seconds", "required"),
        ({"debounce": {"seconds": 5, "max_seconds": 2}}, "debounce.max_seconds", "at least seconds, which is 5"),
        ({"concurrency": {"limit": 1, "on_error": "hodl"}}, "concurrency.on_error", "hold"),
    ],
)
def test_a_wrong_setting_is_named(tenant, settings, path, cause):
    [error] = expect(tenant.put("/hooks/j", json={"trigger": on_event("x"), "actions": [], **settings}), 422)["errors"]
    assert error["path"] == path and cause in error["message"].replace(",0", "0")


def test_a_key_that_is_no_template_is_warned_of(tenant):
    warnings = tenant.save("j", NUMBERS, trigger=on_event("x"), group=GROUP | {"key": "{{"})["warnings"]
    assert [warning["path"] for warning in warnings] == ["group.key"]
