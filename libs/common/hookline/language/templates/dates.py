"""Parses times as APIs, feeds and mail write them. One that can be read in two ways is refused."""

import re
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple

from hookline.model.numbers import as_decimal

_LONGEST = 100
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS_PER_SECOND = (1, 10**3, 10**6, 10**9)
_MOST_SECONDS = 10**11  # the year 5138; as milliseconds, 1973
_YEAR_9999 = range(253_370_764_800, 253_402_300_800)  # many APIs' "never"

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {"sept": 9} | {name[:end]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for end in (3, None)}
# Those of RFC 5322, and Europe's. Many others, such as IST and BST, stand for several zones.
_ZONE_HOURS = {
    "z": 0,
    "ut": 0,
    "utc": 0,
    "gmt": 0,
    "wet": 0,
    "west": 1,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "est": -5,
    "edt": -4,
    "cst": -6,
    "cdt": -5,
    "mst": -7,
    "mdt": -6,
    "pst": -8,
    "pdt": -7,
}

_UNIX_TIME = re.compile(r"(-?[0-9]{9,20}(?:\.[0-9]+)?)|/date\((-?[0-9]+)(?:[+-][0-9]{4})?\)/")
_RUN_TOGETHER_DAY = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])")
_RUN_TOGETHER = re.compile(_RUN_TOGETHER_DAY.pattern + r"(?:[01]\d|2[0-3])(?:[0-5]\d){1,2}")
_ISO_DAY = re.compile(r"[0-9]{4}-?[0-9]{2}-?[0-9]{2}")
_DAY_OR_MONTH_FIRST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d\d")
_WEEKDAY_AND_REMARK = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ?| ?\([^()]*\)$|(?<=[\dz])\[[^][]*\]$")
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?(?: ?(?P<half>[ap]m))?"
    r"(?: ?(?:gmt|utc)?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?(?: [a-z]{3,5})?| ?(?P<zone>[a-z]+))?"
)
_SHAPES = [
    re.compile(shape, re.ASCII)
    for shape in (
        rf"(?P<day>\d\d?)[ -](?P<month>[a-z]+),?[ -](?P<year>\d{{4}})(?:,? {_CLOCK})?",  # mail, RSS and HTTP
        rf"(?P<day>\d\d?)[ -](?P<month>[a-z]+)[ -](?P<year>\d\d) {_CLOCK}",  # their older forms
        rf"(?P<month>[a-z]+) (?P<day>\d\d?),? (?P<year>\d{{4}})(?:,?(?: at)? {_CLOCK})?",  # JavaScript
        rf"(?P<month>[a-z]+) (?P<day>\d\d?) {_CLOCK} (?P<year>\d{{4}})",  # C and Java
        rf"(?P<year>\d{{4}})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?:[ t]{_CLOCK})?",  # SQL, Ruby and Go
    )
]


class Moment(NamedTuple):
    at: datetime
    is_day: bool = False  # written without a time


def read_moment(written: str | int | float) -> Moment:
    """A time without a zone is in UTC. Raises a ValueError that quotes the text."""
    whole_text = written if isinstance(written, str) else repr(written)
    text = " ".join(whole_text.lower().split()) if len(whole_text) <= _LONGEST else ""
    try:
        if _RUN_TOGETHER.fullmatch(text):
            return Moment(_run_together(text))
        if not isinstance(written, str) and not _RUN_TOGETHER_DAY.fullmatch(text):
            return Moment(_from_unix(as_decimal(written)))
        if found := _UNIX_TIME.fullmatch(text):
            return Moment(_from_unix(Decimal(found[1])) if found[1] else _EPOCH + timedelta(milliseconds=int(found[2])))
        return _from_iso(text or whole_text.strip()) or _from_words(_WEEKDAY_AND_REMARK.sub("", text))
    except (ValueError, ArithmeticError) as error:
        cause = error if isinstance(error, ValueError) else "it is not within the years 1 to 9999"
        raise ValueError(f"{whole_text.strip()[:60]!r} is not a date: {cause}") from None


def _run_together(digits: str) -> datetime:
    if len(digits) == len("YYYYMMDDhhmm"):
        raise ValueError("it may be milliseconds, or a day and a time; write it as ISO 8601")
    return datetime.strptime(digits, "%Y%m%d%H%M%S").replace(tzinfo=UTC)


def _from_unix(count: Decimal) -> datetime:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970: the number's size tells which."""
    for per_second in _UNITS_PER_SECOND:
        if abs(seconds := count / per_second) < _MOST_SECONDS or int(seconds) in _YEAR_9999:
            return _EPOCH + timedelta(microseconds=int(seconds * 10**6))
    raise OverflowError


def _from_iso(text: str) -> Moment | None:
    try:
        at = datetime.fromisoformat(text.upper())
    except ValueError:
        return None
    return Moment(at if at.tzinfo else at.replace(tzinfo=UTC), _ISO_DAY.fullmatch(text) is not None)


def _from_words(text: str) -> Moment:
    """`email.utils` is not used, because it takes a zone that it does not know, or a `PM`, for UTC."""
    found = next(filter(None, (shape.fullmatch(text) for shape in _SHAPES)), None)
    if found is None or not (found["month"].isdigit() or found["month"] in _MONTHS):
        if _DAY_OR_MONTH_FIRST.match(text):
            raise ValueError("such text may have its day or its month first; put the year first, as in 2027-01-31")
        raise ValueError("give ISO 8601, a Unix time, or a date as mail and feeds write it")
    year, month = int(found["year"]), _MONTHS.get(found["month"]) or int(found["month"])
    if len(found["year"]) == 2:
        year += 2000 if year < 50 else 1900  # as RFC 5322 says
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if found["half"] and hour <= 12:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    microsecond = int((found["fraction"] or "")[:6].ljust(6, "0"))
    at = datetime(year, month, int(found["day"]), hour, minute, second, microsecond, timezone(_offset(found)))
    return Moment(at, found["hour"] is None)


def _offset(found: re.Match[str]) -> timedelta:
    if found["sign"]:
        return int(found["sign"] + "1") * timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
    if (zone := found["zone"] or "utc") not in _ZONE_HOURS:
        raise ValueError(f"the offset of the zone {zone.upper()} is not known; replace it with one, such as +0530")
    return timedelta(hours=_ZONE_HOURS[zone])
