import jsonschema_rs
import pytest

from hookline.features.agents.exchange import AgentError, Reply
from hookline.features.agents.prompting import Answer, question_for, read_answer
from hookline.model.agent import Agent
from hookline.model.limits import Limits

NESTED_NUMBERS = {
    "$defs": {"n": {"type": "integer"}},
    "type": "array",
    "items": {"anyOf": [{"$ref": "#/$defs/n"}, {"$ref": "#"}]},
}


def agent(**settings):
    return Agent(name="a", provider="openai", model="small", **settings)


def read(text, **settings):
    return read_answer(
        agent(**settings), Reply(text=text, ending="complete", input_tokens=1, output_tokens=1), Limits()
    )


@pytest.mark.parametrize("rest", [{}, {"escalate": None}])
def test_references_hold_inside_the_envelope(rest):
    schema = question_for(agent(output_schema=NESTED_NUMBERS, escalate=bool(rest)), "", None).schema
    assert jsonschema_rs.is_valid(schema, {"result": [1, [2]], **rest})
    assert not jsonschema_rs.is_valid(schema, {"result": [1, ["2"]], **rest})


@pytest.mark.parametrize(
    ("text", "settings", "answer"),
    [
        (' {"escalate": "why"}\n', {}, Answer('{"escalate": "why"}')),
        ('```json\n{"a": 1}\n```', {"output_schema": {"type": "object"}}, Answer({"a": 1})),
        ('{"result": [1], "escalate": "why"}', {"output_schema": NESTED_NUMBERS}, Answer([1])),
        ('{"result": "yes", "escalate": ""}', {"escalate": True}, Answer("yes")),
        ('{"result": "yes", "escalate": "why"}', {"escalate": True}, Answer(escalation="why")),
    ],
)
async def test_what_an_answer_means(text, settings, answer):
    assert await read(text, **settings) == answer


@pytest.mark.parametrize("text", ["", "[]", '{"result": null, "escalate": null}', '{"result": NaN}'])
async def test_an_answer_with_neither_result_nor_handover_fails(text):
    with pytest.raises(AgentError, match="the answer"):
        await read(text, escalate=True)
