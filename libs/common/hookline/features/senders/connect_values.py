"""Decodes column values from Kafka Connect's JSON: Base64 decimals into numbers, day counts into dates, and so on."""

import base64
from collections.abc import Callable
from datetime import date, timedelta
from decimal import Decimal
from functools import partial

from hookline.adapters.http.bodies import parse_json
from hookline.model.limits import Limits
from hookline.model.numbers import read_number
from hookline.model.values import Json, JsonObject

MILLI, MICRO, NANO = 10**3, 10**6, 10**9
MOST_NUMBER_BYTES = 1_024
MOST_SCALE = 16_383  # PostgreSQL's

_DAY_S = 86_400
_DAYS_IN_400_YEARS = 146_097
# Debezium writes PostgreSQL's `infinity` and `-infinity` as numbers beyond these.
_FARTHEST_DAY = 2_145_042_905
_FARTHEST_TIMESTAMP = 9_223_372_036_000_000_000


def decode_value(value: Json, schema: JsonObject, limits: Limits) -> Json:
    """A value of a type that is not known here stays as it is."""
    name = schema.get("name", "")
    if value is None:
        return None
    if name == "io.debezium.data.Json":
        return parse_json(value, limits)
    if name == "org.apache.kafka.connect.data.Decimal" and isinstance(value, str):  # `decimal.format` may send a number
        return _decimal(value, int(schema["parameters"]["scale"]))
    if decode := _DECODERS.get(name):
        return decode(value)
    if schema["type"] == "array":
        return [decode_value(item, schema["items"], limits) for item in value]
    if schema["type"] == "struct":
        members = fields_by_name(schema)
        return {member: decode_value(item, members[member], limits) for member, item in value.items()}
    return value


def fields_by_name(struct: JsonObject) -> dict[str, JsonObject]:
    return {field["field"]: field for field in struct["fields"]}


def _number_bytes(encoded: str) -> bytes:
    if len(content := base64.b64decode(encoded, validate=True)) > MOST_NUMBER_BYTES:
        raise ValueError(f"a number of over {MOST_NUMBER_BYTES:,} bytes")
    return content


def _decimal(encoded: str, scale: int) -> int | float:
    if abs(scale) > MOST_SCALE:
        raise ValueError(f"a scale of over {MOST_SCALE:,}")
    unscaled = int.from_bytes(_number_bytes(encoded), "big", signed=True)
    digits = format(Decimal(f"{unscaled}e{-scale}"), "f")
    return read_number(digits) if scale > 0 else int(digits)


def _date(days: int) -> str:
    if abs(days) > _FARTHEST_DAY:
        return _infinity(days)
    # Python's dates span fewer years than a database's, but the calendar repeats.
    cycles, days = divmod(days, _DAYS_IN_400_YEARS)
    day = date(1970, 1, 1) + timedelta(days)
    year = day.year + 400 * cycles
    return f"{year:04}-{day:%m-%d}" if 0 <= year <= 9_999 else f"{year:+05}-{day:%m-%d}"


def _time(per_second: int, ticks: int) -> str:
    """MySQL's may be negative, or longer than a day."""
    seconds, fraction = _seconds_and_fraction(per_second, abs(ticks))
    return f"{'-' * (ticks < 0)}{seconds // 3_600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}"


def _timestamp(per_second: int, ticks: int) -> str:
    """The column has no zone, so none is written."""
    if abs(ticks) > _FARTHEST_TIMESTAMP:
        return _infinity(ticks)
    days, ticks = divmod(ticks, _DAY_S * per_second)
    return f"{_date(days)}T{_time(per_second, ticks)}"


def _duration(per_second: int, ticks: int) -> str:
    seconds, fraction = _seconds_and_fraction(per_second, abs(ticks))
    return f"PT{'-' * (ticks < 0)}{seconds}{fraction}S"


def _seconds_and_fraction(per_second: int, ticks: int) -> tuple[int, str]:
    seconds, rest = divmod(ticks, per_second)
    return seconds, f".{rest * (NANO // per_second):09}".rstrip("0") if rest else ""


def _infinity(sign: int) -> str:
    return "infinity" if sign > 0 else "-infinity"


_DECODERS: dict[str, Callable[[Json], Json]] = {
    "io.debezium.data.Bits": lambda encoded: int.from_bytes(_number_bytes(encoded), "little"),
    "io.debezium.data.VariableScaleDecimal": lambda number: _decimal(number["value"], number["scale"]),
    "io.debezium.time.Date": _date,
    "io.debezium.time.Time": partial(_time, MILLI),
    "io.debezium.time.MicroTime": partial(_time, MICRO),
    "io.debezium.time.NanoTime": partial(_time, NANO),
    "io.debezium.time.Timestamp": partial(_timestamp, MILLI),
    "io.debezium.time.MicroTimestamp": partial(_timestamp, MICRO),
    "io.debezium.time.NanoTimestamp": partial(_timestamp, NANO),
    "io.debezium.time.MicroDuration": partial(_duration, MICRO),
    "io.debezium.time.NanoDuration": partial(_duration, NANO),
    "org.apache.kafka.connect.data.Date": _date,
    "org.apache.kafka.connect.data.Time": partial(_time, MILLI),
    "org.apache.kafka.connect.data.Timestamp": partial(_timestamp, MILLI),
}
