"""What is checked when an agent is saved, and of its results."""

from hookline.adapters.http.urls import parse_url
from hookline.features.records.schemas import check_schema, check_value
from hookline.model.agent import Agent
from hookline.model.definition import parse_definition
from hookline.model.errors import Fault, InvalidError, MalformedError
from hookline.model.values import Json, dump_json


def accept_agent(written: Json) -> Agent:
    agent = parse_definition(Agent, written)
    if agent.base_url is not None and (fault := _base_url_fault(agent.base_url)):
        raise InvalidError([Fault("base_url", fault)])
    check_schema("output_schema", agent.output_schema)
    return agent


def check_result(agent: Agent, result: Json) -> None:
    check_value("result", dump_json(agent.output_schema), result)


def _base_url_fault(base_url: str) -> str | None:
    try:
        target = parse_url(base_url)
    except MalformedError as error:
        return str(error)
    if target.authorization or "?" in base_url or "#" in base_url:
        return "may hold no credentials, query or fragment; a key goes into site data, and api_key names it"
    return None
