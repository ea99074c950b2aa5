"""Asks a model through OpenAI's Chat Completions API, which most other servers offer too."""

from openai import AsyncOpenAI, Omit, omit
from openai.resources.chat import AsyncCompletions
from openai.types.shared_params import ResponseFormatJSONSchema

from hookline.features.agents.exchange import Connection, Question, Reply
from hookline.features.agents.providers.transport import UNSENT_KEY, guarded_client
from hookline.model.agent import Agent

DEFAULT_BASE_URL = "https://api.openai.com/v1"


async def ask(agent: Agent, question: Question, connection: Connection) -> Reply:
    headers = {"Authorization": f"Bearer {connection.api_key}"} if connection.api_key else {}
    async with guarded_client(connection, headers) as http_client:
        client = AsyncOpenAI(
            api_key=UNSENT_KEY, base_url=agent.base_url or DEFAULT_BASE_URL, max_retries=0, http_client=http_client
        )
        completion = await AsyncCompletions(client).create(
            model=agent.model,
            messages=[{"role": "system", "content": question.instructions}, {"role": "user", "content": question.data}],
            response_format=_response_format(question),
            max_completion_tokens=agent.max_tokens or omit,
        )
        choice, usage = completion.choices[0], completion.usage
        is_refused = choice.message.refusal or choice.finish_reason == "content_filter"
        return Reply(
            text=choice.message.refusal or choice.message.content or "",
            ending="refused" if is_refused else "cut_off" if choice.finish_reason == "length" else "complete",
            input_tokens=usage.prompt_tokens if usage else None,
            output_tokens=usage.completion_tokens if usage else None,
        )


def _response_format(question: Question) -> ResponseFormatJSONSchema | Omit:
    if question.schema is None:
        return omit
    # Not `strict`, which refuses any schema that has an optional property.
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": question.schema}}
