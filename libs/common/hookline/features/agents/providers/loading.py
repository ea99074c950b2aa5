"""Loads a provider's client library when an agent first needs it."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable

from hookline.features.agents.exchange import AgentError, Connection, Question, Reply
from hookline.model.agent import Agent
from hookline.model.error_codes import NOT_INSTALLED

Ask = Callable[[Agent, Question, Connection], Awaitable[Reply]]

_MODULES = {
    "openai": "hookline.features.agents.providers.openai_chat",
    "anthropic": "hookline.features.agents.providers.anthropic_messages",
}


async def load_provider(name: str) -> Ask:
    try:
        module = await asyncio.to_thread(importlib.import_module, _MODULES[name])  # seconds, the first time
    except ImportError as error:
        raise AgentError(
            f"this process lacks the agents extra ({error}): install hookline[agents] wherever jobs run",
            diagnosis=NOT_INSTALLED,
        ) from None
    ask: Ask = module.ask
    return ask
