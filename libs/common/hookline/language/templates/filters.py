"""Hookline's own filters."""

import base64
import hashlib
import hmac
import re
from collections.abc import Callable
from datetime import date, timedelta
from zoneinfo import ZoneInfo

from hookline.language.templates.data import SEQUENCES, is_missing, timestamp, to_json, to_text, utf8
from hookline.language.templates.dates import Moment, read_moment
from hookline.language.templates.errors import RefusedError
from hookline.language.templates.escaping import JsonText, paid_text
from hookline.language.templates.render import PARSED_CHARS_PER_STEP, current, spend
from hookline.language.templates.strings import texts_to_join
from hookline.model.values import load_json

_FORMULA = re.compile(r"[\t\r]|\s*[=+@-]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_DIRECTIVE = re.compile("%.")
_DATE_STEPS = 4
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


def date_add(value: object, days: float = 0, hours: float = 0, minutes: float = 0, seconds: float = 0) -> str | None:
    if is_missing(value) or value == "":
        return None
    span = timedelta(days=float(days), hours=float(hours), minutes=float(minutes), seconds=float(seconds))
    moment, is_day = _moment(value)
    moment += span
    return date.isoformat(moment) if is_day and not span % timedelta(days=1) else timestamp(moment)


def as_list(value: object) -> object:
    if is_missing(value):
        return []
    return value if isinstance(value, SEQUENCES) else [value]


def b64encode(value: object) -> str:
    return base64.b64encode(utf8(paid_text(value))).decode()


def sha256(value: object) -> str:
    return hashlib.sha256(utf8(paid_text(value))).hexdigest()


def hmac_sha256(value: object, key: object) -> str:
    if is_missing(key):
        raise RefusedError("the key of hmac is missing or null")
    return hmac.new(utf8(paid_text(key)), utf8(paid_text(value)), "sha256").hexdigest()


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
    "b64encode": b64encode,
    "csv": csv_row,
    "date": format_date,
    "date_add": date_add,
    "hmac": hmac_sha256,
    "json_decode": json_decode,
    "json_encode": json_encode,
    "required": required,
    "sha256": sha256,
}
