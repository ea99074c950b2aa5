import json

import pytest

from tests.support.actions import fail, loop, render
from tests.support.client import action, expect
from tests.support.models import USAGE, Anthropic, OpenAi
from tests.support.recorder import Answer

KEY = "the-key-of-the-model"
TOPIC = {"type": "object", "properties": {"topic": {"enum": ["billing", "other"]}}, "required": ["topic"]}


@pytest.fixture(params=[OpenAi, Anthropic])
def model(request, remote):
    return request.param(remote)


@pytest.fixture
def one_model(remote):
    return OpenAi(remote)


def save_agent(tenant, model, **settings):
    tenant.set("model-key", KEY, secret=True)
    agent = {"provider": model.provider, "model": "small", "base_url": model.remote.url(model.base_path)}
    tenant.put("/agents/triage", json=agent | {"api_key": "model-key"} | settings).raise_for_status()


def ask(**settings):
    return {"name": "ask", "type": "ai_agent", "agent": "triage", **settings}


def error_of(tenant, **settings):
    return tenant.run(ask(**settings))["error"]["message"]


def handed_over(tenant, model, **settings):
    save_agent(tenant, model, escalate=True, output_schema=TOPIC)
    model.says({"result": None, "escalate": "It is a legal threat"})
    tenant.save("main", ask(**settings))
    return tenant.read(f"/batches/{tenant.start('main')}", wait=30)


def test_the_library_keeps_each_tenants_agents(tenant, other_tenant, remote):
    agent = {"provider": "openai", "model": "small", "base_url": remote.url()}
    assert [warning["path"] for warning in tenant.save("j", ask())["warnings"]] == ["actions.0.agent"]
    assert "no agent 'triage'" in tenant.ended(tenant.start("j"))["error"]["message"]
    saved = expect(tenant.put("/agents/triage", json=agent), 201)
    assert expect(tenant.put("/agents/triage", json=tenant.read("/agents/triage")), 200) == saved
    assert saved.pop("warnings") == []
    assert tenant.items("/agents") == [saved] and not tenant.save("j", ask())["warnings"]
    expect(other_tenant.get("/agents/triage"), 404)
    expect(tenant.delete("/agents/triage"), 204)
    expect(tenant.get("/agents/triage"), 404)


def test_bad_agents_and_places_are_refused_by_path(tenant):
    def paths(url, body):
        return [error["path"] for error in expect(tenant.put(url, json=body), 422)["errors"]]

    for bad, path in [
        ({"provider": "other"}, "provider"),
        ({"base_url": "127.0.0.1"}, "base_url"),
        ({"base_url": "http://me:word@127.0.0.1"}, "base_url"),
        ({"output_schema": {"type": "text"}}, "output_schema.type"),
    ]:
        assert paths("/agents/a", {"provider": "openai", "model": "small"} | bad) == [path]
    job = {"trigger": {"type": "job"}}
    assert paths("/hooks/j", job | {"actions": [ask()], "synchronous": True}) == ["actions.0.type"]
    assert paths("/hooks/j", job | {"actions": [loop("l", ask())]}) == ["actions.0.actions.0.type"]


def test_data_goes_apart_from_the_instructions_with_secrets_masked(tenant, model):
    save_agent(tenant, model, instructions="You sort mail.")
    model.says(f"Billing, {KEY}")
    earlier = render("plain", "hello"), render("derived", "{{ siteData.get('model-key') | upper }}")
    batch = tenant.run(*earlier, ask(instructions="Name the topic."), data={"text": f"Grüße \ud800 {KEY}"})
    key, instructions, data, schema = model.heard()
    assert (key, schema) == (KEY, None)
    assert instructions.startswith("You sort mail.\n\nName the topic.") and "Grüße" not in instructions
    assert data["event"] == {"text": "Grüße \ud800 ***"}
    assert data["results"] == {name: action(batch, name)["result"] for name in ("plain", "derived")}
    assert KEY not in model.requests[0].body.decode().lower()
    assert action(batch, "ask")["result"] == {"result": "Billing, ***", "usage": USAGE, "escalated": False}


def test_chosen_data_is_masked_field_by_field(tenant, one_model):
    save_agent(tenant, one_model)
    one_model.says("ok")
    secret = "{{ siteData.get('model-key') | upper }}"
    for written, sent in [
        ({"n": "{{ event.getData() }}", "more": [secret, 2]}, {"n": 5, "more": ["***", 2]}),
        ("Order {{ event.getData() }}", "Order 5"),
        (secret, "***"),
    ]:
        tenant.run(ask(data=written), data=5)
        assert one_model.heard()[2] == sent
    assert "no secret is sent" in error_of(tenant, instructions=secret) and len(one_model.requests) == 3


