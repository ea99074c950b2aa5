"""Runs the JSON Schema library. It has no time limit and keeps the GIL, so `serve` runs it in a child process."""

import json
import os
import resource
import signal
import sys
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import jsonschema_rs

from hookline.model.numbers import WrittenNumber
from hookline.model.values import Json, load_json

MOST_FAULTS = 20
MOST_TOUCHED_BYTES = 128 << 20  # then it is replaced, so that one tenant's validators leave room for the next's
NICENESS = 10
_BACKTRACK_STEPS = 100_000

Faults = list[tuple[str, str]]  # each a dotted path that starts with a dot unless it is empty, and a message


class Question(NamedTuple):
    """One line of JSON to the child, which answers with one: its `Faults`, and whether it can be used again."""

    schema_text: str
    value_text: str | None  # None asks for the faults of the schema itself
    most_cpu_s: float
    most_bytes: int


def validator_for(schema_text: str) -> jsonschema_rs.Validator:
    schema = load_json(schema_text)
    return jsonschema_rs.validator_for(
        {} if schema is None else checkable(schema),
        validate_formats=True,
        retriever=_refuse_to_fetch,
        pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=_BACKTRACK_STEPS),
    )


def _refuse_to_fetch(uri: str) -> Json:
    raise ValueError("a $ref must point into the schema itself")


def checkable(value: Json) -> Json:
    """The value as the validator needs it: exact numbers as Decimals, and a question mark for a lone surrogate."""
    if isinstance(value, str):
        return str(value) if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {checkable(key): checkable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [checkable(item) for item in value]
    return Decimal(value.digits) if isinstance(value, WrittenNumber) else value


def faults_of_schema(schema_text: str) -> Faults:
    try:
        validator_for(schema_text)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = getattr(error, "message", error)
        return [(_path(getattr(error, "instance_path", ())), f"is not a usable JSON Schema: {cause}")]
    return []


_kept_validator = lru_cache(maxsize=1_024)(validator_for)


def _faults_of_value(schema_text: str, value_text: str) -> Faults:
    validator, value = _kept_validator(schema_text), checkable(load_json(value_text))
    errors = () if validator.is_valid(value) else islice(validator.iter_errors(value), MOST_FAULTS)
    return [(_path(error.instance_path), f"{error.message:.300}") for error in errors]


def _path(steps: Iterable[str | int]) -> str:
    return "".join(f".{step}" for step in steps)


def serve() -> None:
    """Answers until its input ends. Past a question's limits, the system ends the process."""
    os.nice(NICENESS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for line in sys.stdin.buffer:
        schema_text, value_text, most_cpu_s, most_bytes = Question(*json.loads(line))
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, resource.getrlimit(resource.RLIMIT_DATA)[1]))
        signal.setitimer(signal.ITIMER_PROF, most_cpu_s)
        try:
            faults = faults_of_schema(schema_text) if value_text is None else _faults_of_value(schema_text, value_text)
        except (MemoryError, RecursionError):
            os.abort()  # as the library does
        signal.setitimer(signal.ITIMER_PROF, 0)
        touched_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_minflt * resource.getpagesize()
        print(json.dumps([faults, touched_bytes < MOST_TOUCHED_BYTES]), flush=True)
