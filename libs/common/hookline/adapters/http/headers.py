"""Checks the names and values of headers, for requests and replies alike."""

import re

from hookline.model.errors import MalformedError

TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")

_FORBIDDEN_IN_VALUE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\ud800-\udfff]")  # HTTP allows a tab


def check_header(name: str, value: str) -> None:
    """The message never shows the value, which may be a secret."""
    if not TOKEN.fullmatch(name):
        raise MalformedError(f"{name!r:.60} is not a valid header name")
    if forbidden := _FORBIDDEN_IN_VALUE.search(value):
        cause = "a line break" if forbidden[0] in "\r\n" else f"the character U+{ord(forbidden[0]):04X}"
        raise MalformedError(f"the header {name} may not hold {cause}")
