"""How a job names the events that it waits for, or is cancelled by."""

from functools import cached_property
from typing import Annotated, NamedTuple, get_args

from pydantic import Field, field_validator

from hookline.model.definition import Definition, refuse, unknown_choice
from hookline.model.events import (
    BATCH_FAILED,
    CONNECTION_DOWN,
    CONNECTION_UP,
    OWN_PREFIX,
    RECORD_PREFIX,
    SCHEDULE_DISABLED,
    Change,
)
from hookline.model.fields import ValueSetting, is_templated
from hookline.model.values import Json

MOST_PATHS = 8
MOST_TYPES = 16
MOST_CANCEL_RULES = 16
LONGEST_NAME = 500

_OWN_TYPES = (
    *(RECORD_PREFIX + change for change in get_args(Change)),
    BATCH_FAILED,
    SCHEDULE_DISABLED,
    CONNECTION_DOWN,
    CONNECTION_UP,
)


class Watch(NamedTuple):
    """Events of this type are filed under their values at these paths, so that a batch can find them."""

    event_type: str
    paths: tuple[str, ...]  # sorted


class EventPattern(Definition):
    event_type: str | list[str] = Field(description="A type or a list of them, with no template or wildcard")
    match: Annotated[dict[str, ValueSetting], Field(json_schema_extra={"minProperties": 1})] = Field(
        description="Dotted paths into that event's data, each with the value that it must have"
    )

    @field_validator("event_type", mode="before")
    @classmethod
    def _check_types(cls, written: object) -> object:
        if not isinstance(written, list):
            faults = {"": _fault_of_type(written)}
        elif 1 <= len(written) <= MOST_TYPES:
            faults = {str(index): _fault_of_type(each) for index, each in enumerate(written)}
        else:
            raise ValueError(f"must list 1 to {MOST_TYPES} types, not {len(written):,}")
        _refuse_any(faults)
        return written

    @field_validator("match")
    @classmethod
    def _check_match(cls, match: dict[str, Json]) -> dict[str, Json]:
        if not 1 <= len(match) <= MOST_PATHS:
            raise ValueError(f"must have 1 to {MOST_PATHS} paths, such as order.id, not {len(match):,}")
        _refuse_any({path: _fault_of_path(path) or fault_of_operand(operand) for path, operand in match.items()})
        return match

    @cached_property
    def watches(self) -> list[Watch]:
        types = [self.event_type] if isinstance(self.event_type, str) else dict.fromkeys(self.event_type)
        return [Watch(event_type, tuple(sorted(self.match))) for event_type in types]


def fault_of_operand(operand: Json) -> str | None:
    if isinstance(operand, str | int | float):
        return None
    came = "missing or null" if operand is None else "a list" if isinstance(operand, list) else "a mapping"
    return f"must be text, a number or a boolean, but is {came}"


def _fault_of_type(written: object) -> str | None:
    if not isinstance(written, str) or not 0 < len(written) <= LONGEST_NAME:
        return f"must be text of 1 to {LONGEST_NAME} characters, such as payment.succeeded"
    if is_templated(written):
        return "cannot be a template: write the type out, or list several"
    if "*" in written:
        return "cannot have a wildcard: write the type out, or list several"
    if written.startswith(OWN_PREFIX) and written not in _OWN_TYPES:
        return unknown_choice("type of Hookline's own", written, _OWN_TYPES)
    return None


def _fault_of_path(path: str) -> str | None:
    if is_templated(path):
        return "a path cannot be a template; only its value can"
    if len(path) > LONGEST_NAME or not all(path.split(".")):
        return f"is not a dotted path of at most {LONGEST_NAME} characters, such as order.id"
    return None


def _refuse_any(faults: dict[str, str | None]) -> None:
    if found := {path: fault for path, fault in faults.items() if fault}:
        refuse(found)
