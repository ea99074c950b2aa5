"""Carries a client library's requests over the client that jobs use, with its egress guard and its limits."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2

from hookline.adapters.http.exchange import Request, RequestError
from hookline.features.agents.exchange import AgentError, Connection
from hookline.model.error_codes import status_not_accepted
from hookline.sharing.resting import at_rest

# The libraries look for a key in the environment unless they are given one. This one is never sent.
UNSENT_KEY = "unsent"

_RETRYABLE_STATUSES = frozenset({408, 409, 429, *range(500, 600)})


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self, connection: Connection, headers: dict[str, str]) -> None:
        self._connection = connection
        self._headers = {"Accept": "application/json", "Content-Type": "application/json", **headers}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        # Not the library's headers: it adds some from the environment, which are the operator's and no tenant's.
        sent = Request(request.method, str(request.url), self._headers, await request.aread())
        try:
            response = await at_rest(
                self._connection.http.send(sent, timeout_s=self._connection.timeout_s, accepts=lambda _: True)
            )
        except RequestError as error:
            raise AgentError(str(error), retryable=error.retryable, diagnosis=error.diagnosis) from None
        if response.status != 200:
            raise AgentError(
                f"{request.url.path} at {request.url.host} answered with HTTP status {response.status}",
                retryable=response.status in _RETRYABLE_STATUSES,
                quoted=response.body.decode(errors="replace"),
                retry_after=response.headers.get("retry-after"),
                diagnosis=status_not_accepted(response.status),
            )
        return httpx2.Response(200, headers={"Content-Type": "application/json"}, content=response.body)


@asynccontextmanager
async def guarded_client(connection: Connection, headers: dict[str, str]) -> AsyncIterator[httpx2.AsyncClient]:
    """Whatever goes wrong inside, in asking or in reading the answer, comes out as an AgentError."""
    async with httpx2.AsyncClient(transport=_Transport(connection, headers), trust_env=False) as client:
        try:
            yield client
        except Exception as error:
            for cause in (error, error.__cause__):  # the libraries wrap what a transport raises
                if isinstance(cause, AgentError):
                    raise cause from None
            if isinstance(error, AttributeError | LookupError | TypeError | ValueError | RecursionError):
                raise AgentError("the response is not in the provider's format; check provider and base_url") from None
            raise
