"""Checks values against a JSON Schema: an entity's, or any other that a tenant wrote."""

from collections.abc import Iterable
from decimal import Decimal
from itertools import islice

import jsonschema_rs

from hookline.model.errors import Fault, InvalidError
from hookline.model.numbers import WrittenNumber
from hookline.model.records import Entity
from hookline.model.slicing import giving_way
from hookline.model.values import Json, JsonObject, dump_json, load_json
from hookline.sharing.cache import cached_by_text

MOST_FAULTS = 20
_BACKTRACK_STEPS = 100_000


def check_data(entity: Entity, data: JsonObject) -> None:
    if entity.json_schema is not None:
        check_value("data", entity.schema_text, data)


def check_schema(path: str, schema: Json) -> None:
    """Null stands for no schema."""
    if not isinstance(schema, dict | bool | None):  # the validator would parse a string as JSON
        raise InvalidError([Fault(path, f"is not a usable JSON Schema: must be a mapping, not {schema!r:.60}")])
    try:
        _validator(dump_json(schema))
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        place = _under(path, getattr(error, "instance_path", ()))
        raise InvalidError([Fault(place, f"is not a usable JSON Schema: {getattr(error, 'message', error)}")]) from None


def check_value(path: str, schema_text: str, value: Json) -> None:
    validator, checkable = _validator(schema_text), _checkable(value)
    if not validator.is_valid(checkable):
        errors = islice(validator.iter_errors(checkable), MOST_FAULTS)
        raise InvalidError([Fault(_under(path, error.instance_path), f"{error.message:.300}") for error in errors])


def _under(path: str, steps: Iterable[str | int]) -> str:
    return ".".join(map(str, [path, *steps]))


@cached_by_text(64 << 20, size_of=lambda text: 4_000 + 20 * len(text))
def _validator(schema_text: str) -> jsonschema_rs.Validator:
    schema = load_json(schema_text)
    return jsonschema_rs.validator_for(
        {} if schema is None else _checkable(schema),
        validate_formats=True,
        retriever=_refuse_to_fetch,
        pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=_BACKTRACK_STEPS),
    )


def _refuse_to_fetch(uri: str) -> Json:
    raise ValueError("a $ref must point into the schema itself")


def _checkable(value: Json) -> Json:
    """The value as the validator needs it: exact numbers as Decimals, and a question mark for a lone surrogate."""
    if isinstance(value, str):
        return str(value) if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {_checkable(key): _checkable(item) for key, item in giving_way(value.items())}
    if isinstance(value, list):
        return [_checkable(item) for item in giving_way(value)]
    return Decimal(value.digits) if isinstance(value, WrittenNumber) else value
