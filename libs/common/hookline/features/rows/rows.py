"""What the readers of all formats share."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol, TextIO

from hookline.model.limits import Limits
from hookline.model.values import JsonObject

BLANK = "the line is blank"  # the fault of a line that a survey has passed, and that is no row


class Row(NamedTuple):
    line: int  # where it starts in the file
    length: int  # in characters
    data: JsonObject
    fault: str | None = None  # why it cannot be read
    sheet_row: int | None = None  # of a CSV: its number in a spreadsheet, where a cell may hold several lines


class Reader(Protocol):
    def survey(self) -> Iterator[Row]:
        """A first pass, whose rows only measure progress. It raises if the file as a whole cannot be trusted."""

    def rows(self) -> Iterator[Row]:
        """Called after the survey."""


class Lines:
    """A file's lines from its start. Raises if one row, which may span lines, is longer than `max_body_bytes`."""

    def __init__(self, file: TextIO, limits: Limits) -> None:
        file.seek(0)
        self._file = file
        self._limits = limits
        self._count = 0
        self.start_row()

    def start_row(self) -> None:
        self.row_line = self._count + 1
        self.row_length = 0
        self.row_quotes = 0

    @property
    def row_spans_lines(self) -> bool:
        return self._count > self.row_line

    def __iter__(self) -> Iterator[str]:
        while line := self._file.readline(self._limits.max_body_bytes + 1):
            self._count += 1
            self.row_length += len(line)
            self.row_quotes += line.count('"')
            if self.row_length > self._limits.max_body_bytes:
                raise self._limits.exceeded("max_body_bytes", f"the row that starts on line {self.row_line}")
            yield line
