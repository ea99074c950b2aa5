"""Which statuses a job accepts, and how long a server asks it to wait."""

import re
from collections.abc import Callable
from datetime import UTC
from email.utils import parsedate_to_datetime
from fnmatch import filter as matching
from functools import lru_cache
from typing import Annotated

from pydantic import BeforeValidator

_STATUSES = [str(status) for status in range(100, 600)]
_STATUS_PATTERN = re.compile(r"[1-5*][0-9*]{2}")
_SECONDS = re.compile(r"[0-9]{1,300}(\.[0-9]+)?")  # more digits would overflow a float


@lru_cache(maxsize=256)
def parse_accept_status(text: str) -> Callable[[int], bool]:
    """The test for a comma-separated list such as `2**, 409`, where `*` stands for any digit."""
    accepted: set[int] = set()
    for pattern in dict.fromkeys(part.strip() for part in text.split(",")):
        if not _STATUS_PATTERN.fullmatch(pattern):
            raise ValueError(f"{pattern!r:.60} is not a status from 100 to 599, or a pattern such as 2**")
        accepted.update(map(int, matching(_STATUSES, pattern.replace("*", "?"))))
    return frozenset(accepted).__contains__


def retry_after_s(header: str | None, now_s: float) -> float | None:
    """The wait that a `Retry-After` header asks for: 0 if its date has passed, None if it cannot be read."""
    text = (header or "").strip()
    if _SECONDS.fullmatch(text):
        return float(text)
    try:
        moment = parsedate_to_datetime(text)
        return max(0.0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - now_s)
    except (ValueError, OverflowError, IndexError):
        return None


def _check_statuses(written: object) -> str:
    if not isinstance(written, str | int):
        raise ValueError('must be text, with commas between the statuses, such as "5**,429"')
    parse_accept_status(str(written))
    return str(written)


Statuses = Annotated[str, BeforeValidator(_check_statuses, json_schema_input_type=str | int)]
