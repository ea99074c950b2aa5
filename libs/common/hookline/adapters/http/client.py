"""The client that jobs call out with: one attempt at a request, with its redirects, behind the egress guard."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from ipaddress import IPv4Network, IPv6Network
from math import inf
from typing import Any, NamedTuple, Protocol, Self

import aiohttp

from hookline.adapters.http.direct import DEFAULT_HEADERS, MAX_HEADER_BYTES, DirectRequests, Exchange
from hookline.adapters.http.egress import EgressError, EgressGuard
from hookline.adapters.http.exchange import FullResponse, Request, RequestError, Response, Silence, Streamed
from hookline.adapters.http.failures import UNUSABLE, describe, is_unsent
from hookline.adapters.http.headers import TOKEN, check_header
from hookline.adapters.http.receiving import compressions_of_response, read_received
from hookline.adapters.http.tls import Contexts
from hookline.adapters.http.urls import Target, check_within, parse_location, parse_url
from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import HooklineError, LimitError, MalformedError
from hookline.model.limits import Limits
from hookline.sharing.holding import TimeoutBesidesMemory
from hookline.sharing.start_window import WaitingElsewhere

MAX_REDIRECTS = 5
CONNECT_TIMEOUT_S = 9  # through a connection. Below the least `timeout`, so that an unsent request is known as such

_REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
_HEADERS_FOR_ANY_ORIGIN = frozenset({"content-type", "traceparent", "idempotency-key"})
_BODY_HEADERS = frozenset({"content-type", "content-encoding", "content-language", "content-location"})
# Tenants share connections, so a job may not set headers that frame the request or switch protocols.
_FRAMING_HEADERS = frozenset({"content-length", "transfer-encoding", "upgrade"})
# Many servers close an idle connection after 5 s, and a request that crosses that close is lost.
_KEEP_ALIVE_S = 4
_CONNECTING = aiohttp.ClientTimeout(total=None, connect=CONNECT_TIMEOUT_S, ceil_threshold=inf)
_NO_TIMEOUT = aiohttp.ClientTimeout(total=None)

_Answer = aiohttp.ClientResponse | Exchange


class _Hop(NamedTuple):
    """A checked request: the job's own, or one that a redirect asked for."""

    method: str
    target: Target
    headers: dict[str, str]
    body: bytes | Streamed | None


class HttpSender(Protocol):
    """What an action needs of `HttpClient`."""

    async def send(self, request: Request, *, timeout_s: float, accepts: Callable[[int], bool]) -> Response: ...


