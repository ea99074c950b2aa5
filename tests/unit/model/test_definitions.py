import pytest

from hookline.features.installed.action_types import installed_action_types
from hookline.model.errors import InvalidError
from hookline.model.job import parse_job
from hookline.model.limits import Limits

CALL = {"name": "call", "type": "http_request", "url": "https://crm.example"}


def job(**settings):
    return {"name": "sync", "trigger": {"type": "job"}, "actions": [CALL], **settings}


def call(**settings):
    return job(actions=[CALL | settings])


def loop(name, *actions):
    return {"name": name, "type": "loop", "source": {"body": ""}, "actions": list(actions)}


def faults(written, **limits):
    try:
        return list(parse_job(written, installed_action_types()).faults(Limits(**limits)))
    except InvalidError as error:
        return error.faults


@pytest.mark.parametrize(
    ("written", "path", "message"),
    [
        ([], "", "must be a mapping"),
        ({"name": "sync", "actions": []}, "trigger", "is required"),
        (job(synchronus=True), "synchronus", "did you mean 'synchronous'?"),
        (job(**{"\ud800": 1}), "\\ud800", "unknown setting"),
        (job(name="a b"), "name", "letters, digits"),
        (job(name=".."), "name", "letters, digits"),
        (job(active="yes"), "active", "must be a valid boolean, not 'yes'"),
        (job(trigger="web"), "trigger", "must be a mapping with a type"),
        (job(trigger={}), "trigger.type", "is required: one of"),
        (job(trigger={"type": ["web"]}), "trigger.type", "unknown trigger type"),
        (job(trigger={"type": "web", "path": "a/../b"}), "trigger.path", "not '..'"),
        (job(trigger={"type": "web", "path": "{id}/{id}"}), "trigger.path", "{id} twice"),
        (job(trigger={"type": "web", "path": "a", "auth": "github"}), "trigger.auth.secret", "is required"),
        (job(trigger={"type": "web", "path": "a", "dedupe": "x"}, synchronous=True), "trigger.dedupe", "asynchronous"),
        (job(conditions=[{}]), "conditions.0", "exactly one of criteria, expression, template"),
        (job(conditions=[{"expression": "a", "template": "b"}]), "conditions.0", "exactly one of"),
        (call(type="http_reqest"), "actions.0.type", "did you mean 'http_request'?"),
        (call(timeout=5), "actions.0.timeout", "from 10 to 120, not 5"),
        (call(retries=True), "actions.0.retries", "whole number"),
        (call(url={"{ a }": None}), "actions.0.url", "put quotes around"),
        (job(actions=[loop("each", CALL | {"retries": 11})]), "actions.0.actions.0.retries", "from 0 to 10"),
        (job(on_error=[loop("each", CALL)]), "on_error.0.actions.0.name", "already the name of actions.0"),
    ],
)
def test_a_fault_has_its_path_and_says_what_was_expected(written, path, message):
    [fault] = faults(written)
    assert fault.path == path
    assert message in fault.message


def test_all_faults_are_told_at_once():
    written = job(order="first", actions=[CALL | {"timeout": 1}, {"type": "stop"}])
    assert [fault.path for fault in faults(written)] == ["actions.0.timeout", "actions.1.name", "order"]


@pytest.mark.parametrize("timeout", [10, 120, 30.0, "30", "{{ event.getData().seconds }}"])
def test_a_number_may_be_written_in_any_plain_way_or_as_a_template(timeout):
    assert faults(call(timeout=timeout)) == []


@pytest.mark.parametrize("limit", ["max_actions", "max_action_nesting"])
def test_a_job_past_a_limit_names_its_setting(limit):
    written = job(actions=[loop("outer", loop("inner", CALL))])
    assert faults(written, **{limit: 3}) == []
    [fault] = faults(written, **{limit: 2})
    assert fault.path == "actions.0.actions.0.actions.0"
    assert f"HOOKLINE_{limit.upper()}" in fault.message
