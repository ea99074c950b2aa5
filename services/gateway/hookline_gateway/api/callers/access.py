"""Who may call a route. A route learns its tenant from here, and from nowhere else."""

import contextlib
from collections.abc import AsyncIterator
from typing import Annotated, NamedTuple

from fastapi import Depends, Request
from fastapi.openapi.models import HTTPBearer
from fastapi.security.base import SecurityBase
from starlette.datastructures import Headers

from hookline.core.catalog.catalog import Catalog
from hookline.model.tenant import KeyScope
from hookline.runtime import Runtime
from hookline_gateway.api.callers.keyring import ForbiddenError
from hookline_gateway.api.callers.visits import Purpose, Visit, wait_as_stranger
from hookline_gateway.api.definitions.editor import Editor
from hookline_gateway.api.protocol.preconditions import Precondition
from hookline_gateway.gateway import Gateway, gateway_of


class Caller(NamedTuple):
    tenant: str
    key_name: str
    gateway: Gateway
    headers: Headers
    visit: Visit
    scope: KeyScope

    @property
    def precondition(self) -> Precondition:
        return Precondition.of(self.headers)

    @property
    def editor(self) -> Editor:
        """An editor that enforces the request's If-Match and If-None-Match."""
        return self.gateway.editor(self.precondition)

    @property
    def runtime(self) -> Runtime:
        return self.gateway.runtime

    async def catalog(self) -> Catalog:
        return await self.runtime.catalogs.get(self.tenant)


class _Bearer(SecurityBase):
    model = HTTPBearer()
    scheme_name = "key"


class _TenantKey(_Bearer):
    """Accepts an `admin` key, a `read` key for a GET, and the given scopes. A 403 names the last of them."""

    def __init__(self, *scopes: KeyScope) -> None:
        self._scopes = ("admin", *scopes)

    async def __call__(self, request: Request) -> AsyncIterator[Caller]:
        is_query = request.method == "GET" or request.scope["path"].startswith("/api/v1/bulk/")
        async with self.admitted(request, Purpose.QUERY if is_query else Purpose.CHANGE) as caller:
            yield caller

    @contextlib.asynccontextmanager
    async def admitted(self, request: Request, purpose: Purpose) -> AsyncIterator[Caller]:
        gateway = gateway_of(request)
        key, is_reading = await gateway.keyring.identify(request.headers.get("authorization")), request.method == "GET"
        if key is None or not (key.scope in self._scopes or (key.scope == "read" and is_reading)):
            await wait_as_stranger()
            raise ForbiddenError(key, "read" if is_reading else self._scopes[-1])
        async with gateway.visits.visit(key.tenant, purpose) as visit:
            yield Caller(key.tenant, key.name, gateway, request.headers, visit, key.scope)


class _OperatorKey(_Bearer):
    async def __call__(self, request: Request) -> Runtime:
        gateway = gateway_of(request)
        if key := await gateway.keyring.identify(request.headers.get("authorization")):
            raise ForbiddenError(key, "operator")
        return gateway.runtime


publisher_key = _TenantKey("publish")

# A visit ends before the reply is sent, so a slow reader holds no place.
Admin = Annotated[Caller, Depends(_TenantKey(), scope="function")]
Publisher = Annotated[Caller, Depends(publisher_key, scope="function")]
Operator = Annotated[Runtime, Depends(_OperatorKey())]
