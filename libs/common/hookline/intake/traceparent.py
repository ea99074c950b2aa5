"""W3C Trace Context."""

import re
from typing import NamedTuple

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}(-.*)?")


class Trace(NamedTuple):
    id: str
    parent_span: str | None = None


def parse_traceparent(header: object) -> Trace | None:
    """One that is not valid is ignored, as the standard says."""
    found = _TRACEPARENT.fullmatch(header.strip()) if isinstance(header, str) else None
    return Trace(found[1], found[2]) if found else None
