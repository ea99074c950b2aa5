"""A job's URL as it goes on the wire: its escapes untouched, and only what cannot be sent encoded."""

import re
import socket
from base64 import b64encode
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv6Address
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes, urljoin

from yarl import URL

from hookline.model.errors import MalformedError

_PARTS = re.compile(r"([A-Za-z][A-Za-z0-9+.-]{0,30})://([^/?#]*)([^#]*)")
_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_NEEDS_ESCAPE = re.compile(r"[^A-Za-z0-9._~!$&'()*+,;=:@/?\[\]%-]+|%(?![0-9A-Fa-f]{2})")
_PARAMETERS = re.compile(r";[^/]*")
_UNDECODED_BYTES = re.compile(r"[\udc80-\udcff]+")
_HOST = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?|[0-9a-f.]*:[0-9a-f:.]+")
# 127.1, 0x7f.0.0.1 and 2130706433 are addresses, as in a browser.
_NUMERIC_HOST = re.compile(r"(?:(?:[0-9]++|0x[0-9a-f]++)(?:\.|$))+")


class Target(NamedTuple):
    origin: str  # the same text however the URL spelled it
    url: URL  # without credentials or fragment
    authorization: str | None  # the header for the URL's credentials

    @property
    def host(self) -> str:
        """With its port: all of a URL that a message may show."""
        return self.origin.partition("://")[2]


def parse_url(text: str) -> Target:
    """Messages quote nothing after the scheme: in a broken URL, any part may be a piece of a password."""
    if forbidden := _FORBIDDEN.search(text):
        raise MalformedError(f"the URL may not hold the character U+{ord(forbidden[0]):04X}")
    parts = _PARTS.match(text)
    if not parts:
        raise MalformedError("the URL must start with http:// or https://")
    scheme, authority, path_and_query = parts.groups()
    credentials, _, host = authority.rpartition("@")
    origin = _origin(scheme.lower(), host)
    url = URL(origin + _NEEDS_ESCAPE.sub(_escape, path_and_query), encoded=True)
    return Target(origin, url, _basic_authorization(credentials) if credentials else None)


def parse_location(base: Target, location: str) -> Target:
    """Where a `Location` header points."""
    try:
        absolute = urljoin(str(base.url), _UNDECODED_BYTES.sub(_escape, location))
    except ValueError:
        raise MalformedError("the URL has no valid host and port") from None
    return parse_url(absolute)


def check_within(home: Target, target: Target) -> None:
    """Refuses a URL that is not under a connection's, as any server might read its path."""
    if target.origin != home.origin:
        raise MalformedError(f"it leaves the connection's url, for {target.origin}")
    base, path = home.url.raw_path, target.url.raw_path
    for read in (_segments, _decoded_segments):
        if read(path)[: len(own := read(base))] != own:
            raise MalformedError("it leaves the path of the connection's url")


def _segments(path: str) -> list[str]:
    segments: list[str] = []
    for segment in path.split("/"):
        if segment == "..":
            del segments[-1:]
        elif segment not in ("", "."):
            segments.append(segment)
    return segments


def _decoded_segments(path: str) -> list[str]:
    """Some servers decode before they resolve, even twice, take a backslash for a slash, or drop `;parameters`."""
    return _segments(_PARAMETERS.sub("", unquote(unquote(path)).replace("\\", "/")))


@lru_cache(maxsize=1024)
def _origin(scheme: str, host_and_port: str) -> str:
    if scheme not in ("http", "https"):
        raise MalformedError(f"the URL's scheme must be http or https, not {scheme}")
    with suppress(ValueError, OSError):
        url = URL(f"{scheme}://{host_and_port}")
        if url.raw_host and _HOST.fullmatch(url.raw_host):
            if ":" in url.raw_host:
                url = url.with_host(IPv6Address(url.raw_host).compressed)
            elif _NUMERIC_HOST.fullmatch(url.raw_host):
                url = url.with_host(socket.inet_ntoa(socket.inet_aton(url.raw_host.removesuffix("."))))
            return str(url)
    raise MalformedError("the URL has no valid host and port")


def _escape(characters: re.Match[str]) -> str:
    return quote(characters[0], errors="surrogateescape")


def _basic_authorization(credentials: str) -> str:
    username, _, password = credentials.partition(":")
    return "Basic " + b64encode(unquote_to_bytes(f"{username}:{password}")).decode()
