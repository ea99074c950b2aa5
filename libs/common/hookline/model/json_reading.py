"""Reads large JSON a piece at a time. The libraries' C code keeps the GIL for as long as one call takes."""

import ctypes
import gc
import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from hookline.model.slicing import PIECE_SIZE, give_way, is_sliced

_SPACE = re.compile(r"[ \t\r\n]*")
_ESCAPED_PAIR = re.compile(r"\\ud[89ab]..\\ud[c-f]", re.IGNORECASE)  # the halves of one character
_ESCAPED_PAIR_SIZE = 12
_MOST_COMMAS_TRIED = 200

_untrack = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyObject_GC_UnTrack", ctypes.pythonapi))


def read_in_pieces(decoder: json.JSONDecoder, text: str, piece_size: int = PIECE_SIZE // 2) -> Any:
    """As `decoder.decode(text)`, with the same errors."""
    if len(text) <= piece_size or not is_sliced():
        return decoder.decode(text)
    reader = _Reader(decoder, text, piece_size)
    value, end = reader.value(reader.past_space(0))
    if (end := reader.past_space(end)) < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return value


class _StringPart(NamedTuple):
    text: str
    end: int
    is_last: bool


class _Reader:
    """Each method takes a position in the text, and returns the one after what it has read."""

    def __init__(self, decoder: json.JSONDecoder, text: str, piece_size: int) -> None:
        self._decode = decoder.raw_decode
        self._text = text
        self._piece_size = piece_size
        self._piece, self._piece_start = "", 0

    def past_space(self, at: int) -> int:
        space = _SPACE.match(self._text, at)
        assert space
        return space.end()

    def value(self, at: int) -> tuple[Any, int]:
        give_way()
        if self._text.startswith('"', at):
            return self._string(at)
        if not self._text.startswith(("[", "{"), at):
            return self._decode(self._text, at)
        if at - self._piece_start >= len(self._piece) // 2:
            self._piece, self._piece_start = self._text[at : at + self._piece_size], at
        try:
            value, end = self._decode(self._piece, at - self._piece_start)
        except ValueError:  # it goes on past the piece, or has a fault that is found below
            return self._container(at)
        return _hidden_from_collector(value), self._piece_start + end

    def _string(self, start: int) -> tuple[str, int]:
        text, at, parts = self._text, start + 1, []
        if (quote := text.find('"', at, at + self._piece_size)) > 0 and text[quote - 1] != "\\":
            return self._decode(text, start)
        while part := self._string_part(at):
            parts.append(part.text)
            at = part.end
            if part.is_last:
                return "".join(parts), at
        return self._decode(text, start)  # which raises its error

    def _string_part(self, at: int) -> _StringPart | None:
        give_way()
        for size in range(self._piece_size + _ESCAPED_PAIR_SIZE, self._piece_size, -1):
            written = self._text[at : at + size]
            with suppress(ValueError):  # it may be cut inside an escape
                part, end = self._decode(f'"{written}"')
                if end <= len(written) + 1:
                    return _StringPart(part, at + end - 1, is_last=True)
                if written and not _ESCAPED_PAIR.match(self._text, at + len(written) - _ESCAPED_PAIR_SIZE // 2):
                    return _StringPart(part, at + len(written), is_last=False)
        return None

    def _container(self, at: int) -> tuple[Any, int]:
        text = self._text
        found: Any = [] if text[at] == "[" else {}
        opener, closer, add = ("[", "]", found.extend) if text[at] == "[" else ("{", "}", found.update)
        if text.startswith(closer, at := self.past_space(at + 1)):
            return found, at + 1
        guess_from = at
        while True:
            end = self._member(found, at)
            _untrack(found)
            if text.startswith(closer, comma := self.past_space(end)):
                return found, comma + 1
            at = self.past_space(self._past(",", comma))
            if at >= guess_from:
                cut = self._likely_cut(comma, at)
                if cut > at and (members := self._whole(opener + text[at:cut] + closer)):
                    add(members)
                    at = self.past_space(cut + 1)
                else:
                    guess_from = at + self._piece_size // 8

    def _likely_cut(self, comma: int, at: int) -> int:
        """A later comma that seems to part two members: it stands like this one, outside brackets and quotes."""
        text = self._text
        like = text[comma : at + 1] if text.startswith(("{", "[", '"'), at) else text[comma:at]
        last = cut = text.rfind(like, at, at + self._piece_size)
        depth, quotes = self._brackets_and_quotes(at, max(cut, at))
        for _ in range(_MOST_COMMAS_TRIED):
            if not depth and quotes % 2 == 0:
                return cut
            if (earlier := text.rfind(like, at, cut)) < 0:
                break
            less_depth, fewer_quotes = self._brackets_and_quotes(earlier, cut)
            cut, depth, quotes = earlier, depth - less_depth, quotes - fewer_quotes
        return last  # brackets in strings may have misled the count

    def _brackets_and_quotes(self, start: int, end: int) -> tuple[int, int]:
        count = self._text[start:end].count
        return count("[") + count("{") - count("]") - count("}"), count('"') - count('\\"')

    def _member(self, found: Any, at: int) -> int:
        if isinstance(found, list):
            value, end = self.value(at)
            found.append(value)
            return end
        if not self._text.startswith('"', at):
            raise json.JSONDecodeError("Expecting property name enclosed in double quotes", self._text, at)
        key, end = self._string(at)
        found[key], end = self.value(self.past_space(self._past(":", self.past_space(end))))
        return end

    def _whole(self, piece: str) -> Any:
        """None unless the piece is one value, which it is only if it was cut between two members."""
        try:
            value, end = self._decode(piece)
        except ValueError:
            return None
        return _hidden_from_collector(value) if end == len(piece) else None

    def _past(self, delimiter: str, at: int) -> int:
        if not self._text.startswith(delimiter, at):
            raise json.JSONDecodeError(f"Expecting {delimiter!r} delimiter", self._text, at)
        return at + 1


def _hidden_from_collector(value: Any) -> Any:
    """JSON has no cycles, so its reference counts free it. The collector takes long over millions of lists."""
    level = [value]
    while level := list(filter(gc.is_tracked, level)):
        give_way()
        for each in level:
            _untrack(each)
        level = gc.get_referents(*(each for each in level if not isinstance(each, float)))  # not into its class
    return value
