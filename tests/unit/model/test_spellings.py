"""Other ways to write a setting, which people bring from other tools."""

from datetime import UTC, datetime

import jsonschema_rs
import pytest

from hookline.features.installed.action_types import installed_action_types
from hookline.features.schedules.timetable import Timetable
from hookline.file_schema import file_schema
from hookline.language.documents import build_roots, yaml_tokens
from hookline.model.errors import InvalidError
from hookline.model.job import parse_job, without_annotations
from hookline.model.limits import Limits
from hookline.model.times import format_time, to_ms

TYPES = installed_action_types()
ANCHORS = """\
x-call: &call {type: http_request, url: "https://crm.example", retries: 3}
---
kind: job
name: sync
x-headers: &headers {x-team: sales}
trigger: {type: schedule, cron: "@daily", notify: {to: "a@example.com, b@example.com"}}
priority: none
actions:
  - {<<: *call, name: push, headers: *headers}
"""


def job(**settings):
    return parse_job({"name": "sync", "trigger": {"type": "job"}, "actions": [], **settings}, TYPES)


def schedule(**settings):
    return job(trigger={"type": "schedule", **settings}).trigger


@pytest.mark.parametrize(
    ("nickname", "first"),
    [
        ("@hourly", "2031-03-12T11:00"),
        ("@daily", "2031-03-13T00:00"),
        (" @Midnight\n", "2031-03-13T00:00"),
        ("@weekly", "2031-03-16T00:00"),  # a Sunday
        ("@monthly", "2031-04-01T00:00"),
        ("@yearly", "2032-01-01T00:00"),
        ("@annually", "2032-01-01T00:00"),
    ],
)
def test_a_cron_nickname(nickname, first):
    now = to_ms(datetime(2031, 3, 12, 10, 30, tzinfo=UTC))
    assert format_time(Timetable(schedule(cron=nickname), now).next_after(now)).startswith(first)


@pytest.mark.parametrize("cron", ["@reboot", "@every 5m", "@dayly"])
def test_another_nickname_is_refused_with_the_known_ones(cron):
    with pytest.raises(InvalidError, match=r"trigger\.cron: .*@hourly, @daily"):
        schedule(cron=cron)


@pytest.mark.parametrize(
    ("written", "recipients"),
    [
        ("a@x.example, b@x.example", ["a@x.example", "b@x.example"]),
        ("a@x.example;b@x.example, \r\nc@x.example,", ["a@x.example", "b@x.example", "c@x.example"]),
        ("Lee, Ann <a@x.example>", ["Lee, Ann <a@x.example>"]),
        ("Lee, Ann <a@x.example>, , Bo <b@x.example>", ["Lee, Ann <a@x.example>", "Bo <b@x.example>"]),
        ('"a@old, \\"A\\"" <a@x.example>, b@x.example', ['"a@old, \\"A\\"" <a@x.example>', "b@x.example"]),
        ("p1, a@x.example, p2, p3", ["p1", "a@x.example", "p2", "p3"]),
        (["Lee, Ann <a@x.example>"], ["Lee, Ann <a@x.example>"]),
    ],
)
def test_the_recipients_of_a_notice(written, recipients):
    assert schedule(frequency="daily", notify={"to": written}).notify.to == recipients


def test_no_priority_is_medium():
    assert job(priority="none").priority == "medium"


def test_keys_for_anchors_are_dropped_at_the_top_only():
    [root] = build_roots(yaml_tokens(ANCHORS), Limits())
    [push] = parse_job(root.value, TYPES).actions
    assert (push.retries, push.headers, root.line_of("priority")) == (3, {"x-team": "sales"}, 7)
    assert without_annotations({"x-a": 1, "name": "a"}) == {"name": "a"}
    with pytest.raises(InvalidError, match="unknown setting 'x-a'"):
        job(trigger={"type": "job", "x-a": 1})


def test_an_editor_takes_them_all():
    [root] = build_roots(yaml_tokens(ANCHORS), Limits())
    assert jsonschema_rs.validator_for(file_schema(TYPES)).is_valid([{"x-a": 1}, root.value | {"x-a": 1}])
