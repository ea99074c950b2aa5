"""Compares two values line by line, as YAML."""

import difflib
from collections.abc import Sequence
from itertools import islice
from unicodedata import normalize

from hookline.language.documents import write_yaml
from hookline.model.values import Json

MOST_COMPARED_LINES = 400  # the comparison is quadratic at worst
MOST_SHOWN_LINES = 60
LONGEST_LINE = 300
CONTEXT_LINES = 3


class Absent:
    """Stands for a value that is not there at all."""


def diff_lines(before: Json, after: Json) -> list[str]:
    """The diff, starting just before the first difference. Long lines are cut around that difference's column."""
    old, new = _lines(before), _lines(after)
    row = common_prefix_length(old, new)
    if look_alike("".join(old[row : row + 1]), "".join(new[row : row + 1])):
        old, new = ([line.encode("ascii", "backslashreplace").decode() for line in lines] for lines in (old, new))
    column = common_prefix_length(old[row], new[row]) if row < min(len(old), len(new)) else 0
    part = slice(start := max(row - CONTEXT_LINES, 0), start + MOST_COMPARED_LINES)
    found = islice(difflib.unified_diff(old[part], new[part], n=CONTEXT_LINES, lineterm=""), 3, None)
    lines = ["  …" if line.startswith("@@") else f"{line[0]} {_cut(line[1:], column)}" for line in found]
    return lines if len(lines) <= MOST_SHOWN_LINES else [*lines[:MOST_SHOWN_LINES], "  …"]


def look_alike(one: str, other: str) -> bool:
    """Whether two texts print alike, as with a no-break space or a combining accent, and so need escapes."""
    return not (one + other).isascii() and len({normalize("NFKC", text).replace('"', "") for text in (one, other)}) == 1


def _lines(value: Json) -> list[str]:
    return [] if value is Absent else write_yaml(value).removesuffix("\n").split("\n")


def common_prefix_length(old: Sequence[str], new: Sequence[str]) -> int:
    """How many items at the start of both are equal."""
    unlike = (at for at, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(unlike, min(len(old), len(new)))


def _cut(line: str, column: int) -> str:
    if len(line) > LONGEST_LINE and LONGEST_LINE // 2 < column <= len(line):
        line = f"{line[: LONGEST_LINE // 5]}…{line[column - LONGEST_LINE // 5 :]}"
    return line if len(line) <= LONGEST_LINE else f"{line[: LONGEST_LINE - 1]}…"
