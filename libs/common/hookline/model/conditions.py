"""Criteria as a setting, and the tests that jobs and branches are guarded by."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from hookline.model.definition import Definition
from hookline.model.fields import Expression, Template, ValueSetting
from hookline.model.values import Json, dump_json


class CriteriaSetting(NamedTuple):
    """Wraps a `criteria` setting, so that code that walks a job's settings can recognise it."""

    written: Json


class WithCriteria(Definition):
    criteria: ValueSetting = None

    @cached_property
    def criteria_text(self) -> str:
        return self.criteria if isinstance(self.criteria, str) else dump_json(self.criteria)

    def settings(self) -> Iterator[tuple[str, object]]:
        for name, value in super().settings():
            yield name, CriteriaSetting(value) if name == "criteria" and value is not None else value


class Test(WithCriteria):
    """A job's condition, or what guards a branch."""

    expression: Expression | None = Field(default=None, description="Written without braces")
    template: Template | None = Field(default=None, description="Holds if it calls `setMatching(true)`")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        self.require_one_of("criteria", "expression", "template")
        return self
