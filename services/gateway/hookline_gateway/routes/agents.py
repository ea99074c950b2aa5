from fastapi import APIRouter, Request, Response

from hookline.agents.library import accept_agent
from hookline.model.agent import Agent
from hookline.store.definitions import Kind
from hookline_gateway.access import Admin
from hookline_gateway.exchange import takes
from hookline_gateway.library import add_deleting_route, add_reading_routes, read_named, save_document

router = APIRouter(prefix="/agents", tags=["agents"])
add_reading_routes(router, Kind.AGENT)
add_deleting_route(router, Kind.AGENT)


@router.put("/{name}", openapi_extra=takes(Agent))
async def save_agent(caller: Admin, name: str, request: Request) -> Response:
    """`api_key` is the name of a site data key, and not the key itself."""
    return await save_document(caller, Kind.AGENT, name, accept_agent(await read_named(request, name)))
