"""Rows from a workbook's sheet, as `sheet_extractor` wrote them. They are read as the CSV that the sheet would give."""

import csv
import io
import json
from collections.abc import Iterator
from itertools import islice

from hookline.features.rows.columns import Typed
from hookline.features.rows.csv_header import Header, find_header
from hookline.features.rows.csv_rows import SAMPLE_CHARACTERS, SAMPLE_LINES, CsvReader
from hookline.features.rows.rows import Lines, Row

MOST_BLANK_ROWS = 10_000  # in the sample


class SheetReader(CsvReader):
    def _find_header(self) -> Header | None:
        sample: dict[int, list[str]] = {}
        length = 0
        for row, cells in islice(self._filled_rows(), SAMPLE_LINES):
            if sample and (length > SAMPLE_CHARACTERS or row.line > min(sample) + MOST_BLANK_ROWS):
                break
            sample[row.line], length = cells, length + row.length
        if not sample:
            return None
        width = max(map(len, sample.values()))
        lines = ["\n"] * max(sample)
        for number, cells in sample.items():
            lines[number - 1] = _as_line(_padded(cells, width))
        header = find_header(lines, self._fields, ",", self._header_row)
        return header and header._replace(cells=[cell.strip() for cell in sample[header.line]])

    def _records(self, header: Header) -> Iterator[tuple[Row, list[str]]]:
        return (
            (row, _padded(cells, len(header.cells))) for row, cells in self._filled_rows() if row.line > header.line
        )

    def _too_wide(self, header: Header) -> str:
        return "; give each column a name"

    def _filled_rows(self) -> Iterator[tuple[Row, list[str]]]:
        lines = Lines(self._file, self._limits)
        for line in lines:
            number, cells = json.loads(line)
            yield (
                Row(number, len(line), {}, None, number),
                [each if isinstance(each, str) else Typed(*each) for each in cells],
            )
            lines.start_row()


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))


def _as_line(cells: list[str]) -> str:
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(" ".join(cell.split()) for cell in cells)
    return line.getvalue()
