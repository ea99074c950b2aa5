import copy
import random

import pytest

from hookline.features.definitions.accepting import accept
from hookline.features.installed.action_types import installed_action_types
from hookline.features.review import accept_job
from hookline.model.errors import InvalidError
from hookline.model.kinds import AGENT
from hookline.model.limits import Limits
from tests.support.actions import call, loop, render, when

URL = "https://crm.example"
DELAY = {"name": "wait", "type": "delay", "seconds": 5}
VERDICT = {"name": "no", "type": "verdict", "status": "rejected"}


def job(*actions, **settings):
    return {"name": "sync", "trigger": {"type": "job"}, "actions": list(actions), **settings}


def paths(written):
    try:
        accept_job(written, installed_action_types(), Limits())
    except InvalidError as error:
        return sorted(fault.path for fault in error.faults)
    return []


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (job(call("a", URL, retrys=1, timeout=5), titel="A"), "actions.0.retrys actions.0.timeout titel"),
        (
            job(call("a", URL, timeout=5), render("a"), DELAY, synchronous=True),
            "actions.0.timeout actions.1.name actions.2.type",
        ),
        (job(call("a", URL, timeout=5, body="", json={})), "actions.0 actions.0.timeout"),
        (job({"name": "a", "type": "http_reqest"}, render("a"), order="1"), "actions.0.type actions.1.name order"),
        (job({"name": "a", "type": "http_request"}, 5, render("a")), "actions.0.url actions.1 actions.2.name"),
        (
            job(loop("l", when("c", "true", render("l", once=1)))),
            "actions.0.actions.0.branches.0.actions.0.name actions.0.actions.0.branches.0.actions.0.once",
        ),
        (job(call("a", URL, headers={"a.b": []}), render("a")), "actions.0.headers.a.b actions.1.name"),
        (job(DELAY, trigger={"type": "schedule", "cron": "x"}, synchronous=True), "actions.0.type trigger.cron"),
        (
            job(VERDICT, trigger={"type": "schedule", "cron": "@daily", "notify": {"to": "a@"}}),
            "actions.0.type trigger.notify.to.0",
        ),
        (job(render("a"), render("a"), name="a b"), "actions.1.name name"),
    ],
)
def test_one_fault_hides_no_other(written, expected):
    assert paths(written) == expected.split()


@pytest.mark.parametrize(
    ("written", "path"),
    [
        (job({"name": "a", "type": "http_request", "urll": URL}), "actions.0.urll"),
        (job({"name": "a", "type": "render_template", "tempalte": "x"}), "actions.0.tempalte"),
        (job(render("a", tempalte="x")), "actions.0.tempalte"),
        (job(render("a", template=[])), "actions.0.template"),
        (job(loop("a", source={"body": 5})), "actions.0.source.body"),
        (job(trigger={"type": "schedule", "crn": "@daily"}), "trigger.crn"),
        (job(VERDICT, trigger={"type": "record", "entity": "e", "when": "befor"}), "trigger.when"),
    ],
)
def test_one_mistake_is_one_fault(written, path):
    assert paths(written) == [path]


def test_any_damage_gives_faults_and_leaves_the_document_as_it_was():
    chance = random.Random(5)
    sound = job(loop("l", when("c", "true", call("a", URL, headers={"A": "b"}), otherwise=[render("r")])), DELAY)
    for _ in range(300):
        written = copy.deepcopy(sound)
        for _ in range(3):
            part = written
            while isinstance(
                part[key := chance.choice(list(part) if isinstance(part, dict) else range(len(part)))], dict | list
            ):
                if not part[key] or chance.random() < 0.1:
                    break
                part = part[key]
            part[key] = chance.choice([None, 5, [], {}, [5], {"": 1}, {"a.0": {}}])
        before = copy.deepcopy(written)
        paths(written)
        assert written == before


@pytest.mark.parametrize("pasted", ["sk-ant/Zq81+hush==", "sk-" + "Zq81" * 40, 81818181])
def test_no_fault_quotes_a_credential_given_in_place_of_its_key(pasted):
    with pytest.raises(InvalidError, match="api_key: must be the name of a site data key") as agent:
        accept(AGENT, "a", {"provider": "openai", "model": "m", "api_key": pasted}, {}, Limits())
    signed = job(trigger={"type": "web", "path": "a", "auth": {"type": "github", "secret": pasted}})
    with pytest.raises(InvalidError, match="secret: must be the name") as web:
        accept_job(signed, installed_action_types(), Limits())
    assert "81" not in f"{agent.value} {web.value}"
