"""The client that jobs call out with: one attempt at a request, with its redirects, behind the egress guard."""

import os
import ssl
from collections.abc import Callable, Sequence
from ipaddress import IPv4Network, IPv6Network
from typing import NamedTuple, Protocol, Self

import aiohttp

from hookline.adapters.http.egress import EgressError, EgressGuard
from hookline.adapters.http.headers import TOKEN, check_header
from hookline.adapters.http.receiving import compressions_of_response, read_response_body
from hookline.adapters.http.urls import Target, parse_location, parse_url
from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import HooklineError, LimitError, MalformedError
from hookline.model.limits import Limits
from hookline.sharing.holding import TimeoutBesidesMemory
from hookline.sharing.start_window import WaitingElsewhere

MAX_REDIRECTS = 5

_REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
_HEADERS_FOR_ANY_ORIGIN = frozenset({"content-type", "traceparent", "idempotency-key"})
_BODY_HEADERS = frozenset({"content-type", "content-encoding", "content-language", "content-location"})
# Tenants share connections, so a job may not set headers that frame the request or switch protocols.
_FRAMING_HEADERS = frozenset({"content-length", "transfer-encoding", "upgrade"})
# Many servers close an idle connection after 5 s, and a request that crosses that close is lost.
_KEEP_ALIVE_S = 4
_MAX_HEADER_BYTES = 65_536  # aiohttp's 8 KiB is less than some sites' Content-Security-Policy

_UNUSABLE = Diagnosis(ErrorCode.BAD_RESPONSE, "the response, or a redirect, could not be used")
_BROKEN = Diagnosis(ErrorCode.CONNECTION, "the connection broke before the response")
_UNRESOLVED = Diagnosis(ErrorCode.DNS, "the host's name could not be resolved")
_UNTRUSTED = Diagnosis(ErrorCode.TLS, "the host's TLS certificate is not trusted")
_NO_HANDSHAKE = Diagnosis(ErrorCode.TLS, "the TLS handshake did not succeed")


