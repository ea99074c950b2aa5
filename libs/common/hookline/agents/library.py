"""What is checked when an agent is saved, and of its results."""

from collections.abc import Iterable

from hookline.http.urls import parse_url
from hookline.model.agent import Agent
from hookline.model.definition import parse_definition
from hookline.model.errors import Fault, InvalidError, MalformedError
from hookline.model.records import Entity
from hookline.model.values import Json
from hookline.records.schemas import accept_entity, check_data


def accept_agent(written: Json) -> Agent:
    agent = parse_definition(Agent, written)
    if agent.base_url is not None and (fault := _base_url_fault(agent.base_url)):
        raise InvalidError([Fault("base_url", fault)])
    try:
        _as_entity(agent)
    except InvalidError as error:
        raise _under("output_schema", error.faults) from None
    return agent


def check_result(agent: Agent, result: Json) -> None:
    try:
        check_data(_as_entity(agent), result)
    except InvalidError as error:
        raise _under("result", error.faults) from None


def _base_url_fault(base_url: str) -> str | None:
    try:
        target = parse_url(base_url)
    except MalformedError as error:
        return str(error)
    if target.authorization or "?" in base_url or "#" in base_url:
        return "may hold no credentials, query or fragment; a key goes into site data, and api_key names it"
    return None


def _as_entity(agent: Agent) -> Entity:
    """So that a schema means the same, within the same bounds, for results as for records."""
    return accept_entity({"name": "result", "schema": agent.output_schema})


def _under(root: str, faults: Iterable[Fault]) -> InvalidError:
    return InvalidError([Fault(".".join([root, *path.split(".")[1:]]), message) for path, message in faults])
