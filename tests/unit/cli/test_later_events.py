"""A job's test sends the events that the job waits for, or is cancelled by."""

import json

import pytest
from typer.testing import CliRunner

from hookline_cli.main import app
from tests.support.actions import loop, render

BY_ID = {"id": "{{ event.getData().id }}"}
WAIT = {"name": "paid", "type": "wait_for_event", "event_type": "paid", "match": BY_ID, "timeout": 100, "look_back": 10}
CANCEL_ON = [{"event_type": "undo", "match": BY_ID}]


@pytest.fixture
def tested(tmp_path):
    def run(actions, test, **settings):
        job = {"kind": "job", "name": "main", "trigger": {"type": "event", "event_type": "order"}, "actions": actions}
        (tmp_path / "job.json").write_text(json.dumps(job | settings))
        written = {"name": "one", "event": {"data": {"id": 1, "parts": [1] * 6}}, "expect": {"matched": True}} | test
        written = {key: value for key, value in written.items() if value is not None}
        (tmp_path / "job.test.json").write_text(json.dumps(written))
        [result] = json.loads(CliRunner().invoke(app, ["test", str(tmp_path), "--json"]).stdout)["tests"]
        return result

    return run


def event(kind, after, number=1):
    return {"type": kind, "data": {"id": number}, "after": after}


@pytest.mark.parametrize(
    ("events", "status"),
    [
        ([], "waiting"),
        ([event("paid", 5, number=2)], "waiting"),
        ([event("paid", -11)], "waiting"),
        ([event("paid", -10)], "success"),
        ([event("paid", 0)], "success"),
        ([event("paid", 99)], "success"),
        ([event("paid", 101)], "error"),
        ([event("paid", 50), event("undo", 40)], "cancelled"),
        ([event("undo", -1)], "waiting"),
    ],
)
def test_each_event_comes_at_its_time(tested, events, status):
    assert tested([WAIT], {"events": events}, cancel_on=CANCEL_ON)["actual"]["status"] == status


def test_the_clock_moves_to_an_event_and_no_further_than_wait(tested):
    actions, events = [WAIT, render("at", "{{ now() }}")], [event("paid", 60)]
    assert tested(actions, {"events": events})["actual"]["results"]["at"]["content"].startswith("2030-01-01T09:01:00")
    assert tested(actions, {"events": events, "wait": 59})["actual"]["status"] == "waiting"


def test_an_approval_is_answered_before_a_later_cancel(tested):
    test = {"approvals": [{"action": "ask"}], "events": [event("undo", 5)]}
    actions = [{"name": "ask", "type": "approval"}, WAIT]
    actual = tested(actions, test, cancel_on=CANCEL_ON, on_cancel=[render("undo")])["actual"]
    assert actual["actions"] == {"ask": "success", "paid": "cancelled", "undo": "success"}


@pytest.mark.parametrize(
    ("kind", "actions"), [("paid", {"l": "success"}), ("undo", {"l": "cancelled", "u": "success"})]
)
def test_an_event_reaches_every_element(tested, kind, actions):
    each = loop("l", WAIT | {"timeout": 28_000}, source={"body": "parts"})
    result = tested([each], {"events": [event(kind, 5)]}, cancel_on=CANCEL_ON, on_cancel=[render("u")])
    assert result["actual"]["actions"] == actions


def test_a_records_change_is_given_as_upstream_sends_it(tested):
    wait = WAIT | {"event_type": "hookline.record.updated", "match": {"data.state": "paid"}}
    change = {"type": wait["event_type"], "data": {"entity": "invoice", "id": 7, "data": {"state": "paid"}}}
    assert tested([wait], {"events": [change]})["actual"]["results"]["paid"]["data"]["id"] == "7"
    assert tested([wait], {"events": [change | {"data": {}}]})["failures"][0]["path"] == "events.0.data.entity"


def test_an_event_that_no_job_awaits_is_a_slip(tested):
    [failure] = tested([WAIT], {"events": [event("payd", 1)]})["failures"]
    assert failure["path"] == "events.0.type" and "did you mean 'paid'?" in failure["message"]


IDS = render("ids", "{% for each in event.getEvents() %}{{ each.getData().id }}{% endfor %}")
GROUP = {"size": 3, "seconds": 60}
MEMBERS = {"group": [{"event": {"data": {"id": number}}} for number in (2, 3)]}


def test_a_group_has_the_events_that_pass_the_conditions(tested):
    result = tested([IDS], MEMBERS, group=GROUP, conditions=[{"criteria": {"id": {"gt": 1}}}])
    assert result["actual"]["results"] == {"ids": {"content": "23"}}


@pytest.mark.parametrize(
    ("group", "cause"),
    [(None, "it has no group"), (GROUP | {"size": 2}, "size is 2"), (GROUP | {"key": BY_ID["id"]}, "keys differ")],
)
def test_events_that_would_not_share_a_batch_fail_the_test(tested, group, cause):
    assert cause in tested([IDS], MEMBERS, group=group)["failures"][0]["message"]


def test_a_group_may_change_one_record_several_times(tested, tmp_path):
    (tmp_path / "entity.json").write_text(json.dumps({"kind": "entity", "name": "order"}))
    changes = [{"data": {"id": 2}, "previous": {"id": 1}}, {"data": {"id": 3}, "event": "deleted"}]
    test = {"event": None, "record": {"data": {"id": 1}}, "group": [{"record": each} for each in changes]}
    kinds = render("kinds", "{% for each in event.getEvents() %}{{ each.getType()[16:] }} {% endfor %}")
    trigger = {"type": "record", "entity": "order", "events": ["created", "updated", "deleted"]}
    result = tested([kinds], test, group=GROUP, trigger=trigger)
    assert result["actual"]["results"] == {"kinds": {"content": "created updated deleted "}}
