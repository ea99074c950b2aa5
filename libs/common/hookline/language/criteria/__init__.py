"""Criteria: parsed from a definition, bound to a render, then matched against a record or an event's data."""

from hookline.language.criteria.binding import bind
from hookline.language.criteria.fields import Location, locate, read
from hookline.language.criteria.matching import check_dates, mismatch
from hookline.language.criteria.parsing import parse_criteria
from hookline.language.criteria.semantics import (
    as_instant,
    as_number,
    equality_key,
    holds,
    microseconds,
    significant_digits,
    spelling,
)
from hookline.language.criteria.tree import (
    AllOf,
    AnyOf,
    Comparison,
    Criteria,
    CriteriaError,
    Not,
    Operator,
    comparisons,
)

__all__ = [
    "AllOf",
    "AnyOf",
    "Comparison",
    "Criteria",
    "CriteriaError",
    "Location",
    "Not",
    "Operator",
    "as_instant",
    "as_number",
    "bind",
    "check_dates",
    "comparisons",
    "equality_key",
    "holds",
    "locate",
    "microseconds",
    "mismatch",
    "parse_criteria",
    "read",
    "significant_digits",
    "spelling",
]
