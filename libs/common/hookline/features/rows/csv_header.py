"""Finds a CSV's separator and its header, which may stand below a title. An ambiguous file is refused."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from hookline.features.rows.advice import NAME_UTF_16, OR_DECLARE_COLUMNS
from hookline.features.rows.fields import Fields
from hookline.model.errors import MalformedError

SEPARATORS = ",;\t"
MOST_TITLE_ROWS = 20
MOST_COLUMNS = 2_000

_SEPARATOR_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*\s*', re.IGNORECASE)
_VALUE = re.compile(r"[+-]?[\d.,/:-]*\d|[^@\s]+@[^@\s]+\.\w+")
_ADVICE = f"remove what stands above the header{OR_DECLARE_COLUMNS}"


class Header(NamedTuple):
    separator: str
    line: int
    cells: list[str]
    sheet_row: int
    rows_above: int = 0  # that are not blank

    @property
    def names(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]


class _Candidate(NamedTuple):
    header: Header
    above: list[Header]
    below: list[Header]

    @property
    def fit(self) -> tuple[int, int]:
        """How many rows below have its width, and how many names it has."""
        return sum(len(row.cells) == len(self.header.cells) for row in self.below), len(self.header.names)


def find_header(
    first_lines: Sequence[str], fields: Fields, separators: str = SEPARATORS, row: int | None = None
) -> Header | None:
    """None if all the lines are blank. `row` is the header's number in a spreadsheet, if that is known."""
    first_row = 1
    if first_lines and len(separators) > 1 and (declared := _SEPARATOR_LINE.fullmatch(first_lines[0])):
        separators, first_lines = declared[1], ["\n", *first_lines[1:]]
        first_row = 0  # a spreadsheet does not show that line
    if first_lines and "\0" in first_lines[0]:
        raise MalformedError(f"the file is not UTF-8 text; if it is UTF-16, {NAME_UTF_16}")
    tables = [_filled_rows(first_lines, separator, first_row) for separator in separators]
    if not all(tables):
        return None
    candidates = [
        _Candidate(header, rows[:place], rows[place + 1 :])
        for rows in tables
        for place, header in enumerate(rows[: MOST_TITLE_ROWS + 1])
    ]
    if any(len(rows[0].cells) > MOST_COLUMNS for rows in tables):
        raise MalformedError(f"the file has more than {MOST_COLUMNS:,} columns")
    if row is not None:
        if not (chosen := [each for each in candidates if each.header.sheet_row == row]):
            raise MalformedError(
                f"row {row} cannot be the header: it is blank, or has over {MOST_TITLE_ROWS} rows above it"
            )
        return max(chosen, key=lambda each: (len(each.header.names) > 1, each.fit)).header
    return _by_names(candidates, fields) if fields.names else _by_shape(candidates)


def _filled_rows(lines: Sequence[str], separator: str, first_row: int) -> list[Header]:
    rows: list[Header] = []
    reader, line = csv.reader(lines, delimiter=separator), 1
    for sheet_row, cells in enumerate(reader, first_row):
        if any(cell.strip() for cell in cells):
            rows.append(Header(separator, line, cells[: MOST_COLUMNS + 1], sheet_row, len(rows)))
        line = reader.line_num + 1
    return rows


def _by_names(candidates: list[_Candidate], fields: Fields) -> Header:
    """The row that names the most of the schema's fields."""

    def known(candidate: _Candidate) -> int:
        return len({field.path for name in candidate.header.names if (field := fields.find(name.strip('"')))})

    best = max(candidates, key=lambda each: (known(each), -each.header.line, each.fit))
    header, count = best.header, known(best)
    if not count:
        raise MalformedError(
            f"found no header: no line at the top names a field of the entity ({', '.join(fields.names):.200}), "
            "with commas, semicolons or tabs between the names"
        )
    # The true header may have other names than the schema's, above a row that holds a field's name by chance.
    rival = next((row for row in best.above if len(row.names) >= len(header.names)), None)
    if rival and count < len(header.names) and count < 2:
        raise MalformedError(f"line {rival.line} or line {header.line} could be the header; {_ADVICE}")
    return header


def _by_shape(candidates: list[_Candidate]) -> Header:
    """The first row of several cells, with the separator that gives the most rows of its width."""
    firsts = [each for each in candidates if len(each.header.names) > 1 and all(len(r.names) == 1 for r in each.above)]
    ranked = sorted(firsts, key=lambda each: each.fit, reverse=True)
    plain = [each for each in candidates if not each.above and len(each.header.cells) == 1]
    best = ranked[0] if ranked else (plain or candidates)[0]
    header = best.header
    if doubt := _doubt_about(best):
        raise MalformedError(f"cannot tell whether line {header.line} is the header: {doubt}; {_ADVICE}")
    if len(header.names) == 1 and "|" in header.names[0]:
        raise MalformedError("the separator must be a comma, a semicolon or a tab, or be named in a first line: sep=|")
    if len(ranked) > 1 and ranked[1].fit == best.fit:
        raise MalformedError(f"line {header.line} has two kinds of separator; name one in a first line, such as sep=;")
    return header


def _doubt_about(candidate: _Candidate) -> str | None:
    header, above, below = candidate
    if value := _value_in(header):
        return f"{value!r:.60} looks like a value"
    if above and len(above[-1].cells) == 1 and above[-1].line + 1 == header.line and " " not in above[-1].names[0]:
        return f"line {above[-1].line} could be the header of a single column"
    if not below:
        return None
    width, count = Counter(len(row.names) for row in below).most_common(1)[0]
    if width > len(header.names) and count > len(below) / 2:
        return f"it has {len(header.names)} names, and the rows below have {width} values"
    first = below[0]
    is_set_apart = len(below) > 1 and first.line - header.line > below[1].line - first.line
    if is_set_apart and len(first.names) >= len(header.names) and not _value_in(first):
        return f"it may be a title, set apart from a header on line {first.line}"
    return None


def _value_in(row: Header) -> str | None:
    return next((name for name in row.names if _VALUE.fullmatch(name[:200])), None)
