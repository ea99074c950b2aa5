"""Rows from a CSV, as spreadsheets save it."""

import csv
import re
from collections.abc import Iterator
from itertools import combinations, count
from typing import TextIO

from hookline.features.rows.columns import Column, settle_notation
from hookline.features.rows.csv_header import Header, find_header
from hookline.features.rows.fields import Field, Fields
from hookline.features.rows.notation import CellError, Notation
from hookline.features.rows.rows import Lines, Row
from hookline.model.errors import MalformedError
from hookline.model.limits import Limits
from hookline.model.values import Json, JsonObject

SAMPLE_LINES = 200
SAMPLE_CHARACTERS = 1 << 20

_TOTAL = re.compile(r"((grand )?totals?|totale|totaal|sum|summe|gesamt(summe|ergebnis)?|somme):?", re.IGNORECASE)

csv.field_size_limit(2**31 - 1)  # `Lines` bounds the whole row, by a setting


class CsvReader:
    def __init__(
        self, file: TextIO, limits: Limits, schema: Json, notation: Notation, header_row: int | None = None
    ) -> None:
        self._header_row = header_row
        self._file = file
        self._limits = limits
        self._fields = Fields(schema)
        self._notation = notation
        self.header: Header | None = None  # found by the survey
        self._columns: list[Column | None] = []
        self._is_padded = False
        self._totals_line: int | None = None

    def survey(self) -> Iterator[Row]:
        """Checks the file's structure, and learns how it writes numbers and dates."""
        if (header := self._find_header()) is None:
            return
        self.header = header
        self._is_padded = len(header.cells) > 1 and all(cell.startswith(" ") for cell in header.cells[1:])
        self._columns = [self._column(cell) for cell in header.cells]
        columns = [column for column in self._columns if column]
        _refuse_clashes(columns, header)
        last = None
        for row, cells in self._records(header):
            last = row.line, cells
            if len(cells) == len(self._columns):
                for column, cell in zip(self._columns, cells, strict=True):
                    if column:
                        column.observe(cell)
            yield row
        if last and _looks_like_totals(last[1]):
            self._totals_line = last[0]
        settle_notation(columns, self._notation, header.separator)

    def rows(self) -> Iterator[Row]:
        if header := self.header:
            for row, cells in self._records(header):
                fault = row.fault or self._shape_fault(row, cells, header) or self._fill(row.data, cells)
                yield row._replace(data={}, fault=fault) if fault else row

    def _find_header(self) -> Header | None:
        return find_header(self._sample(), self._fields, row=self._header_row)

    def _sample(self) -> list[str]:
        lines = Lines(self._file, self._limits)
        sample, filled, length = [], 0, 0
        for line in lines:
            sample.append(line)
            lines.start_row()
            filled, length = filled + bool(line.strip(',;" \t\r\n')), length + len(line)
            if filled >= SAMPLE_LINES or (length > SAMPLE_CHARACTERS and filled):
                break
            if length > SAMPLE_CHARACTERS:
                raise MalformedError(f"found no header: the first {len(sample):,} lines are blank")
        return sample

    def _column(self, cell: str) -> Column | None:
        heading = cell.strip().strip('"') if self._is_padded else cell.strip()
        return Column(heading, self._fields.find(heading) or Field((heading,)), self._limits) if heading else None

    def _records(self, header: Header) -> Iterator[tuple[Row, list[str]]]:
        """The cells of each row below the header that is not blank, with an empty `Row` to fill."""
        lines = Lines(self._file, self._limits)
        source = iter(lines)
        for _ in range(header.line - 1):
            next(source)
            lines.start_row()
        reader = csv.reader(source, delimiter=header.separator, skipinitialspace=self._is_padded, strict=True)
        for sheet_row in count(header.sheet_row):
            try:
                cells, fault = next(reader), None
            except StopIteration:
                return
            except csv.Error:
                if lines.row_spans_lines or lines.row_quotes % 2 or lines.row_line == header.line:
                    raise MalformedError(
                        f"a quote in the row on line {lines.row_line} is not closed, or text follows it, so the rows "
                        'after it cannot be told apart; inside quotes, a quote is written ""'
                    ) from None
                cells, fault = [], 'text follows a closing quote; inside quotes, a quote is written ""'
            if lines.row_line > header.line and (fault or any(map(str.strip, cells))):
                yield Row(lines.row_line, lines.row_length, {}, fault, sheet_row), cells
            lines.start_row()

    def _shape_fault(self, row: Row, cells: list[str], header: Header) -> str | None:
        width = len(self._columns)
        if cells == header.cells or (cells[0].startswith("\ufeff") and cells[1:] == header.cells[1:]):
            return "the row repeats the header"
        if row.line == self._totals_line:
            return "the last row looks like a row of totals; if it is a record, move it up or send it as JSON"
        if any(self._columns[len(cells) :]) or any(map(str.strip, cells[width:])):
            advice = self._too_wide(header) if len(cells) > width else ""
            return f"the header has {width} cells, and the row has {len(cells)}{advice}"
        return None

    def _too_wide(self, header: Header) -> str:
        return f"; a value that holds {header.separator!r} needs quotes"

    def _fill(self, data: JsonObject, cells: list[str]) -> str | None:
        """Returns what is wrong, if anything. A blank cell gives null where the field allows it, else no field."""
        faults = []
        for place, (column, cell) in enumerate(zip(self._columns, cells, strict=False), 1):
            if column is None:
                if cell.strip():
                    faults.append(f"column {place} has the value {cell!r:.60}, and no name in the header")
            elif cell.strip():
                try:
                    _put(data, column.field.path, column.read(cell))
                except CellError as error:
                    faults.append(f"{column.heading:.100}: {cell!r:.60} {error}")
            elif "null" in column.field.types:
                _put(data, column.field.path, None)
        return "; ".join(faults)


def _looks_like_totals(cells: list[str]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    figures = [cell for cell in filled if not any(map(str.isalpha, cell))]
    return len(filled) == len(figures) + 1 > 1 and any(map(_TOTAL.fullmatch, filled))


def _put(data: JsonObject, path: tuple[str, ...], value: Json) -> None:
    for name in path[:-1]:
        data = data.setdefault(name, {})
    data[path[-1]] = value


def _refuse_clashes(columns: list[Column], header: Header) -> None:
    for one, other in combinations(columns, 2):
        if one.field.path[: len(other.field.path)] == other.field.path[: len(one.field.path)]:
            raise MalformedError(
                f"line {header.line} names one field twice: {one.heading!r:.100} and {other.heading!r:.100}"
            )
