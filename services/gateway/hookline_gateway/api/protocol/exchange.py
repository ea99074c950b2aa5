"""Reading requests and writing replies. Bodies bypass the framework's JSON, which would not keep them as they came."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Generic, NotRequired, TypeVar

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel
from starlette.types import Receive, Scope, Send
from typing_extensions import TypedDict

from hookline.adapters.http.bodies import decode_text, media_type, parse_json
from hookline.adapters.http.receiving import read_limited
from hookline.model.action import Notice
from hookline.model.definition import parse_definition
from hookline.model.slicing import PIECE_SIZE, weight
from hookline.model.values import Json, JsonObject, dump_json
from hookline.sharing.heavy import SIZE_PER_US, run_heavy, run_on, run_sized
from hookline.sharing.pacing import charge
from hookline_gateway.api.protocol.parameters import parameter_warnings
from hookline_gateway.gateway import gateway_of

T = TypeVar("T")
V = TypeVar("V")
D = TypeVar("D", bound=BaseModel)

# For whatever tenants wrote: a browser must not run it with the console's origin.
UNTRUSTED_CONTENT = {"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}

Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[str, Query(max_length=2000, pattern=r"^[^\x00]*$", description="The `next` of the page before")]
NumberCursor = Annotated[int | None, Query(ge=0, lt=2**31, description="The `next` of the page before")]
DEFAULT_LIMIT = 50


# A PUT's `responses`: it answers 201 if the thing is new, and else 200.
OR_CREATED: dict[int | str, dict[str, Any]] = {201: {"description": "Created"}}


class Router(APIRouter):
    """Its routes return a `Reply[Model]`. mypy holds the body to that model, and the OpenAPI document shows it."""

    def add_api_route(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        options["response_model"] = None
        super().add_api_route(path, endpoint, **options)


class Reply(Response, Generic[T]):
    """JSON in the shape of `T`, a TypedDict. Nothing checks or converts the body while a request is served."""


class Deferred(Response, Generic[T]):
    """A 202 whose body differs from that of the route's `Reply`."""

    def __init__(self, body: T, location: str) -> None:
        super().__init__(dump_json(body), 202, {"Location": location}, "application/json")


class NoticeView(TypedDict):
    """A warning. The request was carried out all the same."""

    code: str
    path: str
    message: str


def notice_view(notice: Notice) -> NoticeView:
    return {"code": notice.code, "path": notice.path, "message": notice.message}


class Page(TypedDict, Generic[T]):
    items: list[T]
    next: str | None
    searched_to: NotRequired[str]  # of a list that reads back in time: the time of the oldest thing that it read
    warnings: NotRequired[list[NoticeView]]


class ListReply(Reply[Page[T]]):
    """A page of any list. It is serialised when it is sent, so that it can include warnings about the query."""

    def __init__(self, items: list[T], following: str | None, *, searched_to: str | None = None) -> None:
        super().__init__()
        self._page: Page[T] = {"items": items, "next": following}
        if searched_to:
            self._page["searched_to"] = searched_to

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if warnings := parameter_warnings(scope):
            self._page["warnings"] = [notice_view(warning) for warning in warnings]
        written = reply(self._page)
        charge(len(written.body) / SIZE_PER_US)
        await written(scope, receive, send)


class _LargeReply(Reply[T]):
    """It is serialised when it is sent, as heavy work."""

    def __init__(self, body: T, status: int, headers: Mapping[str, str] | None) -> None:
        super().__init__(None, status, headers, "application/json")
        self._value = body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.body = (await run_heavy(dump_json, self._value)).encode()
        self.headers["Content-Length"] = str(len(self.body))
        await super().__call__(scope, receive, send)


def reply(body: T, status: int = 200, headers: Mapping[str, str] | None = None) -> Reply[T]:
    if weight(body) > PIECE_SIZE:
        return _LargeReply(body, status, headers)
    return Reply(dump_json(body), status, headers, "application/json")


def page(found: Sequence[T], limit: int, show: Callable[[T], V], cursor: Callable[[T], object]) -> Reply[Page[V]]:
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
    text = await read_text(request) or "{}"
    return await run_sized(len(text), parse_json, text, gateway_of(request).runtime.settings)


async def read_as(kind: type[D], request: Request) -> D:
    written = await read_json(request)
    return await run_on(written, parse_definition, kind, written)


REFERENCE = "#/components/schemas/{model}"
NAMED_MODELS: set[type] = set()
BYTES = {"application/octet-stream": {"type": "string", "format": "binary"}}


def schema_of(model: type) -> JsonObject:
    """A reference to the model, which the OpenAPI document will hold."""
    NAMED_MODELS.add(model)
    return {"$ref": REFERENCE.format(model=model.__name__)}


def takes(kind: type[BaseModel]) -> dict[str, Any]:
    """A route's `openapi_extra`, for the body that it reads itself."""
    return takes_content({"application/json": schema_of(kind)})


def takes_content(schemas: Mapping[str, Json]) -> dict[str, Any]:
    return {"requestBody": content(schemas)}


def content(schemas: Mapping[str, Json]) -> dict[str, Any]:
    """For the OpenAPI document: a body's schema by its media type."""
    return {"content": {media: {"schema": schema} for media, schema in schemas.items()}}
