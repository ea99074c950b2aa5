import pytest

from hookline.features.installed.action_types import installed_action_types
from hookline.features.review import accept_job
from hookline.model.errors import InvalidError
from hookline.model.limits import Limits
from tests.support.actions import call, loop, parallel, trigger

URL = "https://shop.example"
LONG = {"for_seconds": 60}


def accept(*actions, **settings):
    job = {"name": "main", "trigger": {"type": "job"}, "actions": list(actions), **settings}
    return accept_job(job, installed_action_types(), Limits())


def upsert(match):
    return {"name": "a", "type": "upsert_record", "entity": "e", "match": match, "data": {}}


@pytest.mark.parametrize(
    ("action", "path", "message"),
    [
        (parallel("a", []), "branches", "must be 2 to 32 branches, not 1"),
        (parallel("a", *[[]] * 33), "branches", "not 33"),
        (parallel("a", [], [{"name": "b", "type": "approval"}]), "branches.1.actions.0.type", "a loop or a parallel"),
        (parallel("a", [call("b", URL)], [call("b", URL)]), "branches.1.actions.0.name", "already the name"),
        (call("a", URL, poll={}), "poll.until", "is required"),
        (call("a", URL, poll=True), "poll", "must be a mapping"),
        (call("a", URL, poll={"until": "true", "evry": 1}), "poll.evry", "did you mean 'every'"),
        (call("a", URL, poll={"until": "true", "every": 0}), "poll.every", "from 1 to 2,592,000"),
        (call("a", URL, retries=11), "retries", "write {for_seconds: 86400}"),
        (call("a", URL, retries={}), "retries.for_seconds", "is required"),
        (call("a", URL, retries={"for_seconds": 2_592_001}), "retries.for_seconds", "from 1 to 2,592,000"),
        (call("a", URL, retries=LONG | {"statuses": "5xx"}), "retries.statuses", "a pattern such as 2**"),
        (call("a", URL, retries=LONG | {"statuses": [503]}), "retries.statuses", "with commas"),
        (upsert({"a": 1, "b": 2}), "match", "one key"),
        (upsert("{{ x }}"), "match", "one key"),
        (upsert({"a": {"gt": 1}}), "match", "must give its field a value"),
        (trigger("a", "b", wait="done"), "wait", "'none' or 'success'"),
    ],
)
def test_a_wrong_setting_is_named(action, path, message):
    with pytest.raises(InvalidError) as refusal:
        accept(action)
    [fault] = refusal.value.faults
    assert fault.path == f"actions.0.{path}"
    assert message in fault.message


@pytest.mark.parametrize(
    "action",
    [
        parallel("a", [], []),
        call("a", URL, poll={"until": "true"}),
        call("a", URL, retries=LONG),
        loop("a", source={"request": {"url": URL, "retries": LONG}}),
        loop("a", until="true"),
        upsert({"id": 1}),
        {"name": "a", "type": "create_record", "entity": "e", "id": "1", "data": {}},
        trigger("a", "b", wait="none"),
        call("a", "", connection="crm"),
        call("a", URL, file="a.pdf"),
        call("a", URL, cookies=False),
        call("a", URL, auth={"type": "standard_webhooks", "secret": "key"}),
        loop("a", source={"file": "a.csv"}),
        loop("a", source={"request": {"url": URL}, "next_query": "none"}),
        {"name": "a", "type": "render_pdf", "template": "", "filename": "a.pdf"},
    ],
)
def test_what_the_first_release_cannot_read_waits_for_the_upgrade(action):
    assert [feature.level for feature in accept(loop("around", action)).needs()] == [1]


def test_so_does_an_output_but_not_a_plain_job():
    assert [len(list(accept(**each).needs())) for each in ({"output": 1}, {"publish_output": False})] == [1, 1]
    assert list(accept(loop("a", call("b", URL, retries=3), trigger("c", "d"))).needs()) == []
