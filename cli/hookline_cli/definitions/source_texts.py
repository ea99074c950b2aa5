"""Cuts a YAML file into the text of each definition, so that the server can keep comments and layout."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import pairwise

from hookline.features.definitions.source_text import written_in
from hookline.model.job import without_annotations
from hookline.model.limits import Limits
from hookline.model.values import dump_json
from hookline_cli.definitions.documents import Document

MOST_CHARACTERS = 1 << 20  # reading YAML is slow, so a longer definition is sent as JSON

_MARKER = re.compile(r"(---|\.\.\.)(\s|$)")
_OWN_KEY = re.compile(r"""["']?x-""")


def source_text(document: Document, limits: Limits) -> str | None:
    """The document's own lines, and nothing of another's, which may be a secret. None if they cannot stand alone."""
    if not (lines := document.yaml_lines):
        return None
    markers = [-1, *(index for index, line in enumerate(lines) if _MARKER.match(line)), len(lines)]
    at = document.root.line - 1
    start, end = next((start + 1, end) for start, end in pairwise(markers) if start <= at < end)
    own = _joined(_list_item(lines[start:end], at - start) or lines[start:end])
    earlier = [lines[above + 1 : below] for above, below in pairwise(markers) if below < start]
    if len(earlier) == 1 and not any(map(_has_content, earlier[0])):  # the file's heading
        own = _joined([*earlier[0], "---", own]) if any(earlier[0]) else own
    anchors = [_joined(part) for part in earlier if _has_only_own_keys(part)]
    wanted = dump_json(without_annotations(document.root.value))
    candidates = (text for text in (own, "---\n".join([*anchors, own])) if len(text) <= MOST_CHARACTERS)
    return next((text for text in candidates if dump_json(written_in(text, limits)) == wanted), None)


def _list_item(lines: Sequence[str], at: int) -> list[str] | None:
    """If the lines are a list, the item on line `at` as a mapping, with the comments right above it."""
    first = next(filter(_has_content, lines), "")
    if not (dash := re.match(r" *-(?= |$)", first)):
        return None
    items = [index for index, line in enumerate(lines) if re.match(rf"{dash[0]}( |$)", line)]
    start = max((index for index in items if index <= at), default=items[0])
    item = list(lines[start : next((index for index in items if index > start), len(lines))])
    while not _has_content(item[-1]) and not item[-1].startswith(" " * dash.end()):
        item.pop()
    item[0] = item[0].replace("-", " ", 1)
    above = list(_comments_above(lines[:start], dash.end() - 1))[::-1]
    return [*above, textwrap.dedent("\n".join(item))]


def _comments_above(lines: Sequence[str], indent: int) -> Iterator[str]:
    for line in reversed(lines):
        if not line.startswith(" " * indent + "#"):
            return
        yield line[indent:]


def _has_content(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def _has_only_own_keys(lines: Sequence[str]) -> bool:
    """Such a document is only there for its anchors."""
    keys = [line for line in lines if _has_content(line) and not line.startswith(" ")]
    return bool(keys) and all(map(_OWN_KEY.match, keys))


def _joined(lines: Sequence[str]) -> str:
    return "\n".join(lines).strip("\n") + "\n"
