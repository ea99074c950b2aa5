"""The client libraries, over the client that jobs use, against a server on loopback."""

import sys
from ipaddress import ip_network

import pytest

from hookline.adapters.http.client import HttpClient
from hookline.features.agents.exchange import AgentError, Connection
from hookline.features.agents.prompting import question_for
from hookline.features.agents.providers.loading import load_provider
from hookline.model.agent import Agent
from hookline.model.limits import Limits
from tests.support.models import Anthropic, OpenAi
from tests.support.recorder import Recorder


@pytest.fixture(params=[OpenAi, Anthropic])
def model(request):
    with Recorder() as remote:
        model = request.param(remote)
        model.says("hello")
        yield model


async def ask(model, allow=("127.0.0.1/32",), api_key=None, **settings):
    url = model.remote.url(model.base_path)
    agent = Agent(name="a", provider=model.provider, model="small", base_url=url, **settings)
    provider = await load_provider(agent.provider)
    async with HttpClient([ip_network(network) for network in allow], Limits()) as http:
        return await provider(agent, question_for(agent, "", None), Connection(http, api_key, 30))


async def test_the_egress_guard_holds(model):
    with pytest.raises(AgentError, match="HOOKLINE_EGRESS_ALLOW"):
        await ask(model, allow=())
    assert not model.remote.requests


@pytest.mark.parametrize("api_key", [None, "the-tenants-key"])
async def test_nothing_of_the_environment_is_sent_or_followed(model, monkeypatch, api_key):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "ambient")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "Authorization: ambient\nX-Other: ambient")
    with Recorder() as elsewhere:
        for name in ("http_proxy", "all_proxy", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
            monkeypatch.setenv(name, elsewhere.url())
        monkeypatch.setenv("no_proxy", "")
        assert (await ask(model, api_key=api_key)).text == "hello"
    assert not elsewhere.requests and model.heard()[0] == api_key
    assert "ambient" not in str(model.requests[0].headers)


@pytest.mark.parametrize("schema", [{}, {"type": ["string", "null"]}, {"type": "object", "properties": {"a": True}}])
async def test_any_schema_can_be_asked_for(model, schema):
    await ask(model, output_schema=schema)
    assert "JSON Schema" in model.heard()[1]


async def test_a_missing_library_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "hookline.features.agents.providers.openai_chat", raising=False)
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(AgentError, match=r"install hookline\[agents\]"):
        await load_provider("openai")
