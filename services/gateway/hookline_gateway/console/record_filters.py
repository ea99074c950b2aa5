"""The rows of the records' filter, each a field, an operator and a value, and the criteria that they come to."""

from typing import NamedTuple

from hookline.adapters.http.bodies import parse_json
from hookline.model.errors import HooklineError
from hookline.model.values import Json, JsonObject, dump_json
from hookline_gateway.console.client import ProblemError
from hookline_gateway.console.visits import Visit

MOST_CONDITIONS = 8
OWN_FIELDS = ("id", "published", "created_at", "updated_at")
OPERATORS = {
    "eq": "is",
    "ne": "is not",
    "contains": "contains",
    "starts_with": "starts with",
    "ends_with": "ends with",
    "gt": "is more than",
    "gte": "is at least",
    "lt": "is less than",
    "lte": "is at most",
    "in": "is one of (a, b)",
    "exists": "has a value",
    "lacks": "has no value",
}


class Condition(NamedTuple):
    field: str
    operator: str
    value: str

    def as_criterion(self) -> tuple[str, Json]:
        """The value stays text, since criteria take text for the number, boolean or date that it spells."""
        if self.operator in ("exists", "lacks"):
            return "exists", self.operator == "exists"
        if not self.value:
            raise ProblemError(422, f"give a value to compare {self.field!r:.100} with")
        return self.operator, [each.strip() for each in self.value.split(",")] if self.operator == "in" else self.value


def conditions_in(visit: Visit) -> list[Condition]:
    rows = (
        Condition(visit.query(f"field{n}"), visit.query(f"operator{n}", "eq"), visit.query(f"value{n}"))
        for n in range(1, MOST_CONDITIONS + 1)
    )
    return [row for row in rows if row.field]


def criteria_in(visit: Visit) -> str:
    """As JSON: all the conditions must hold, and so must any criteria that were written out."""
    written = visit.query("criteria")
    if not (conditions := conditions_in(visit)):
        return written
    try:
        criteria: JsonObject = {"$any": [parse_json(written, visit.settings)]} if written else {}
    except HooklineError as error:
        raise ProblemError(400, f"criteria: {error}") from None
    for condition in conditions:
        operator, operand = condition.as_criterion()
        field = f"data.{condition.field}" if condition.field.startswith("$") else condition.field
        if operator in criteria.get(field, ()):  # a mapping takes each key once; `$any` of one part is that part
            criteria = {"$any": [criteria]}
        criteria.setdefault(field, {})[operator] = operand
    return dump_json(criteria)


def field_path(name: str) -> str:
    """Of a field of the data, which may be named like one of the record's own."""
    return f"data.{name}" if name in (*OWN_FIELDS, "data") else name
