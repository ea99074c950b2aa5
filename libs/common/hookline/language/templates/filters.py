"""Hookline's own filters."""

import base64
import hashlib
import hmac
import re
from calendar import monthrange
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from hookline.language.templates.data import SEQUENCES, is_missing, timestamp, to_json, to_text, utf8
from hookline.language.templates.dates import Moment, read_moment
from hookline.language.templates.errors import RefusedError
from hookline.language.templates.escaping import JsonText, paid_text
from hookline.language.templates.exact import to_decimal
from hookline.language.templates.locales import money, number
from hookline.language.templates.render import PARSED_CHARS_PER_STEP, current, spend
from hookline.language.templates.strings import texts_to_join
from hookline.model.base64_text import from_base64
from hookline.model.values import load_json

_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_DIRECTIVE = re.compile("%.")
_DATE_STEPS = 4
_STRPTIME_STEPS = 100
_LONGEST_FORMAT = 100
_URL_SAFE = str.maketrans("-_", "+/", " \t\r\n")
# Python lets strftime fill a buffer of up to this many times the length of its format.
_STRFTIME_GROWTH = 256


def json_encode(value: object, indent: int | None = None) -> str:
    return JsonText(to_json(value, indent))


def json_decode(value: object) -> object:
    if is_missing(value):
        return value
    text = paid_text(value)
    spend(len(text) / PARSED_CHARS_PER_STEP)
    try:
        return load_json(text)
    except ValueError as error:
        raise RefusedError(f"json_decode was given text that is not JSON: {error}") from None


def _moment(value: object) -> Moment:
    spend(_DATE_STEPS)
    return read_moment(value if isinstance(value, (int, float)) and not isinstance(value, bool) else paid_text(value))


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (LookupError, OSError, ValueError):
        raise ValueError(f"{name[:60]!r} is not an IANA time zone, such as Europe/Berlin") from None


def format_date(value: object, format: str = "%Y-%m-%d", timezone: str = "UTC") -> str:
    if is_missing(value) or value == "":
        return ""
    current.render.allocate(len(format) * _STRFTIME_GROWTH)
    (moment, is_day), zone = _moment(value), _zone(paid_text(timezone) or "UTC")
    # A day without a time is that day in every zone.
    moment = moment.replace(tzinfo=zone) if is_day else moment.astimezone(zone)
    # The C library would read %s in the machine's own zone.
    seconds = str(int(moment.timestamp()))
    return moment.strftime(_DIRECTIVE.sub(lambda found: seconds if found[0] == "%s" else found[0], format))


def parse_date(value: object, format: str, timezone: str = "UTC") -> str | None:
    """`timezone` is that of a time that names none."""
    if is_missing(value) or value == "":
        return None
    text, format, zone = paid_text(value).strip(), paid_text(format), _zone(paid_text(timezone) or "UTC")
    directives = set(_DIRECTIVE.findall(format))
    if len(format) > _LONGEST_FORMAT or directives.isdisjoint({"%Y", "%y", "%G", "%c", "%x"}):
        raise RefusedError(
            f"the format of parse_date must have a year, such as %Y, and {_LONGEST_FORMAT} characters at most"
        )
    spend(_STRPTIME_STEPS)
    try:
        moment = datetime.strptime(text[: 2 * _LONGEST_FORMAT], format)
    except (ValueError, re.error):
        raise ValueError(f"{text[:60]!r} is not a date in the format {format!r}") from None
    return timestamp(moment if moment.tzinfo else moment.replace(tzinfo=UTC if "%Z" in directives else zone))


def _months_later(moment: datetime, count: float) -> datetime:
    if not count.is_integer():
        raise RefusedError("date_add takes whole months and years")
    year, month = divmod(12 * moment.year + moment.month - 1 + int(count), 12)
    first = moment.replace(year=year, month=month + 1, day=1)
    return first.replace(day=min(moment.day, monthrange(year, month + 1)[1]))


def date_add(
    value: object,
    days: float = 0,
    hours: float = 0,
    minutes: float = 0,
    seconds: float = 0,
    months: float = 0,
    years: float = 0,
    timezone: str | None = None,
) -> str | None:
    """Years, months and days go by the calendar of `timezone`, if there is one."""
    if is_missing(value) or value == "":
        return None
    span = timedelta(days=float(days), hours=float(hours), minutes=float(minutes), seconds=float(seconds))
    moment, is_day = _moment(value)
    zone = _zone(paid_text(timezone)) if timezone and not is_day else moment.tzinfo
    whole_days = timedelta(days=int(float(days)))
    moment = (_months_later(moment.astimezone(zone), float(months) + 12 * float(years)) + whole_days).astimezone(
        moment.tzinfo
    )
    moment += span - whole_days
    return date.isoformat(moment) if is_day and not span % timedelta(days=1) else timestamp(moment)


def as_list(value: object) -> object:
    if is_missing(value):
        return []
    return value if isinstance(value, SEQUENCES) else [value]


def b64encode(value: object) -> str:
    return base64.b64encode(utf8(paid_text(value))).decode()


def b64decode(value: object) -> str:
    """It takes the URL-safe alphabet too, line breaks, and text without its padding."""
    text = paid_text(value).translate(_URL_SAFE).rstrip("=")
    try:
        return from_base64(text).decode()
    except UnicodeDecodeError:
        raise RefusedError("b64decode gives text, and these bytes are not UTF-8") from None
    except ValueError:
        raise RefusedError("b64decode was given text that is not Base64") from None


def sha256(value: object) -> str:
    return hashlib.sha256(utf8(paid_text(value))).hexdigest()


def sign(value: object, key: object, encoding: str = "hex", algorithm: str = "sha256") -> str:
    if is_missing(key):
        raise RefusedError("the key of hmac is missing or null")
    if encoding not in ("hex", "base64") or algorithm not in ("sha1", "sha256", "sha512"):
        raise RefusedError("hmac takes the encoding hex or base64, and then the algorithm sha1, sha256 or sha512")
    digest = hmac.digest(utf8(paid_text(key)), utf8(paid_text(value)), algorithm)
    return digest.hex() if encoding == "hex" else base64.b64encode(digest).decode()


def csv_row(value: object) -> str:
    values = value if isinstance(value, SEQUENCES) else [value]
    texts = texts_to_join(",", values)
    spend(len(texts) / 2)
    # A row of one empty cell is quoted, or it would be a blank line.
    return ",".join(map(csv_cell, values, texts)) or ('""' if texts and not is_missing(value) else "")


def csv_cell(value: object, text: str) -> str:
    """`text` is how the value is written. Text that a spreadsheet would take for a formula stays text."""
    if isinstance(value, str) and _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"{}"'.format(str.replace(text, '"', '""')) if _NEEDS_QUOTES.search(text) else text


def required(value: object, message: object = None) -> object:
    if not is_missing(value):
        return value
    name = getattr(value, "_undefined_name", None)
    raise ValueError(to_text(message) or f"{repr(name) if name else 'a value'} is required, but is missing or null")


OWN_FILTERS: dict[str, Callable[..., object]] = {
    "as_list": as_list,
    "b64decode": b64decode,
    "b64encode": b64encode,
    "csv": csv_row,
    "date": format_date,
    "date_add": date_add,
    "decimal": to_decimal,
    "hmac": sign,
    "json_decode": json_decode,
    "json_encode": json_encode,
    "money": money,
    "number": number,
    "parse_date": parse_date,
    "required": required,
    "sha256": sha256,
}