def test_a_structured_answer_is_logged_and_never_asked_for_again(tenant, model):
    save_agent(tenant, model, output_schema=TOPIC)
    model.says({"topic": "billing"})
    failed = tenant.run(ask(), fail("use"))
    tenant.save("main", ask(), render("use", "{{ runData.get('ask').result.topic }}"))
    expect(tenant.post("/rebuild"), 200)
    assert "billing" in json.dumps(action(tenant.retry(failed["id"], latest_version=True), "use")["result"])
    assert len(model.requests) == 1 and model.heard()[3]["properties"] == TOPIC["properties"]
    assert KEY not in json.dumps(tenant.log(failed["id"]))


def test_each_unusable_answer_names_its_cause(tenant, model):
    save_agent(tenant, model, output_schema=TOPIC)
    for answer, cause in [
        ({"topic": "weather"}, "does not fit output_schema: result.topic"),
        ("Sure!", "not valid JSON"),
        (model.answer('{"top', "cut_off"), "max_tokens"),
        (model.answer("No.", "refused"), "refused to answer: No."),
        (Answer(401, {"error": f"bad key {KEY}"}), 'HTTP status 401: {"error": "bad key ***"}'),
        (Answer(307, headers={"Location": model.remote.url("/moved")}), "HTTP status 307"),
        (Answer(body=b"<html>"), "not in the provider's format"),
        (Answer(body={"other": 1}), "not in the provider's format"),
    ]:
        model.says(answer)
        assert cause in error_of(tenant)
    assert len(model.remote.requests) == 8


def test_only_passing_failures_are_tried_again(tenant, one_model):
    save_agent(tenant, one_model)
    one_model.says(Answer(429, headers={"Retry-After": "0"}), "fine", Answer(400))
    assert action(tenant.run(ask(retries=3)), "ask")["attempts"] == 2
    assert "400" in error_of(tenant, retries=3) and len(one_model.requests) == 3


def test_a_slow_model_times_out(tenant, one_model):
    save_agent(tenant, one_model)
    with one_model.remote.holding(one_model.path):
        assert "timeout after 1 s" in error_of(tenant, timeout=1)


def test_a_save_warns_until_the_key_is_there(tenant):
    agent = {"provider": "openai", "model": "small", "api_key": "model-key"}
    [warning] = expect(tenant.put("/agents/triage", json=agent), 201)["warnings"]
    assert (warning["code"], warning["path"]) == ("unknown_reference", "api_key")
    expect(tenant.put("/site-data/model-key", json={"value": "hush", "secret": True}), 201)
    assert expect(tenant.put("/agents/triage", json=agent), 200)["warnings"] == []


def test_a_key_in_place_of_its_name_is_neither_sent_nor_quoted(tenant, one_model):
    save_agent(tenant, one_model, api_key="sk-pasted")
    error = error_of(tenant)
    assert "no site data of that name" in error and "sk-pasted" not in error and not one_model.requests
    save_agent(tenant, one_model, api_key="model-kee")
    assert "no site data 'model-kee'" in error_of(tenant)


def test_a_refused_handover_says_why(tenant, model):
    batch = handed_over(tenant, model)
    answer = {"approved": False, "comment": "Not ours", "question": batch["question"]}
    expect(tenant.post(f"/batches/{batch['id']}/resume", json=answer), 202)
    assert tenant.ended(batch["id"])["error"]["message"] == "the agent handed over, and admin refused: Not ours"


def test_a_persons_data_becomes_the_result(tenant, model):
    batch = handed_over(tenant, model)
    assert (batch["status"], batch["reason"]) == ("waiting", "agent 'triage' handed over: It is a legal threat")
    expect(tenant.post(f"/batches/{batch['id']}/resume", json={"data": {"topic": "other"}}), 202)
    ended = tenant.ended(batch["id"])
    assert action(ended, "ask")["result"] == {"result": {"topic": "other"}, "usage": USAGE, "escalated": True}
    assert len(model.requests) == 1 and not ended["warnings"]


def test_a_handover_may_get_an_odd_answer_a_refusal_or_none(tenant, one_model):
    def after(answer):
        batch = handed_over(tenant, one_model)["id"]
        expect(tenant.post(f"/batches/{batch}/resume", json=answer), 202)
        return tenant.ended(batch)

    odd = after({"data": "legal"})
    assert action(odd, "ask")["result"]["result"] == "legal" and "output_schema" in odd["warnings"][0]["message"]
    assert "refused" in after({"approved": False})["error"]["message"]
    assert "timeout" in tenant.ended(handed_over(tenant, one_model, escalation_timeout=1)["id"])["error"]["message"]
    assert len(one_model.requests) == 3
