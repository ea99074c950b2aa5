"""The replies that are alike for every kind of definition."""

from collections.abc import Callable
from functools import partial

from fastapi import Response

from hookline.core.catalog.catalog import Catalog
from hookline.core.catalog.definitions import DefinitionRow, VersionRow
from hookline.features.definitions.accepting import rules_of
from hookline.language.templates import run_in_turn
from hookline.model.kinds import Kind
from hookline.model.times import format_time
from hookline.model.values import JsonObject, load_json
from hookline_gateway.api.definitions.editor import Saved
from hookline_gateway.api.protocol.exchange import page, reply
from hookline_gateway.api.protocol.preconditions import etag

View = Callable[[DefinitionRow], JsonObject]


def version_fields(row: DefinitionRow | VersionRow) -> JsonObject:
    return {"version": row.version, "saved_at": format_time(row.saved_at)}


def document_view(row: DefinitionRow) -> JsonObject:
    stored: JsonObject = load_json(row.body or "{}")
    return stored | version_fields(row)


async def warnings_field(catalog: Catalog, kind: Kind, name: str, parsed: object) -> JsonObject:
    """Empty for a kind that never has warnings. Finding them can take long, as templates are compiled."""
    warnings = await run_in_turn(catalog.name, partial(rules_of(kind).warnings, parsed, name, catalog.neighbours))
    return {} if warnings is None else {"warnings": [warning._asdict() for warning in warnings]}


async def saved_reply(saved: Saved, view: View) -> Response:
    """The answer to a PUT."""
    warnings = await warnings_field(saved.catalog, saved.draft.kind, saved.draft.name, saved.draft.parsed)
    return reply(view(saved.row) | warnings, 201 if saved.created else 200, etag(saved.row.version))


def list_reply(catalog: Catalog, kind: Kind, view: View, limit: int, cursor: str) -> Response:
    return page(catalog.rows_after(kind, cursor, limit + 1), limit, view, lambda row: row.name)
