"""Checks data against an entity's JSON Schema."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import jsonschema_rs

from hookline.model.definition import parse_definition
from hookline.model.errors import Fault, InvalidError
from hookline.model.records import Entity
from hookline.model.values import Json, JsonObject, dump_json

MOST_FAULTS = 20
_BACKTRACK_STEPS = 100_000


def accept_entity(written: Json) -> Entity:
    entity = parse_definition(Entity, written)
    try:
        _validator(entity.schema_text)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        place = ".".join(map(str, ["schema", *getattr(error, "instance_path", ())]))
        raise InvalidError([Fault(place, f"is not a usable JSON Schema: {getattr(error, 'message', error)}")]) from None
    return entity


def check_data(entity: Entity, data: JsonObject) -> None:
    if entity.json_schema is not None and (faults := list(islice(_faults(entity, data), MOST_FAULTS))):
        raise InvalidError(faults)


def _faults(entity: Entity, data: JsonObject) -> Iterator[Fault]:
    validator, checkable = _validator(entity.schema_text), _well_formed(data)
    if not validator.is_valid(checkable):
        for error in validator.iter_errors(checkable):
            yield Fault(".".join(map(str, ["data", *error.instance_path])), f"{error.message:.300}")


@lru_cache(maxsize=2_000)
def _validator(schema_text: str) -> jsonschema_rs.Validator:
    schema = json.loads(schema_text)
    return jsonschema_rs.validator_for(
        {} if schema is None else _well_formed(schema),
        validate_formats=True,
        retriever=_refuse_to_fetch,
        pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=_BACKTRACK_STEPS),
    )


def _refuse_to_fetch(uri: str) -> Json:
    raise ValueError("a $ref must point into the schema itself")


def _well_formed(value: Json) -> Json:
    """The validator cannot take a lone surrogate, so it sees a question mark in its place."""
    if "\\ud" not in dump_json(value):
        return value
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
