"""Checks values against a JSON Schema: an entity's, or any other that a tenant wrote.

Only a check that is sure to be quick is made in this process. A child makes the others, and lists all faults, which
can take a thousand times as long as finding that there is one.
"""

import re

from hookline.features.records.schema_children import ask, ask_in_turn
from hookline.features.records.schema_validators import Faults, checkable, faults_of_schema, validator_for
from hookline.model.errors import Fault, InvalidError, LimitError
from hookline.model.records import Entity
from hookline.model.values import Json, JsonObject, dump_json
from hookline.sharing.cache import cached_by_text
from hookline.sharing.heavy import run_on
from hookline.sharing.pacing import pace

# Without these keywords, each part of a schema looks once at most at each part of a value, and briefly.
_SLOW_KEYWORD = re.compile(r'"(?:\$ref|\$\w+Ref|pattern\w*|unevaluated\w+|uniqueItems|multipleOf|regex)"')
_NUMBER = re.compile(r"[:,\[]-?\d")
_LONG_NUMBER = re.compile(r"[:,\[]-?(?:[\d.]{24}|[\d.]+[eE])")
LONGEST_QUICK_TEXT = 8 << 10  # of a schema, and of a value
MOST_QUICK_US = 5_000
SCANNED_SCHEMAS_BYTES = 4 << 20

_validator = cached_by_text(64 << 20, size_of=lambda text: 4_000 + 20 * len(text))(validator_for)


async def check_data(entity: Entity, data: JsonObject) -> None:
    if entity.json_schema is not None:
        await check_value("data", entity.schema_text, data)


def check_schema(path: str, schema: Json) -> None:
    """Null stands for no schema. It may block, so a service calls it as heavy work."""
    if not isinstance(schema, dict | bool | None):  # the validator would parse a string as JSON
        raise InvalidError([Fault(path, f"is not a usable JSON Schema: must be a mapping, not {schema!r:.60}")])
    text = dump_json(schema)
    try:
        _refuse(path, faults_of_schema(text) if _is_plain(text) else ask(text, None))
    except LimitError as error:
        raise InvalidError([Fault(path, str(error))]) from None


async def check_value(path: str, schema_text: str, value: Json) -> None:
    text = await run_on(value, dump_json, value)
    if _is_plain(schema_text) and _is_short(text) and (cost_us := _most_us(schema_text, text)) <= MOST_QUICK_US:
        await pace(cost_us)
        if _validator(schema_text).is_valid(checkable(value)):
            return
    _refuse(path, await ask_in_turn(schema_text, text))


def _size_as_key(schema_text: str) -> int:
    return 500 + len(schema_text)


@cached_by_text(SCANNED_SCHEMAS_BYTES, size_of=_size_as_key)
def _is_plain(schema_text: str) -> bool:
    return _is_short(schema_text) and not _SLOW_KEYWORD.search(schema_text)


def _is_short(text: str) -> bool:
    return len(text) <= LONGEST_QUICK_TEXT and not _LONG_NUMBER.search(text)


def _most_us(schema_text: str, text: str) -> float:
    """Each part of one may meet each part of the other. Numbers are compared as exact fractions, which is slow."""
    numbers = _numbers_in(schema_text)
    return len(schema_text) * len(text) / 500 + (numbers and 2 * numbers * len(_NUMBER.findall(text)))


@cached_by_text(SCANNED_SCHEMAS_BYTES, size_of=_size_as_key)
def _numbers_in(schema_text: str) -> int:
    return len(_NUMBER.findall(schema_text))


def _refuse(path: str, faults: Faults) -> None:
    if faults:
        raise InvalidError([Fault(path + below, message) for below, message in faults])
