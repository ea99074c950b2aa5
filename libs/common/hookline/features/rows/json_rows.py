"""Rows from NDJSON and from a JSON array."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from hookline.adapters.http.bodies import parse_json
from hookline.features.rows.advice import SEND_AS_ARRAY, SEND_AS_NDJSON
from hookline.features.rows.rows import BLANK, Lines, Row
from hookline.model.errors import HooklineError, MalformedError
from hookline.model.limits import Limits

READ_CHARACTERS = 64 << 10
LONGEST_TOKEN = 16  # so close to the end of what has been read, a number, a word or an escape may be cut in two

_SPACE = re.compile(r"[ \t\r\n]*")
_any_json = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)  # leaves faults to `parse_json`


def _row(line: int, text: str, limits: Limits) -> Row:
    try:
        data = parse_json(text, limits)
    except HooklineError as error:
        return Row(line, len(text), {}, str(error).replace(" at line 1, column", " at the row's column"))
    if not isinstance(data, dict):
        return Row(line, len(text), {}, f"a row must be a JSON object, not {text.strip():.40}")
    return Row(line, len(text), data)


class NdjsonReader(NamedTuple):
    file: TextIO
    limits: Limits

    def survey(self) -> Iterator[Row]:
        is_first = True
        for line, text in self._lines():
            if is_first and text.strip():
                is_first = False
                _refuse_other_json(text.strip())
            yield Row(line, len(text), {}, None if text.strip() else BLANK)

    def rows(self) -> Iterator[Row]:
        return (_row(line, text.rstrip("\r\n"), self.limits) for line, text in self._lines() if text.strip())

    def _lines(self) -> Iterator[tuple[int, str]]:
        lines = Lines(self.file, self.limits)
        for text in lines:
            yield lines.row_line, text
            lines.start_row()


def _refuse_other_json(first_line: str) -> None:
    """Refuses JSON that spans lines, since one of its inner lines could be mistaken for a row."""
    if first_line == "{" or (first_line.startswith("[") and not first_line.endswith("]")):
        raise MalformedError(f"NDJSON has one whole object on each line; {SEND_AS_ARRAY}")


class ArrayReader(NamedTuple):
    file: TextIO
    limits: Limits

    def survey(self) -> Iterator[Row]:
        return (Row(line, len(text), {}) for line, text in _Scanner(self.file, self.limits).elements())

    def rows(self) -> Iterator[Row]:
        return (_row(line, text, self.limits) for line, text in _Scanner(self.file, self.limits).elements())


class _Scanner:
    """Cuts an array into the texts of its elements, holding little more than one of them."""

    def __init__(self, file: TextIO, limits: Limits) -> None:
        file.seek(0)
        self._file = file
        self._limits = limits
        self._text = ""
        self._at = 0
        self._line = 1

    def elements(self) -> Iterator[tuple[int, str]]:
        if not self._accept("["):
            raise MalformedError(f"the body must be a JSON array; {SEND_AS_NDJSON}")
        if not self._accept("]"):
            yield self._element()
            while self._accept(","):
                yield self._element()
            if not self._accept("]"):
                raise MalformedError(f"not valid JSON: Expecting ',' or ']' at line {self._line}")
        if self._next_character():
            raise MalformedError(f"not valid JSON: more follows the array at line {self._line}")

    def _element(self) -> tuple[int, str]:
        self._next_character()
        line, end = self._line, self._end_of_element()
        text = self._text[self._at : end]
        self._check_length(len(text))
        self._move_to(end)
        return line, text

    def _end_of_element(self) -> int:
        while True:
            safe_end = len(self._text) - LONGEST_TOKEN
            try:
                _, end = _any_json.raw_decode(self._text, self._at)
            except RecursionError:
                raise self._limits.exceeded("max_nesting", f"the nesting of the JSON at line {self._line}") from None
            except json.JSONDecodeError as error:
                may_be_cut = error.pos >= safe_end or error.msg.startswith("Unterminated string")
                if not (may_be_cut and self._read_more()):
                    line = self._line + self._text.count("\n", self._at, error.pos)
                    raise MalformedError(f"not valid JSON: {error.msg.removesuffix(' at')} at line {line}") from None
            else:
                if end < safe_end or not self._read_more():
                    return end

    def _accept(self, character: str) -> bool:
        is_there = self._next_character() == character
        self._at += is_there
        return is_there

    def _next_character(self) -> str:
        """Passes over white space. Empty at the end of the file."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._move_to(space.end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        held = len(self._text) - self._at
        self._check_length(held - LONGEST_TOKEN)
        if more := self._file.read(max(READ_CHARACTERS, held)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _check_length(self, length: int) -> None:
        if length > self._limits.max_body_bytes:
            raise self._limits.exceeded("max_body_bytes", f"the row that starts on line {self._line}")
