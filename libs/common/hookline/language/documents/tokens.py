"""YAML 1.2 and JSON as one stream of tokens, each with its line."""

import json
import math
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from hookline.model.numbers import read_number
from hookline.model.values import Json

QUOTE_TEMPLATES = 'put quotes around a value that holds a template, as in "{{ name }}"'

_CORE_TAG = "tag:yaml.org,2002:"
_CORE_TAGS = {None, "!", *(_CORE_TAG + name for name in ("str", "int", "float", "bool", "null", "map", "seq"))}
_WORDS: dict[str, Json] = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
# The core schema, but for a leading zero or plus sign: 01234 and +4915 are a postcode and a phone number.
_INTEGER = re.compile(r"-?(0|[1-9][0-9]*)|0x[0-9a-fA-F]+|0o[0-7]+")
_FLOAT = re.compile(r"-?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_LONGEST_INTEGER = 3_000  # Python converts 4,300 decimal digits at most, and hexadecimal ones count for more

_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{}\n]|[^][{},:"\s]+')
_JSON_SPACE = re.compile(r"[ \t\r\n]*")


class UnreadableError(Exception):
    """The rest of a text cannot be understood."""

    def __init__(self, line: int | None, message: str) -> None:
        super().__init__(message)
        self.line = line


class Mark(Enum):
    """The kind of a token."""

    MAPPING = auto()
    LIST = auto()
    END = auto()
    TEXT = auto()
    PLAIN = auto()  # without quotes, so its spelling decides its type
    ALIAS = auto()


class Token(NamedTuple):
    mark: Mark
    line: int
    text: str = ""
    anchor: str | None = None
    is_literal: bool = False  # a `|` block


def plain_value(token: Token) -> Json:
    text = token.text
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        if len(text) > _LONGEST_INTEGER:
            raise UnreadableError(token.line, f"a number has over {_LONGEST_INTEGER:,} digits; put quotes around it")
        return int(text, 0)
    if _NOT_FINITE.fullmatch(text) or (_FLOAT.fullmatch(text) and not math.isfinite(float(text))):
        raise UnreadableError(token.line, f"{text:.40} is not a finite number; if it is text, put quotes around it")
    return read_number(text) if _FLOAT.fullmatch(text) else text


def yaml_tokens(text: str) -> Iterator[Token]:
    try:
        for event in YAML(typ="safe", pure=True).parse(text):
            if isinstance(event, events.CollectionEndEvent):
                yield Token(Mark.END, event.start_mark.line + 1)
            elif isinstance(event, events.NodeEvent):
                yield _node_token(event)
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UnreadableError(line, f"YAML cannot hold the control character U+{error.character:04X}") from None
    except MarkedYAMLError as error:
        raise _explained(error, text.split("\n")) from None
    except (ValueError, OverflowError, AssertionError) as error:  # an escape past Unicode; an unknown %YAML version
        raise UnreadableError(None, f"not valid YAML: {error}") from None


def _node_token(event: events.NodeEvent) -> Token:
    line = event.start_mark.line + 1
    if isinstance(event, events.AliasEvent):
        return Token(Mark.ALIAS, line, event.anchor)
    if (tag := getattr(event, "tag", None)) not in _CORE_TAGS:
        written = str(tag).replace(_CORE_TAG, "!!")
        raise UnreadableError(line, f"the tag {written} is not supported; if it is text, put quotes around it")
    if isinstance(event, events.ScalarEvent):
        is_text = tag in ("!", f"{_CORE_TAG}str") or (tag is None and event.style)
        # YAML reads the two halves of an escaped surrogate pair apart.
        text = event.value.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
        return Token(Mark.TEXT if is_text else Mark.PLAIN, line, text, event.anchor, event.style == "|")
    return Token(Mark.MAPPING if isinstance(event, events.MappingStartEvent) else Mark.LIST, line, anchor=event.anchor)


def _explained(error: MarkedYAMLError, lines: list[str]) -> UnreadableError:
    """The parser's error, with advice on the usual causes. It never quotes the file, which may hold a secret."""
    index = min(error.problem_mark.line, len(lines) - 1)
    message = f"not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line != index:
        message += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    if "'\\t'" in error.problem:
        message = "YAML takes no tab here; use spaces"
    elif any("\N{NO-BREAK SPACE}" in line for line in lines[max(index - 1, 0) : index + 1]):
        message += "; this line or the one above has a no-break space, which YAML does not take for a space"
    elif "{{" in lines[index] or "{%" in lines[index]:
        message += f"; {QUOTE_TEMPLATES}"
    return UnreadableError(index + 1, message)


def json_tokens(text: str) -> Iterator[Token]:
    _check_json_syntax(text)
    line, marks = 1, {"{": Mark.MAPPING, "[": Mark.LIST, "}": Mark.END, "]": Mark.END}
    for found in _JSON_TOKEN.finditer(text):
        if (written := found[0]) == "\n":
            line += 1
        elif written.startswith('"'):
            yield Token(Mark.TEXT, line, json.loads(written))
        elif written in ("NaN", "Infinity", "-Infinity"):
            raise UnreadableError(line, f"{written} is not a finite number; if it is text, put quotes around it")
        else:
            yield Token(marks.get(written, Mark.PLAIN), line, written)


def _check_json_syntax(text: str) -> None:
    """Any number of values may follow one another."""
    decoder, position = json.JSONDecoder(parse_int=str), 0
    try:
        while (space := _JSON_SPACE.match(text, position)) and space.end() < len(text):
            _, position = decoder.raw_decode(text, space.end())
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise UnreadableError(error.lineno, f"not valid JSON: {cause} at column {error.colno}") from None
    except RecursionError:
        pass  # the tokens reach the limit on nesting sooner, and that error has a line
