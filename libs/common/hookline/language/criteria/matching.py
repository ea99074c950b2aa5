"""Matches bound criteria against one value, and says why they do not hold."""

from hookline.language.criteria.fields import locate, read
from hookline.language.criteria.semantics import as_instant, holds
from hookline.language.criteria.tree import (
    MEMBERSHIPS,
    ORDERINGS,
    AllOf,
    AnyOf,
    Comparison,
    Criteria,
    CriteriaError,
    Not,
    Operator,
    comparisons,
)
from hookline.model.values import MASK, Json, show_json

_MAX_QUOTED_CHARS = 80
_MAX_QUOTED_ITEMS = 8
_ON_INSTANTS = ORDERINGS | MEMBERSHIPS | {Operator.EQ, Operator.NE}
_DEMANDS = {
    Operator.EQ: "equal",
    Operator.NE: "differ from",
    Operator.GT: "be greater than",
    Operator.GTE: "be at least",
    Operator.LT: "be less than",
    Operator.LTE: "be at most",
    Operator.IN: "be one of",
    Operator.NOT_IN: "be none of",
    Operator.CONTAINS: "contain",
    Operator.STARTS_WITH: "start with",
    Operator.ENDS_WITH: "end with",
}


def mismatch(
    criteria: Criteria, subject: Json, *, is_record: bool = False, date_fields: frozenset[str] = frozenset()
) -> str | None:
    """None if the criteria hold, otherwise the reason. With `is_record`, the subject is the whole record."""
    if criteria.templated:
        raise ValueError("criteria with templates must be bound before they are matched")
    if is_record or date_fields:
        check_dates(criteria, is_record=is_record, date_fields=date_fields)
    return _Match(subject, is_record, date_fields).reason(criteria)


def check_dates(criteria: Criteria, *, is_record: bool, date_fields: frozenset[str]) -> None:
    """Refuse a date field's operand that is no date, whatever it is matched against: a query must do the same."""
    for comparison in comparisons(criteria):
        if comparison.operator not in _ON_INSTANTS or not locate(comparison.field, is_record, date_fields).is_date:
            continue
        for operand in comparison.operand if comparison.operator in MEMBERSHIPS else [comparison.operand]:
            if operand is not None and as_instant(operand) is None:
                shown = MASK if comparison.secret else _quoted(operand)
                raise CriteriaError(f"{comparison.field} is a date, but {shown} is not an ISO 8601 date")


class _Match:
    __slots__ = ("_date_fields", "_is_record", "_subject")

    def __init__(self, subject: Json, is_record: bool, date_fields: frozenset[str]) -> None:
        self._subject = subject
        self._is_record = is_record
        self._date_fields = date_fields

    def reason(self, criteria: Criteria) -> str | None:
        match criteria:
            case Comparison():
                return self._compare(criteria)
            case AllOf():
                return next(filter(None, map(self.reason, criteria.parts)), None)
            case AnyOf():
                reasons = []
                for part in criteria.parts:
                    if (reason := self.reason(part)) is None:
                        return None
                    reasons.append(reason)
                return f"no part of $any holds: {'; '.join(reasons[:_MAX_QUOTED_ITEMS]) or 'it is empty'}"
            case Not():
                if self.reason(criteria.part) is not None:
                    return None
                fields = dict.fromkeys(comparison.field for comparison in comparisons(criteria))
                return f"what $not rules out holds for {', '.join(fields) or 'everything'}"

    def _compare(self, comparison: Comparison) -> str | None:
        path, own, is_date = locate(comparison.field, self._is_record, self._date_fields)
        value = read(self._subject, ("data", *path) if self._is_record and not own else path)
        if holds(value, comparison.operator, comparison.operand, is_date):
            return None
        if comparison.secret:
            # The field's value is left out too: failing `ne` would show that it is the secret.
            return f"{comparison.field} must {_DEMANDS.get(comparison.operator, 'match')} {MASK}"
        found = "missing or null" if value is None else _quoted(value)
        if comparison.operator is Operator.EXISTS:
            return f"{comparison.field} is {found}, but must {'' if comparison.operand else 'not '}exist"
        return f"{comparison.field} is {found}, but must {_DEMANDS[comparison.operator]} {_quoted(comparison.operand)}"


def _quoted(value: Json) -> str:
    """The value for a message. A long one is described and never cut, since masking would miss half a secret."""
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list):
        if len(value) > _MAX_QUOTED_ITEMS or any(isinstance(item, list) for item in value):
            return f"a list of {len(value):,}"
        return f"[{', '.join(map(_quoted, value))}]"
    if isinstance(value, str) and len(value) > _MAX_QUOTED_CHARS:
        return f"a text of {len(value):,} characters"
    return show_json(value, ensure_ascii=isinstance(value, str) and not value.isprintable())
