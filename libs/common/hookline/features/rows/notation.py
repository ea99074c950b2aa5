"""Numbers and dates as spreadsheets write them. One that can be read in two ways is never guessed."""

import re
from datetime import date, time
from typing import Literal, NamedTuple

from hookline.features.rows.advice import NAME_DATE_ORDER, NAME_DECIMAL_MARK
from hookline.model import numbers

DecimalMark = Literal["point", "comma"]
DateOrder = Literal["day-first", "month-first"]


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    return re.compile(
        rf"""(?=[+-]?[.,]?\d) (?P<sign>[+-]?)
        (?P<whole>\d* | [1-9]\d{{0,2}} (?P<gap>[{thousands}'’\ \xa0\u202f]) (?:\d{{2,3}}(?P=gap))* \d{{3}})
        (?:[{decimal}](?P<fraction>\d+))? (?P<exponent>[eE][+-]?\d+)?""",
        re.VERBOSE | re.ASCII,
    )


_NUMBERS: dict[DecimalMark, re.Pattern[str]] = {"point": _number_pattern(".", ","), "comma": _number_pattern(",", ".")}
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})", re.ASCII)
_DATE_AND_TIME = re.compile(
    r"([\d/.-]+)(?:(?:T|,? )(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)? ?([AP]M)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?)?",
    re.ASCII | re.IGNORECASE,
)
LONGEST_NUMBER = 400


class CellError(Exception):
    """A cell cannot be read. The message is printed after its value, as in "is not a number"."""


class Notation(NamedTuple):
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    leans_to_point: bool = False  # read 1.234 as a decimal: the separator is a comma, and no cell shows a decimal mark


def _number_readings(text: str) -> dict[DecimalMark, re.Match[str]]:
    text = text.replace("\u2212", "-") if len(text) <= LONGEST_NUMBER else ""
    return {mark: found for mark, pattern in _NUMBERS.items() if (found := pattern.fullmatch(text))}


def shown_decimal_mark(text: str) -> DecimalMark | None:
    """The decimal mark, if the text has only one reading, as `1,5` and `1.234,5` have. None for `1,234` or `12`."""
    readings = _number_readings(text)
    return next(iter(readings)) if len(readings) == 1 else None


def read_number(text: str, notation: Notation, whole_only: bool) -> int | float:
    if text.isascii() and text.isdigit() and len(text) <= LONGEST_NUMBER:
        return int(text)
    readings = _number_readings(text)
    mark = notation.decimal or ("point" if notation.leans_to_point and "." in text and not whole_only else None)
    if len(readings) == 2 and ("." in text or "," in text) and mark is None:
        raise CellError(f"can be read with a decimal point or a decimal comma; {NAME_DECIMAL_MARK}")
    if not (found := readings.get(mark or next(iter(readings), "point"))):
        expected = "a whole number" if whole_only else "a number"
        raise CellError(f"is not {expected} with a decimal {mark}" if readings else f"is not {expected}")
    whole = found["sign"] + (re.sub(r"\D", "", found["whole"]) or "0")
    fraction, exponent = found["fraction"] or "", found["exponent"] or ""
    if whole_only and exponent:
        raise CellError("has an exponent, so a spreadsheet may have dropped digits; format the column as text")
    if whole_only and fraction.strip("0"):
        raise CellError("is not a whole number")
    if whole_only or not (fraction or exponent):
        return int(whole)
    try:
        return numbers.read_number(f"{whole.removeprefix('+')}.{fraction}{exponent}")
    except ValueError:
        raise CellError("is too large a number") from None


def shown_date_order(text: str) -> DateOrder | None:
    """The order of day and month, if the text leaves no doubt: `31/01/2024` has one reading, `01/02/2024` two."""
    found = _YEAR_LAST.match(text)
    if not found or (int(found[1]) > 12) == (int(found[3]) > 12):
        return None
    return "day-first" if int(found[1]) > 12 else "month-first"


def read_date(text: str, order: DateOrder | None) -> str:
    day, clock = _read_moment(text, order)
    if clock not in (None, "00:00:00Z"):
        raise CellError("has a time of day, and the field is a date")
    return day


def read_date_time(text: str, order: DateOrder | None) -> str:
    """A time without a zone is UTC, as everywhere in Hookline."""
    day, clock = _read_moment(text, order)
    return f"{day}T{clock or '00:00:00Z'}"


def _read_moment(text: str, order: DateOrder | None) -> tuple[str, str | None]:
    try:
        if found := _DATE_AND_TIME.fullmatch(text):
            return _read_day(found[1], order).isoformat(), _read_clock(found) if found[2] else None
    except ValueError:
        pass
    raise CellError(f"is not a date such as 2024-01-31{f', or one written {order}' if order else ''}")


def _read_day(text: str, order: DateOrder | None) -> date:
    if found := _YEAR_FIRST.fullmatch(text):
        return date(int(found[1]), int(found[3]), int(found[4]))
    if not (found := _YEAR_LAST.fullmatch(text)):
        raise ValueError(text)
    first, second, year = int(found[1]), int(found[3]), int(found[4])
    order = order or shown_date_order(text) or ("day-first" if found[2] == "." or first == second else None)
    if order is None and first <= 12:
        raise CellError(f"can be read day first or month first; {NAME_DATE_ORDER}")
    return date(year, first, second) if order == "month-first" else date(year, second, first)


def _read_clock(found: re.Match[str]) -> str:
    hour, half, zone = int(found[2]), (found[6] or "").upper(), (found[7] or "Z").upper()
    if half and not 1 <= hour <= 12:
        raise ValueError(hour)
    clock = time(hour % 12 + 12 * (half == "PM") if half else hour, int(found[3]), int(found[4] or 0))
    zone = "Z" if zone in ("Z", "UTC") else f"{zone[:3]}:{zone[3:].lstrip(':') or '00'}"
    return f"{clock.isoformat()}{found[5] or ''}{zone}"
