"""Warns of methods, URLs and addresses that cannot work. They are not faults, since the action may never run."""

import re
from collections.abc import Iterator
from http import HTTPMethod

from hookline.adapters.http.urls import parse_url
from hookline.features.calls.request_settings import RequestSettings
from hookline.features.mail.addresses import AddressError, parse_address
from hookline.features.mail.send_email import SendEmail
from hookline.features.waiting.approval import Approval
from hookline.language.templates import has_syntax
from hookline.model.action import Notice
from hookline.model.auth import OAuth2
from hookline.model.definition import nearest
from hookline.model.errors import MalformedError

_WEBDAV_METHODS = ("COPY", "LOCK", "MKCALENDAR", "MKCOL", "MOVE", "PROPFIND", "PROPPATCH", "REPORT", "SEARCH", "UNLOCK")
_METHODS = (*map(str, HTTPMethod), *_WEBDAV_METHODS, "BAN", "LINK", "LIST", "MERGE", "PURGE", "QUERY", "UNLINK")
_TAG_START = re.compile(r"\{[{%#]")
_UP_TO_PATH = re.compile(r"[^/]*//[^/?#]*[/?#]")
_MOST_ADDRESSES = 20  # checked in one setting, since each check is slow


def literal_warnings(path: str, settings: object) -> Iterator[Notice]:
    if isinstance(settings, RequestSettings):
        yield from _on_method(f"{path}.method", settings.method)
        yield from _on_url(f"{path}.url", settings.url) if settings.connection is None else ()
    elif isinstance(settings, OAuth2):
        yield from _on_url(f"{path}.token_url", settings.token_url)
    elif isinstance(settings, SendEmail | Approval):
        for name, written in settings.settings():
            if name in ("to", "cc", "bcc", "from", "reply_to"):
                yield from _on_addresses(f"{path}.{name}", written)


def _on_method(path: str, method: str) -> Iterator[Notice]:
    if not has_syntax(method) and method.upper() not in _METHODS:
        meant = nearest(method.upper(), _METHODS[: len(HTTPMethod)])
        advice = f"did you mean {meant}?" if meant else "it is sent all the same"
        yield Notice("unknown_method", path, f"{method!r:.60} is not a known HTTP method; {advice}")


def _on_url(path: str, written: str) -> Iterator[Notice]:
    if fault := url_fault(written):
        yield Notice("invalid_url", path, f"{fault}; until it is mended, the action fails")


def url_fault(written: str) -> str | None:
    """What is wrong with a URL whatever its templates give."""
    start, *templated = _TAG_START.split(written.strip(), maxsplit=1)
    if templated and not _UP_TO_PATH.match(start):  # only the scheme can be judged
        if "http://".startswith(start.lower()) or "https://".startswith(start.lower()):
            return None
        start = f"{start.partition('//')[0]}//any.example"
    try:
        parse_url(start.rstrip())
    except MalformedError as error:
        return str(error)
    return None


def _on_addresses(path: str, written: object) -> Iterator[Notice]:
    lines = written.splitlines() if isinstance(written, str) and not has_syntax(written) else written
    for line in lines[:_MOST_ADDRESSES] if isinstance(lines, list) else ():
        if isinstance(line, str) and "@" in line and not has_syntax(line):  # without an @ it is a person's id
            try:
                parse_address(line)
            except AddressError as error:
                yield Notice("invalid_address", path, f"{line!r:.300} is not a valid address: {error}")
