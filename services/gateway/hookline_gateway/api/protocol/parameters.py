"""Warns of query parameters that a route ignores, so that a misspelt filter is noticed."""

from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query
from fastapi.routing import APIRoute
from pydantic.fields import FieldInfo
from starlette.datastructures import QueryParams
from starlette.types import Message, Scope, Send

from hookline.model.action import Notice
from hookline.model.definition import unknown_choice

MOST_WARNINGS = 10
LONGEST_NAME = 100


def parameter_warnings(scope: Scope) -> list[Notice]:
    """For a request that has been routed."""
    if not scope["query_string"] or not isinstance(route := scope.get("route"), APIRoute):
        return []
    known, given, warnings = _query_parameters(route), QueryParams(scope["query_string"]), []
    for name in given:
        if name not in known:
            unknown = f"unknown parameter {name!r:.100}; this route takes none"
            message = unknown_choice("parameter", name, known) if known else unknown
            warnings.append(Notice("unknown_parameter", name[:LONGEST_NAME], message))
        elif len(set(given.getlist(name))) > 1 and "list[" not in str(known[name].annotation):
            message = f"parameter {name!r} is given more than once; only the last counts"
            warnings.append(Notice("repeated_parameter", name, message))
        if len(warnings) == MOST_WARNINGS:
            break
    return warnings


def _query_parameters(route: APIRoute) -> dict[str, FieldInfo]:
    """The route's query parameters. Those from a Pydantic model have no `in_`; all others say where they belong."""
    fields = get_flat_params(route.dependant)
    return {
        field.alias: field.field_info
        for field in fields
        if isinstance(field.field_info, Query) or not hasattr(field.field_info, "in_")
    }


def with_warning_headers(scope: Scope, send: Send) -> Send:
    """Adds each warning as a Hookline-Warning header, which works for any kind of body."""

    async def send_warned(message: Message) -> None:
        if message["type"] == "http.response.start" and message["status"] < 400:
            texts = [warning.message.encode("ascii", "backslashreplace") for warning in parameter_warnings(scope)]
            message["headers"] = [*message["headers"], *((b"hookline-warning", text) for text in texts)]
        await send(message)

    return send_warned if scope.get("query_string") else send