class HttpClient:
    def __init__(self, allow: Sequence[IPv4Network | IPv6Network], limits: Limits, proxy: str = "") -> None:
        self._allow = allow
        self._proxy = proxy or None
        self._contexts = Contexts()
        self._limits = limits

    async def __aenter__(self) -> Self:
        self._guard = guard = EgressGuard(self._allow)
        connector = aiohttp.TCPConnector(
            limit=0,
            keepalive_timeout=_KEEP_ALIVE_S,
            # The proxy is the operator's, and may have any address. Each request's own are checked before it goes.
            resolver=None if self._proxy else guard,
            socket_factory=None if self._proxy else guard.open_socket,
            use_dns_cache=bool(self._proxy),  # the guard has one
        )
        self._direct = DirectRequests(connector)
        self._session = aiohttp.ClientSession(
            connector=connector,
            proxy=self._proxy,
            cookie_jar=aiohttp.DummyCookieJar(),
            headers=DEFAULT_HEADERS,
            skip_auto_headers=["Content-Type"],
            timeout=_NO_TIMEOUT,
            auto_decompress=False,
            max_field_size=MAX_HEADER_BYTES,
        )
        # aiohttp would send a GET, PUT or DELETE again when its connection drops, and has no public switch for that.
        self._session._retry_connection = False
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()
        await self._guard.close()

    async def send(self, request: Request, *, timeout_s: float, accepts: Callable[[int], bool]) -> Response:
        """The response, whatever its status. `accepts` says which redirects are an answer, and not to be followed."""
        options: dict[str, Any] = {"allow_redirects": False}
        if request.tls:
            options["ssl"] = await self._contexts.of(request.tls)
        if request.within:
            options["timeout"] = _CONNECTING
        with WaitingElsewhere():
            return await self._follow(_first_hop(request), request.within, options, timeout_s, accepts)

    async def _follow(
        self,
        first: _Hop,
        within: Target | None,
        options: dict[str, Any],
        timeout_s: float,
        accepts: Callable[[int], bool],
    ) -> Response:
        hop, upload = first, _Upload()
        cookies: list[str] = []
        # Causes are cut off (`from None`) because aiohttp's errors quote the whole URL.
        try:
            async with TimeoutBesidesMemory(timeout_s):
                for _ in range(MAX_REDIRECTS + 1):
                    if self._proxy:
                        await self._guard.check_every_address(hop.target.url.raw_host or "")
                    async with self._exchange(hop, upload, options) as answer:
                        status = answer.status
                        if "Set-Cookie" in answer.headers and hop.target.origin == first.target.origin:
                            cookies += answer.headers.getall("Set-Cookie")
                        if status not in _REDIRECT_STATUSES or accepts(status) or "Location" not in answer.headers:
                            response = await self._read(hop, answer, accepts)
                            if cookies or hop is not first:
                                response = FullResponse(*response)
                                response.cookies, response.is_of_later_request = cookies, hop.method != first.method
                            return response
                        hop = _next_hop(hop, status, answer.headers["Location"], within)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            if upload.error:
                raise upload.error from None
            silence = Silence.UNSENT if hop is first and is_unsent(error) else Silence.UNANSWERED
            if isinstance(error, TimeoutError) and not isinstance(error, aiohttp.ClientError):
                late = Diagnosis(ErrorCode.TIMEOUT, f"no response within {timeout_s:.3g} s")
                raise _failure(hop, f"timeout after {timeout_s:.3g} s", late, retryable=True, silence=silence) from None
            raise _failure(hop, *describe(error), retryable=True, silence=silence) from None
        except (EgressError, LimitError) as error:
            raise _failure(hop, str(error), error.diagnosis, retryable=False) from None
        raise _failure(hop, f"past the limit of {MAX_REDIRECTS} redirects", retryable=False)

    def _exchange(self, hop: _Hop, upload: "_Upload", options: dict[str, Any]) -> AbstractAsyncContextManager[_Answer]:
        method, target, headers, body = hop
        if not (self._proxy or "ssl" in options or isinstance(body, Streamed)) and (
            direct := self._direct.exchange(method, target, headers, body, options.get("timeout", _NO_TIMEOUT))
        ):
            return direct
        return self._session.request(method, target.url, **upload.of(hop), **options)

    async def _read(self, hop: _Hop, answer: _Answer, accepts: Callable[[int], bool]) -> Response:
        headers: dict[str, str] = {}
        for name, value in answer.headers.items():
            name = name.lower()
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        compressions = compressions_of_response(headers.get("content-encoding", ""))
        is_sized = not compressions and not answer.content.is_eof()
        if is_sized and (answer.content_length or 0) > self._limits.max_response_bytes:
            raise self._limits.exceeded("max_response_bytes", "the response")
        try:
            is_parsed = "json" in (content_type := headers.get("content-type", "").lower()) or "xml" in content_type
            body = await read_received(answer.content, compressions, self._limits, is_parsed)
        except MalformedError as error:
            raise _failure(hop, f"{error} (status {answer.status})", retryable=not accepts(answer.status)) from None
        return Response(answer.status, headers, body, str(hop.target.url))


class _Upload:
    """Keeps an error in reading a streamed body, which aiohttp would report as a fault of the connection."""

    def __init__(self) -> None:
        self.error: HooklineError | None = None

    def of(self, hop: _Hop) -> dict[str, Any]:
        if not isinstance(hop.body, Streamed):
            return {"headers": hop.headers, "data": hop.body}
        return {"headers": hop.headers | {"Content-Length": str(hop.body.size)}, "data": self._chunks(hop.body)}

    async def _chunks(self, body: Streamed) -> AsyncIterator[bytes]:
        try:
            async for chunk in body.chunks():
                yield chunk
        except HooklineError as error:
            self.error = error
            raise


def _first_hop(request: Request) -> _Hop:
    method = request.method.upper()
    headers = {}
    try:
        if not TOKEN.fullmatch(request.method) or method == "CONNECT":
            raise MalformedError(f"{request.method!r:.30} is not a method that a job can send")
        target = parse_url(request.url)
        for name, value in request.headers.items():
            check_header(name, value)
            if name.lower() not in _FRAMING_HEADERS:
                headers[name] = value
    except MalformedError as error:
        raise RequestError(str(error), retryable=False, diagnosis=error.diagnosis) from None
    if target.authorization and "authorization" not in map(str.lower, headers):
        headers["Authorization"] = target.authorization
    return _Hop(method, target, headers, request.body)


def _next_hop(hop: _Hop, status: int, location: str, within: Target | None) -> _Hop:
    try:
        target = parse_location(hop.target, location)
        if within:
            check_within(within, target)
    except MalformedError as error:
        raise _failure(hop, f"its redirect cannot be followed: {error}", retryable=False) from None
    method, _, headers, body = hop
    if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
        method, body = "GET", None
    if body is None:
        headers = {name: value for name, value in headers.items() if name.lower() not in _BODY_HEADERS}
    # Other headers are dropped even if a later redirect returns to the first origin, or the second could choose where
    # its credentials are used.
    if target.origin != hop.target.origin:
        headers = {name: value for name, value in headers.items() if name.lower() in _HEADERS_FOR_ANY_ORIGIN}
    return _Hop(method, target, headers, body)


def _failure(
    hop: _Hop, cause: str, diagnosis: Diagnosis = UNUSABLE, *, retryable: bool, silence: Silence | None = None
) -> RequestError:
    message = f"the request to {hop.target.host} failed: {cause}"
    return RequestError(message, retryable=retryable, diagnosis=diagnosis, silence=silence)
