from fastapi import APIRouter, Request, Response

from hookline.core.catalog.definitions import Kind
from hookline.features.agents.library import accept_agent
from hookline.features.review import agent_warnings
from hookline.model.agent import Agent
from hookline_gateway.api.callers.access import Admin
from hookline_gateway.api.definitions.library import (
    add_deleting_route,
    add_reading_routes,
    as_stored,
    document_view,
    read_named,
    saved_reply,
)
from hookline_gateway.api.protocol.exchange import takes

router = APIRouter(prefix="/agents", tags=["agents"])
add_reading_routes(router, Kind.AGENT)
add_deleting_route(router, Kind.AGENT)


@router.put("/{name}", openapi_extra=takes(Agent))
async def save_agent(caller: Admin, name: str, request: Request) -> Response:
    """`api_key` is the name of a site data key, and not the key itself."""
    agent = accept_agent(await read_named(request, name))
    saved = await caller.editor.save(caller.tenant, Kind.AGENT, name, as_stored(agent))
    warnings = [warning._asdict() for warning in agent_warnings(agent, saved.catalog.neighbours)]
    return saved_reply(saved, document_view(saved.row) | {"warnings": warnings})
