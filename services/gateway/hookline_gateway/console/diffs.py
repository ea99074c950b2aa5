"""Two texts, line by line."""

from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from hookline.dry_runs.diffs import common_prefix_length

CONTEXT_LINES = 3
MOST_COMPARED_LINES = 5_000  # the comparison is quadratic at best


class DiffLine(NamedTuple):
    sign: Literal["+", "-", " "]
    old_number: int | None
    new_number: int | None
    text: str


def hunks_between(old_text: str, new_text: str) -> list[list[DiffLine]]:
    """Where the first and the last change are too far apart, all between them shows as replaced."""
    old, new = old_text.splitlines(), new_text.splitlines()
    head = common_prefix_length(old, new)
    tail = common_prefix_length(old[head:][::-1], new[head:][::-1])
    start, left_off = max(head - CONTEXT_LINES, 0), max(tail - CONTEXT_LINES, 0)
    old, new = old[start : len(old) - left_off], new[start : len(new) - left_off]
    is_too_long = max(len(old), len(new)) > MOST_COMPARED_LINES
    whole = [("replace", 0, len(old), 0, len(new))]
    hunks = []
    for group in [whole] if is_too_long else SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
        lines: list[DiffLine] = []
        for change, old_start, old_end, new_start, new_end in group:
            removed = [DiffLine("-", start + n + 1, None, old[n]) for n in range(old_start, old_end)]
            added = [DiffLine("+", None, start + n + 1, new[n]) for n in range(new_start, new_end)]
            if change == "equal":
                lines += [
                    DiffLine(" ", was.old_number, now.new_number, now.text)
                    for was, now in zip(removed, added, strict=True)
                ]
            else:
                lines += removed + added
        hunks.append(lines)
    return hunks
