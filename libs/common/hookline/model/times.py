"""Times are whole milliseconds since 1970 inside Hookline, and RFC 3339 at its edges."""

from datetime import UTC, datetime, timedelta
from typing import overload

DAY_MS = 86_400_000
MOST_WAIT_S = 3_660 * 86_400
NEVER = 32_503_680_000_000  # in place of a time limit, for what has none: the year 3000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@overload
def format_time(at_ms: int) -> str: ...
@overload
def format_time(at_ms: int | None) -> str | None: ...
def format_time(at_ms: int | None) -> str | None:
    if at_ms is None:
        return None
    return (_EPOCH + timedelta(milliseconds=at_ms)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def to_ms(moment: datetime) -> int:
    """A time without a zone is UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(milliseconds=1)
