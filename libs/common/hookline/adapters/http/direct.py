"""The common request, written straight to one of aiohttp's connections.

Its session spends most of a call's CPU time on what jobs do not use. The pool, TLS, the egress guard on each new
socket and the parser of responses are still aiohttp's, and so are the errors.
"""

import asyncio
from collections.abc import Mapping
from functools import lru_cache

import aiohttp
from yarl import URL

from hookline.adapters.http.urls import Target

DEFAULT_HEADERS = {"User-Agent": "Hookline", "Accept-Encoding": "gzip", "Accept": "*/*"}
MOST_BODY_BYTES = 16 << 10  # so that the socket takes it at once
MAX_HEADER_BYTES = 65_536  # aiohttp's 8 KiB is less than some sites' Content-Security-Policy
KEPT_ORIGINS = 1_024

_DEFAULT_LINES = {name.lower(): f"{name}: {value}\r\n" for name, value in DEFAULT_HEADERS.items()}
_HEADERS_FOR_THE_SESSION = frozenset({"host", "expect"})


class Exchange:
    """Entering it sends the request. It then has those attributes of a `ClientResponse` that Hookline reads."""

    __slots__ = ("_connection", "_connector", "_origin", "_request", "_timeout", "content", "headers", "status")

    def __init__(
        self,
        connector: aiohttp.BaseConnector,
        origin: aiohttp.ClientRequest,
        timeout: aiohttp.ClientTimeout,
        request: bytes,
    ) -> None:
        self._connector = connector
        self._origin = origin
        self._timeout = timeout
        self._request = request

    @property
    def content_length(self) -> int:
        return int(self.headers.get("Content-Length", 0))

    async def __aenter__(self) -> "Exchange":
        try:
            self._connection = await self._connector.connect(self._origin, [], self._timeout)
        except TimeoutError as error:
            raise aiohttp.ConnectionTimeoutError from error
        try:
            await self._send()
        except BaseException:
            self._connection.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        transport = self._connection.transport
        if transport and transport.get_write_buffer_size():  # the answer came before the request had left
            self._connection.close()
        self._connection.release()  # which closes it too, unless the whole response has come

    async def _send(self) -> None:
        protocol = self._connection.protocol
        if protocol is None or protocol.transport is None or protocol.transport.is_closing():
            raise aiohttp.ClientConnectionResetError
        protocol.set_response_params(
            skip_payload=self._request.startswith(b"HEAD "),
            read_until_eof=True,
            auto_decompress=False,
            max_field_size=MAX_HEADER_BYTES,
        )
        protocol.transport.write(self._request)
        message, self.content = await protocol.read()
        while 100 <= message.code < 200 and message.code != 101:  # interim, such as Early Hints
            message, self.content = await protocol.read()
        self.status, self.headers = message.code, message.headers


class DirectRequests:
    def __init__(self, connector: aiohttp.BaseConnector) -> None:
        self._connector = connector
        self._origin = lru_cache(KEPT_ORIGINS)(_request_to_connect_with)

    def exchange(
        self,
        method: str,
        target: Target,
        headers: Mapping[str, str],
        body: bytes | None,
        timeout: aiohttp.ClientTimeout,
    ) -> Exchange | None:
        """None if the request needs the session. Its method and headers must have been checked."""
        names = set(map(str.lower, headers))
        if len(body or b"") > MOST_BODY_BYTES or len(names) < len(headers) or names & _HEADERS_FOR_THE_SESSION:
            return None
        origin = self._origin(target.origin)
        lines = [f"{method} {target.url.raw_path_qs} HTTP/1.1\r\nHost: {origin.headers['Host']}\r\n"]
        lines += [line for name, line in _DEFAULT_LINES.items() if name not in names]
        lines += [f"{name}: {value}\r\n" for name, value in headers.items()]
        if body is not None or method not in origin.GET_METHODS:
            lines.append(f"Content-Length: {len(body or b'')}\r\n")
        return Exchange(self._connector, origin, timeout, b"".join(("".join(lines).encode(), b"\r\n", body or b"")))


def _request_to_connect_with(origin: str) -> aiohttp.ClientRequest:
    return aiohttp.ClientRequest("GET", URL(origin, encoded=True), loop=asyncio.get_running_loop())
