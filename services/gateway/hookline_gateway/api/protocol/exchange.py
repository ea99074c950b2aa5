"""Reading requests and writing replies. Bodies bypass the framework's JSON, which would not keep them as they came."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Generic, NotRequired, TypeVar

from fastapi import Query, Request, Response
from pydantic import BaseModel
from starlette.types import Receive, Scope, Send
from typing_extensions import TypedDict

from hookline.adapters.http.bodies import decode_text, media_type, parse_json
from hookline.adapters.http.receiving import read_limited
from hookline.model.definition import parse_definition
from hookline.model.values import Json, JsonObject, dump_json
from hookline_gateway.api.protocol.parameters import parameter_warnings
from hookline_gateway.gateway import gateway_of

T = TypeVar("T")
D = TypeVar("D", bound=BaseModel)

# For whatever tenants wrote: a browser must not run it with the console's origin.
UNTRUSTED_CONTENT = {"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}

Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str, Query(max_length=2000, pattern=r"^[^\x00]*$", description="The `next` of the page before")]
NumberCursor = Annotated[int | None, Query(ge=0, lt=2**31, description="The `next` of the page before")]
DEFAULT_LIMIT = 50


class Page(TypedDict, Generic[T]):
    items: list[T]
    next: str | None
    warnings: NotRequired[list[dict[str, str]]]


class ListReply(Response):
    """A page of any list. It is written only as it is sent, when the request is at hand to be warned of."""

    def __init__(self, items: Sequence[Json], following: str | None) -> None:
        super().__init__()
        self._page: JsonObject = {"items": items, "next": following}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        warnings = [warning._asdict() for warning in parameter_warnings(scope)]
        await reply(self._page | ({"warnings": warnings} if warnings else {}))(scope, receive, send)


def reply(body: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(dump_json(body), status, headers, "application/json")


def page(found: Sequence[T], limit: int, show: Callable[[T], Json], cursor: Callable[[T], object]) -> Response:
    """`found` was asked for with one more than `limit`, which shows whether a page follows."""
    following = str(cursor(found[limit - 1])) if len(found) > limit else None
    return ListReply([show(item) for item in found[:limit]], following)


async def read_body(request: Request) -> bytes:
    limits = gateway_of(request).runtime.settings
    encoding, length = request.headers.get("content-encoding"), request.headers.get("content-length", "")
    if length.isdecimal() and int(length) > limits.max_body_bytes:
        raise limits.exceeded("max_body_bytes", "the request body")
    return await read_limited(request.stream(), encoding, limits, "max_body_bytes", "the request body")


async def read_text(request: Request) -> str:
    return decode_text(await read_body(request), media_type(request.headers.get("content-type")))


async def read_json(request: Request) -> Json:
    """An empty body stands for an empty object."""
    return parse_json(await read_text(request) or "{}", gateway_of(request).runtime.settings)


async def read_as(kind: type[D], request: Request) -> D:
    return parse_definition(kind, await read_json(request))


BODY_MODELS: list[type[BaseModel]] = []


def takes(kind: type[BaseModel]) -> dict[str, Any]:
    """A route's `openapi_extra`, for the body that it reads itself."""
    BODY_MODELS.append(kind)
    return takes_content({"application/json": {"$ref": f"#/components/schemas/{kind.__name__}"}})


def takes_content(schemas: Mapping[str, Json]) -> dict[str, Any]:
    return {"requestBody": {"content": {media: {"schema": schema} for media, schema in schemas.items()}}}
