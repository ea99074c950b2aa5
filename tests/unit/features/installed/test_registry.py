from importlib.metadata import EntryPoint
from textwrap import dedent
from uuid import uuid4

import pytest

from hookline.extension import ActionError
from hookline.features.installed.action_types import ENTRY_POINT, action_types_with
from hookline.features.review import accept_job
from hookline.model.errors import InvalidError
from hookline.model.limits import Limits

HEAD = "from typing import Literal\nfrom hookline.extension import *\n"
GREET = "class Greet(ActionType):\n    type: Literal['greet']\n"
RUN = "    async def run(self, context): return Done()\n"


@pytest.fixture
def entry(tmp_path, monkeypatch):
    def entry(source, name="greet"):
        module = f"extension_{uuid4().hex}"
        (tmp_path / f"{module}.py").write_text(HEAD + dedent(source))
        monkeypatch.syspath_prepend(tmp_path)
        return EntryPoint(name, f"{module}:Greet", ENTRY_POINT)

    return entry


def accept(*entries):
    job = {"name": "j", "trigger": {"type": "job"}, "actions": [{"name": "a", "type": "greet"}]}
    return accept_job(job, action_types_with(entries), Limits()).actions[0]


def refusal(*entries):
    with pytest.raises(InvalidError) as refused:
        accept(*entries)
    [(path, message)] = refused.value.faults
    assert path == "actions.0.type"
    return message


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_library", "No module named 'absent_library'"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("Greet = 1", "is not a subclass"),
        (GREET, "must define async def run"),
        (GREET + RUN.replace("async ", ""), "must define async def run"),
        (GREET.replace("'greet'", "'other'") + RUN, 'must declare type: Literal["greet"]'),
        (GREET + RUN + "    triggers = ('webb',)", "did you mean 'web'?"),
        (GREET + RUN + "    triggers = 'web'", "as a tuple"),
    ],
)
def test_a_broken_extension_is_logged_and_named_on_save(entry, caplog, source, cause):
    assert cause in refusal(entry(source)) and cause in caplog.text


def test_neither_of_two_claims_wins(entry):
    one, other = entry(GREET + RUN), entry(GREET + RUN)
    message = refusal(one, other)
    assert one.value in message and other.value in message


def test_a_built_in_type_stays(entry, caplog):
    types = action_types_with([entry(GREET.replace("'greet'", "'stop'") + RUN, name="stop")])
    assert types["stop"].__module__ == "hookline.core.actions.stop" and "may not replace a built-in type" in caplog.text


def test_triggers_hold_beside_a_types_own_faults(entry):
    source = GREET + RUN + "    triggers = ('web', 'event')\n    def faults(self, place): yield from ()"
    assert refusal(entry(source)) == "greet runs only under a trigger of type web or event, not job"


@pytest.mark.parametrize(("outcome", "cause"), [("None", "returned NoneType"), ("Done({1})", "is not JSON")])
async def test_what_is_no_outcome_fails_the_action(entry, outcome, cause):
    with pytest.raises(ActionError, match=cause):
        await accept(entry(GREET + RUN.replace("Done()", outcome))).run(None)
