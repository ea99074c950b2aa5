"""Gives a CSV's cells the types of their fields."""

from collections.abc import Sequence
from typing import Self, TypeVar

from hookline.adapters.http.bodies import parse_json
from hookline.features.rows.fields import Field
from hookline.features.rows.notation import (
    CellError,
    DateOrder,
    DecimalMark,
    Notation,
    read_date,
    read_date_time,
    read_number,
    shown_date_order,
    shown_decimal_mark,
)
from hookline.model.errors import HooklineError
from hookline.model.limits import Limits
from hookline.model.values import Json

T = TypeVar("T")

_BOOLEANS = dict.fromkeys(("true", "yes", "y", "t", "1", "wahr", "vrai", "verdadero"), True) | dict.fromkeys(
    ("false", "no", "n", "f", "0", "falsch", "faux", "falso"), False
)


class Typed(str):
    """A workbook's cell that is no text: a number, a boolean, or one that has a `fault` in place of a value."""

    value: Json
    fault: str | None

    def __new__(cls, text: str, value: Json, fault: str | None = None) -> Self:
        cell = super().__new__(cls, text)
        cell.value, cell.fault = value, fault
        return cell


class Column:
    def __init__(self, heading: str, field: Field, limits: Limits) -> None:
        self.heading = heading
        self.field = field
        self.notation = Notation()
        self.shown_marks: set[DecimalMark] = set()
        self.shown_orders: set[DateOrder] = set()
        self._limits = limits
        may_be_text = "string" in field.types or not field.types
        self._is_date = may_be_text and bool(field.formats & {"date", "date-time"})
        self._is_text = may_be_text and not self._is_date
        self._is_number = not may_be_text and bool(field.types & {"integer", "number"})

    def observe(self, cell: str) -> None:
        if isinstance(cell, Typed):
            return
        if self._is_number and not cell.isdigit() and (mark := shown_decimal_mark(cell.strip())):
            self.shown_marks.add(mark)
        elif self._is_date and (order := shown_date_order(cell.strip())):
            self.shown_orders.add(order)

    def read(self, cell: str) -> Json:
        """The value of a cell that is not blank. Raises CellError."""
        if isinstance(cell, Typed) and cell.fault:
            raise CellError(cell.fault)
        if self._is_text:
            return cell.value if isinstance(cell, Typed) and not self.field.types else str.__str__(cell)
        types, text = self.field.types, cell.strip()
        if "null" in types and text.lower() == "null":
            return None
        if self._is_date:
            return (read_date_time if "date-time" in self.field.formats else read_date)(text, self.notation.dates)
        if "boolean" in types and text.lower() in _BOOLEANS and not (self._is_number and text.isdigit()):
            return _BOOLEANS[text.lower()]
        if types & {"array", "object"} and text.startswith(("[", "{")):
            try:
                return parse_json(text, self._limits)
            except HooklineError as error:
                raise CellError(f"cannot be read: {error}") from None
        if self._is_number:
            notation = Notation("point") if isinstance(cell, Typed) else self.notation
            return read_number(text, notation, whole_only="number" not in types)
        raise CellError("is not true or false" if "boolean" in types else f"is not a JSON {' or '.join(sorted(types))}")


def settle_notation(columns: Sequence[Column], asked: Notation, separator: str) -> None:
    """Sets each column's notation: from the request, else from its own cells, else from the other columns' cells."""
    marks = {mark for column in columns for mark in column.shown_marks}
    orders = {order for column in columns for order in column.shown_orders}
    for column in columns:
        column.notation = Notation(
            asked.decimal or _only(column.shown_marks or marks),
            asked.dates or _only(column.shown_orders or orders),
            leans_to_point=separator == "," and not marks,
        )


def _only(shown: set[T]) -> T | None:
    return next(iter(shown)) if len(shown) == 1 else None
