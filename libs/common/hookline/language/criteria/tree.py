"""The tree that criteria are parsed into. `templated` is true while an operand at or below a node awaits `bind`."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import HooklineError
from hookline.model.values import Json


class CriteriaError(HooklineError):
    """Criteria that are not valid, as written or as rendered. The message names the field."""

    diagnosis = Diagnosis(ErrorCode.INVALID)


class Operator(StrEnum):
    EQ = "eq"
    NE = "ne"
    GT = "gt"
    GTE = "gte"
    LT = "lt"
    LTE = "lte"
    IN = "in"
    NOT_IN = "not_in"
    CONTAINS = "contains"
    STARTS_WITH = "starts_with"
    ENDS_WITH = "ends_with"
    EXISTS = "exists"


ORDERINGS = frozenset({Operator.GT, Operator.GTE, Operator.LT, Operator.LTE})
MEMBERSHIPS = frozenset({Operator.IN, Operator.NOT_IN})
AFFIXES = frozenset({Operator.STARTS_WITH, Operator.ENDS_WITH})


@dataclass(frozen=True, slots=True)
class Comparison:
    field: str
    operator: Operator
    operand: Json
    """Once bound: a list for `in` and `not_in`, a boolean for `exists`, text for `starts_with` and `ends_with`,
    text or a number for an ordering, not null for `contains`."""
    templated: bool = False
    secret: bool = False
    """The operand was rendered from a secret, and must not be shown."""


@dataclass(frozen=True, slots=True)
class AllOf:
    """Holds when it has no parts."""

    parts: tuple["Criteria", ...]
    templated: bool = False


@dataclass(frozen=True, slots=True)
class AnyOf:
    """Does not hold when it has no parts."""

    parts: tuple["Criteria", ...]
    templated: bool = False


@dataclass(frozen=True, slots=True)
class Not:
    part: "Criteria"
    templated: bool = False


Criteria: TypeAlias = AllOf | AnyOf | Not | Comparison


def comparisons(criteria: Criteria) -> Iterator[Comparison]:
    if isinstance(criteria, Comparison):
        yield criteria
    elif isinstance(criteria, Not):
        yield from comparisons(criteria.part)
    else:
        for part in criteria.parts:
            yield from comparisons(part)
