"""What a save says of a wrong `wait_for_event`, `cancel_on` or `on_cancel`."""

import pytest

from hookline.features.installed.action_types import installed_action_types
from hookline.features.review import accept_job
from hookline.model.errors import InvalidError
from hookline.model.limits import Limits
from tests.support.actions import render

PATTERN = {"event_type": "paid", "match": {"id": 1}}
WAIT = {"name": "w", "type": "wait_for_event", **PATTERN}


def accept(*actions, **settings):
    job = {"name": "j", "trigger": {"type": "job"}, "actions": list(actions), **settings}
    return accept_job(job, installed_action_types(), Limits())


def faults(*actions, **settings):
    with pytest.raises(InvalidError) as refusal:
        accept(*actions, **settings)
    return dict(refusal.value.faults)


@pytest.mark.parametrize(
    ("wrong", "path", "says"),
    [
        ({"event_type": "paid.*"}, "event_type", "cannot have a wildcard"),
        ({"event_type": ["a", "{{ b }}"]}, "event_type.1", "cannot be a template"),
        ({"event_type": []}, "event_type", "must list 1 to 16 types, not 0"),
        ({"event_type": 5}, "event_type", "must be text"),
        ({"event_type": "hookline.record.update"}, "event_type", "did you mean 'hookline.record.updated'?"),
        ({"match": {}}, "match", "must have 1 to 8 paths"),
        ({"match": dict.fromkeys("abcdefghi", 1)}, "match", "not 9"),
        ({"match": "id"}, "match", "must be a mapping"),
        ({"match": {"a..b": 1}}, "match.a..b", "is not a dotted path"),
        ({"match": {"{{ a }}": 1}}, "match.{{ a }}", "a path cannot be a template"),
        ({"match": {"id": None}}, "match.id", "but is missing or null"),
        ({"match": {"id": {"gt": 1}}}, "match.id", "but is a mapping"),
    ],
)
def test_a_wrong_pattern_is_refused_where_it_stands(wrong, path, says):
    found = faults(WAIT | wrong, cancel_on=[PATTERN | wrong])
    assert found.keys() == {f"actions.0.{path}", f"cancel_on.0.{path}"}
    assert all(says in message for message in found.values())


@pytest.mark.parametrize("wrong", [{"timeout": 0}, {"look_back": 604_801}, {"on_timeout": "skip"}, {"lookback": 1}])
def test_a_wrong_setting_of_a_wait_is_refused(wrong):
    assert list(faults(WAIT | wrong)) == [f"actions.0.{next(iter(wrong))}"]


def test_a_synchronous_job_cannot_wait_and_on_cancel_shares_the_jobs_names():
    assert "cannot wait for an event" in faults(WAIT, synchronous=True)["actions.0.type"]
    assert "already the name of actions.0" in faults(render("a"), on_cancel=[render("a")])["on_cancel.0.name"]


@pytest.mark.parametrize("settings", [{"on_error": [WAIT]}, {"cancel_on": []}, {"on_cancel": []}])
def test_each_needs_an_upgraded_cluster(settings):
    assert list(accept(render("a"), **settings).needs())
