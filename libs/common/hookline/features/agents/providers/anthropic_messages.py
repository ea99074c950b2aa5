"""Asks a model through Anthropic's Messages API."""

from anthropic import AsyncAnthropic, Omit, omit, transform_schema
from anthropic.resources.messages import AsyncMessages
from anthropic.types import OutputConfigParam, Usage

from hookline.features.agents.exchange import Connection, Question, Reply
from hookline.features.agents.providers.transport import UNSENT_KEY, guarded_client
from hookline.model.agent import Agent

DEFAULT_BASE_URL = "https://api.anthropic.com"
DEFAULT_MAX_TOKENS = 4_096
API_VERSION = "2023-06-01"


async def ask(agent: Agent, question: Question, connection: Connection) -> Reply:
    headers = {"anthropic-version": API_VERSION} | ({"x-api-key": connection.api_key} if connection.api_key else {})
    async with guarded_client(connection, headers) as http_client:
        client = AsyncAnthropic(
            api_key=UNSENT_KEY,
            base_url=agent.base_url or DEFAULT_BASE_URL,
            max_retries=0,
            timeout=connection.timeout_s,
            open_telemetry=False,
            http_client=http_client,
        )
        message = await AsyncMessages(client).create(
            model=agent.model,
            system=question.instructions,
            messages=[{"role": "user", "content": question.data}],
            output_config=_output_config(question),
            max_tokens=agent.max_tokens or DEFAULT_MAX_TOKENS,
            timeout=connection.timeout_s,
        )
        is_cut_off = message.stop_reason in ("max_tokens", "model_context_window_exceeded")
        return Reply(
            text="".join(block.text for block in message.content if block.type == "text"),
            ending="refused" if message.stop_reason == "refusal" else "cut_off" if is_cut_off else "complete",
            input_tokens=_input_tokens(message.usage) if message.usage else None,
            output_tokens=message.usage.output_tokens if message.usage else None,
        )


def _input_tokens(usage: Usage) -> int:
    """Includes cached tokens, which this API counts separately and OpenAI's does not."""
    return usage.input_tokens + (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)


def _output_config(question: Question) -> OutputConfigParam | Omit:
    if question.schema is None:
        return omit
    try:
        return {"format": {"type": "json_schema", "schema": transform_schema(question.schema)}}
    except (ValueError, TypeError, AssertionError):
        return omit  # beyond what the API can enforce: the instructions quote it, and the answer is checked anyway
