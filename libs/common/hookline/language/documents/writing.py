"""Writes a value as YAML that a person would write, and that reads back as the same value."""

import json
import re
from collections.abc import Iterator

from hookline.model.values import Json, dump_json

_PLAIN = re.compile(r"[A-Za-z_/$](?:[\w ./@$()+=?&%'*-]|:(?=[\w/]))*(?<! )")
# YAML 1.1's words too, for whoever pastes the text into another tool.
_WORDS = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}
_FLOW_WORD = re.compile(r"[\w./-]{1,20}")
_MOST_FLOW_ITEMS = 5
_LONGEST_SIMPLE_KEY = 1_000  # YAML looks no further than 1,024 characters for a key's colon


def write_yaml(value: Json) -> str:
    return "".join(f"{line}\n" for line in (_lines(value) if _is_block(value) else [_inline(value)]))


def _is_block(value: Json) -> bool:
    if isinstance(value, list):
        are_words = all(isinstance(item, str) and _FLOW_WORD.fullmatch(item) for item in value)
        return len(value) > _MOST_FLOW_ITEMS or not are_words
    return isinstance(value, dict) and bool(value)


def _lines(collection: Json) -> Iterator[str]:
    if isinstance(collection, dict):
        for key, value in collection.items():
            if len(head := _inline(key)) > _LONGEST_SIMPLE_KEY:
                yield f"? {head}"
                head = ""
            yield from _entry(f"{head}:", value)
        return
    for item in collection:
        if _is_block(item):
            first, *rest = _lines(item)
            yield from (f"- {first}", *map(_indented, rest))
        else:
            yield from _entry("-", item)


def _entry(head: str, value: Json) -> Iterator[str]:
    if _is_block(value):
        yield from (head, *map(_indented, _lines(value)))
    elif isinstance(value, str) and _suits_a_literal(value):
        yield f"{head} |" if value.endswith("\n") else f"{head} |-"
        yield from map(_indented, value.removesuffix("\n").split("\n"))
    else:
        yield f"{head} {_inline(value)}"


def _indented(line: str) -> str:
    return f"  {line}" if line else ""


def _suits_a_literal(text: str) -> bool:
    lines = text.removesuffix("\n").split("\n")
    return len(lines) > 1 and bool(lines[0][:1].strip() and lines[-1].strip()) and all(map(str.isprintable, lines))


def _inline(value: Json) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if not isinstance(value, str):
        return dump_json(value)
    if _PLAIN.fullmatch(value) and value.lower() not in _WORDS:
        return value
    if '"' in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in quoted)
