"""Entities, operations and agents: definitions that are edited as YAML."""

from typing import NamedTuple

from starlette.responses import Response

from hookline_gateway.console.careful_writes import delete_as_opened
from hookline_gateway.console.drafts import as_text, save_draft, saved_notice
from hookline_gateway.console.showing import url
from hookline_gateway.console.visits import Area, Visit

area = Area()


class Kind(NamedTuple):
    name: str
    plural: str  # its path, in the API and in the console
    starter: str


_ENTITY = """\
kind: entity
name: person
schema:
  type: object
  required: [email]
  properties:
    email: {type: string}
    name: {type: string}
unique: [email]
"""
_OPERATION = """\
kind: operation
name: content.publish
description: The CMS asks before it publishes an article
"""
_AGENT = """\
kind: agent
name: triage
provider: openai  # or anthropic
model: your-model
api_key: model-api-key  # the site data key that holds it
instructions: You sort the enquiries that a shop gets.
"""


def _add_pages(kind: Kind) -> None:
    path = f"/{kind.plural}"

    @area.get(path)
    async def list_all(visit: Visit) -> Response:
        found = await visit.api.listing(path, cursor=visit.query("cursor"))
        return visit.page(f"library/{kind.plural}", kind=kind, found=found)

    @area.get(f"{path}/edit")
    async def edit(visit: Visit) -> Response:
        saved = await visit.api.get(f"{path}/{visit.query('name')}") if visit.query("name") else None
        return visit.page(
            "library/editor", kind=kind, saved=saved, text=as_text(kind.name, saved) if saved else kind.starter
        )

    @area.post(path)
    async def save(visit: Visit) -> Response:
        saved = await save_draft(visit, kind.name, path)
        warnings = [f"Warning on {each['path']}: {each['message']}" for each in saved.get("warnings", ())]
        return visit.done(url(kind.plural), ". ".join([saved_notice(visit, saved), *warnings]))

    @area.post(f"{path}/{{name}}/delete")
    async def delete(visit: Visit, name: str) -> Response:
        await delete_as_opened(visit, kind.name, f"{path}/{name}")
        return visit.done(url(kind.plural), f"Deleted {name}")


_add_pages(Kind("entity", "entities", _ENTITY))
_add_pages(Kind("operation", "operations", _OPERATION))
_add_pages(Kind("agent", "agents", _AGENT))
