"""What a connection gives a request: the start of its URL, headers, a login and TLS settings."""

from typing import NamedTuple, Self

from hookline.adapters.http.tls import Tls
from hookline.adapters.http.urls import Target, check_within, parse_url
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, shown
from hookline.core.streams.scope import SiteDataView
from hookline.features.calls.auth import AuthRendering
from hookline.features.calls.form_fields import with_query
from hookline.features.calls.message import RenderedHeaders, render_headers
from hookline.language.templates import Rendered, Renderer
from hookline.model.connection import Connection
from hookline.model.error_codes import ErrorCode, no_such
from hookline.model.errors import MalformedError
from hookline.model.masking import spellings

RELATIVE_URL = "with a connection, must be empty or start with / or ?, as it is appended to the connection's"


async def find_connection(context: ActionContext, written: str) -> Connection:
    name = await context.render.line("connection", written)
    if (connection := context.catalog.connections.get(name.value)) is None:
        raise ActionError(f"there is no connection {shown(name)!r:.200}", diagnosis=no_such("connection"))
    return connection


class Destination(NamedTuple):
    url: Rendered[str]
    home: Target
    headers: RenderedHeaders
    auth: AuthRendering

    @classmethod
    async def of(cls, context: ActionContext, connection: Connection) -> Self:
        render = context.render.with_names({"siteData": SiteDataView(context.catalog)})
        url = await render.url("connection.url", connection.url)
        context.secrets += spellings(url.value) if url.secret else ()
        try:
            home = parse_url(url.value)
        except MalformedError as error:
            raise ActionError(f"the url of connection {connection.name!r}: {error}", code=ErrorCode.INVALID) from None
        headers = await render_headers(render, "connection.headers", connection.headers)
        tls = await _render_tls(context.tenant, render, connection)
        return cls(url, home, headers, AuthRendering(context, render, "connection.auth", tls))

    def url_for(self, own: Rendered[str]) -> Rendered[str]:
        """The connection's query, if it has one, comes before the request's."""
        if own.value and not own.value.startswith(("/", "?")):
            raise ActionError(f"url {RELATIVE_URL}", code=ErrorCode.INVALID)
        base, _, base_query = self.url.value.partition("#")[0].partition("?")
        path, _, query = own.value.partition("#")[0].partition("?")
        url = with_query(with_query(base.removesuffix("/") + path if path else base, base_query), query)
        try:
            check_within(self.home, parse_url(url))
        except MalformedError as error:
            raise ActionError(f"url: {error}", code=ErrorCode.INVALID) from None
        return Rendered(url, self.url.secret or own.secret)

    def headers_under(self, own: RenderedHeaders, has_own_type: bool) -> RenderedHeaders:
        """`has_own_type` is for a body that could not be read under the Content-Type of the connection's usual ones."""
        taken = set(map(str.lower, own)) | ({"content-type"} if has_own_type else set())
        return {name: value for name, value in self.headers.items() if name.lower() not in taken} | own


async def _render_tls(tenant: str, render: Renderer, connection: Connection) -> Tls | None:
    if connection.tls is None:
        return None
    pems = {}
    for name, template in connection.tls:
        pems[name] = "" if template is None else (await render.text(f"connection.tls.{name}", template)).value
        if template is not None and not pems[name].strip():
            raise ActionError(f"connection.tls.{name} is empty", code=ErrorCode.INVALID)
    return Tls(tenant, connection.name, pems["ca"], pems["cert"], pems["key"])
