"""W3C Trace Context."""

import re

from hookline.model.traces import Sampling, Trace

# Only a later version may have more fields.
_TRACEPARENT = re.compile(
    r"(?!ff|00.{54})[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(?:-.*)?"
)


def parse_traceparent(header: object) -> Trace | None:
    """One that is not valid is ignored, as the standard says."""
    found = _TRACEPARENT.fullmatch(header.strip()) if isinstance(header, str) else None
    return Trace(found[1], found[2], Sampling(upstream=bool(int(found[3], 16) & 1))) if found else None


def format_traceparent(trace_id: str, span: str, is_sampled: bool) -> str:
    return f"00-{trace_id}-{span}-0{is_sampled:d}"
