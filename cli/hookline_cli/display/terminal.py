"""All output to the terminal. Control characters are escaped, so that data cannot send it commands."""

import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from hookline.model.errors import HooklineError
from hookline.model.values import Json, show_json

# Controls, line separators, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

console = Console(soft_wrap=True)
error_console = Console(soft_wrap=True, stderr=True)


class Styled(NamedTuple):
    text: str
    style: str


Part = str | Styled


def bold(text: str) -> Styled:
    return Styled(text, "bold")


def dim(text: str) -> Styled:
    return Styled(text, "dim")


def escape_controls(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _styled(part: Part) -> Styled:
    return (
        Styled(escape_controls(part), "") if isinstance(part, str) else Styled(escape_controls(part.text), part.style)
    )


def say(*parts: Part) -> None:
    line = Text.assemble(*map(_styled, parts))
    line.rstrip()
    console.print(line)


def complain(message: str) -> None:
    error_console.print(Text(escape_controls(message)))


def confirm(question: str) -> None:
    """Returns only if a person says yes."""
    if not sys.stdin.isatty():
        raise HooklineError(f"{question} There is no terminal to ask at, so nothing was changed; add --yes")
    error_console.print(Text(escape_controls(f"{question} [y/N] ")), end="")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise HooklineError("nothing was changed")


def say_json(value: Json) -> None:
    print(show_json(value, indent=2, ensure_ascii=True))


def aligned(rows: Sequence[Sequence[Part]]) -> list[list[Part]]:
    """Each row with its cells padded into columns. Nothing is cut, so ids can be copied at any terminal width."""
    cells = [[_styled(cell) for cell in row] for row in rows]
    widths = [max(cell_len(cell.text) for cell in column) for column in zip(*cells, strict=True)]
    return [
        [
            part
            for cell, width in zip(row, widths, strict=True)
            for part in (cell, " " * (width - cell_len(cell.text) + 2))
        ]
        for row in cells
    ]


def say_table(rows: Sequence[Sequence[Part]]) -> None:
    for row in aligned(rows):
        say(*row)
