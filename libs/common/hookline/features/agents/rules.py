"""The rules for saving an agent, and the check of a result against its `output_schema`."""

from hookline.adapters.http.urls import parse_url
from hookline.core.catalog.search import Neighbours
from hookline.features.definitions.rules import Rules
from hookline.features.records.schemas import check_schema, check_value
from hookline.features.review import agent_warnings
from hookline.model.action import Notice
from hookline.model.agent import Agent
from hookline.model.errors import Fault, InvalidError, MalformedError
from hookline.model.kinds import AGENT
from hookline.model.values import Json, dump_json


class AgentRules(Rules[Agent]):
    applies_to = AGENT

    def check(self, parsed: Agent) -> None:
        if parsed.base_url is not None and (fault := _base_url_fault(parsed.base_url)):
            raise InvalidError([Fault("base_url", fault)])
        check_schema("output_schema", parsed.output_schema)

    def warnings(self, parsed: Agent, name: str, neighbours: Neighbours) -> list[Notice]:
        return agent_warnings(parsed, neighbours)


async def check_result(agent: Agent, result: Json) -> None:
    await check_value("result", dump_json(agent.output_schema), result)


def _base_url_fault(base_url: str) -> str | None:
    try:
        target = parse_url(base_url)
    except MalformedError as error:
        return str(error)
    if target.authorization or "?" in base_url or "#" in base_url:
        return "may hold no credentials, query or fragment; a key goes into site data, and api_key names it"
    return None