class Request(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None


class Response(NamedTuple):
    status: int
    headers: dict[str, str]  # lower-case names; repeats are joined with ", "
    body: bytes
    url: str  # after redirects, without credentials


class RequestError(HooklineError):
    """An attempt that got no usable response. The message shows no more of the request than its host."""

    def __init__(self, message: str, *, retryable: bool, diagnosis: Diagnosis | None = None) -> None:
        super().__init__(message, diagnosis=diagnosis)
        self.retryable = retryable


class _Hop(NamedTuple):
    """A checked request: the job's own, or one that a redirect asked for."""

    method: str
    target: Target
    headers: dict[str, str]
    body: bytes | None


class HttpSender(Protocol):
    """What an action needs of `HttpClient`."""

    async def send(self, request: Request, *, timeout_s: float, accepts: Callable[[int], bool]) -> Response: ...


class HttpClient:
    def __init__(self, allow: Sequence[IPv4Network | IPv6Network], limits: Limits) -> None:
        self._allow = allow
        self._limits = limits

    async def __aenter__(self) -> Self:
        self._guard = guard = EgressGuard(self._allow)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0,
                keepalive_timeout=_KEEP_ALIVE_S,
                resolver=guard,
                use_dns_cache=False,  # the guard has one
                socket_factory=guard.open_socket,
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "Hookline", "Accept-Encoding": "gzip"},
            skip_auto_headers=["Content-Type"],
            timeout=aiohttp.ClientTimeout(total=None),
            auto_decompress=False,
            max_field_size=_MAX_HEADER_BYTES,
        )
        # aiohttp would send a GET, PUT or DELETE again when its connection drops, and has no public switch for that.
        self._session._retry_connection = False
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()
        await self._guard.close()

    async def send(self, request: Request, *, timeout_s: float, accepts: Callable[[int], bool]) -> Response:
        """The response, whatever its status. `accepts` says which redirects are an answer, and not to be followed."""
        with WaitingElsewhere():
            return await self._follow(_first_hop(request), timeout_s, accepts)

    async def _follow(self, hop: _Hop, timeout_s: float, accepts: Callable[[int], bool]) -> Response:
        # Causes are cut off (`from None`) because aiohttp's errors quote the whole URL.
        try:
            async with TimeoutBesidesMemory(timeout_s):
                for _ in range(MAX_REDIRECTS + 1):
                    async with self._session.request(
                        hop.method, hop.target.url, headers=hop.headers, data=hop.body, allow_redirects=False
                    ) as answer:
                        status = answer.status
                        if status not in _REDIRECT_STATUSES or accepts(status) or "Location" not in answer.headers:
                            return await self._read(hop, answer, accepts)
                        hop = _next_hop(hop, status, answer.headers["Location"])
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
            raise _failure(hop, *_describe(error), retryable=True) from None
        except TimeoutError:
            late = Diagnosis(ErrorCode.TIMEOUT, f"no response within {timeout_s:.3g} s")
            raise _failure(hop, f"timeout after {timeout_s:.3g} s", late, retryable=True) from None
        except OSError as error:
            raise _failure(hop, *_describe(error), retryable=True) from None
        except (EgressError, LimitError) as error:
            raise _failure(hop, str(error), error.diagnosis, retryable=False) from None
        raise _failure(hop, f"past the limit of {MAX_REDIRECTS} redirects", retryable=False)

    async def _read(self, hop: _Hop, answer: aiohttp.ClientResponse, accepts: Callable[[int], bool]) -> Response:
        headers: dict[str, str] = {}
        for name, value in answer.headers.items():
            name = name.lower()
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        compressions = compressions_of_response(headers.get("content-encoding", ""))
        is_sized = not compressions and not answer.content.is_eof()
        if is_sized and (answer.content_length or 0) > self._limits.max_response_bytes:
            raise self._limits.exceeded("max_response_bytes", "the response")
        try:
            is_parsed = any(name in headers.get("content-type", "").lower() for name in ("json", "xml"))
            body = await read_response_body(answer.content.iter_any(), compressions, self._limits, is_parsed)
        except MalformedError as error:
            raise _failure(hop, f"{error} (status {answer.status})", retryable=not accepts(answer.status)) from None
        return Response(answer.status, headers, body, str(hop.target.url))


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


def _next_hop(hop: _Hop, status: int, location: str) -> _Hop:
    try:
        target = parse_location(hop.target, location)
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


def _failure(hop: _Hop, cause: str, diagnosis: Diagnosis = _UNUSABLE, *, retryable: bool) -> RequestError:
    return RequestError(f"the request to {hop.target.host} failed: {cause}", retryable=retryable, diagnosis=diagnosis)


def _describe(error: Exception) -> tuple[str, Diagnosis]:
    match error:
        case aiohttp.ClientConnectorDNSError():
            return f"its name could not be resolved ({error.strerror})", _UNRESOLVED
        case aiohttp.ClientConnectorCertificateError(certificate_error=ssl.SSLCertVerificationError() as cause):
            return f"its TLS certificate is not trusted ({cause.verify_message})", _UNTRUSTED
        case aiohttp.ClientSSLError(os_error=ssl.SSLError() as cause):
            return f"the TLS handshake did not succeed ({cause.reason})", _NO_HANDSHAKE
        case aiohttp.ServerTimeoutError():
            return "timeout while connecting", Diagnosis(ErrorCode.TIMEOUT, "timeout while connecting")
        case aiohttp.ServerDisconnectedError():
            return "the connection was closed before a response came", _BROKEN
        case aiohttp.ClientPayloadError():
            return "the response broke off before its end", _BROKEN
        case aiohttp.ClientResponseError() | aiohttp.http.HttpProcessingError():
            return "the response is not valid HTTP", _UNUSABLE
        case OSError(errno=int(number)) if not isinstance(error.__cause__, ssl.SSLError):
            summary = f"connection error ({os.strerror(number)})"
            return summary, Diagnosis(ErrorCode.CONNECTION, summary)
    return "the connection was lost", _BROKEN
