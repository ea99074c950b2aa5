"""Ids and names, and how they are made.

A batch's stream has the batch's id. A loop is `{stream}/{action}` and its element `{loop}/{index}`, so that all of a
batch's streams share a prefix, however deep its loops nest.
"""

import hashlib
import re

from hookline.model.values import dump_json

NAME_PATTERN = r"[A-Za-z0-9_.-]{1,100}"
SHORT_ID_DIGITS = 13  # all of an ordered id's time

_NAME = re.compile(NAME_PATTERN)
_ID = re.compile(r"[0-9a-f]{28,32}")
_START_OF_ID = re.compile(r"[0-9a-f]{8,32}")


def ordered_id(at_us: int, entropy: int) -> str:
    """An id that sorts by time. `entropy` has 60 bits."""
    return f"{at_us:013x}{entropy:015x}"


def made_at_ms(ordered: str) -> int:
    return int(ordered[:13], 16) // 1000


def first_id_at(at_ms: int) -> str:
    """Sorts after every ordered id made before that time, and before the rest."""
    return ordered_id(min(max(at_ms * 1000, 0), 16**13 - 1), 0)


def derived_id(*parts: str | int) -> str:
    """The same id for the same parts, in any process."""
    return hashlib.blake2b(dump_json(parts).encode(), digest_size=16).hexdigest()


def short_id(whole: str) -> str:
    """For people. It is the id's start, so the index that finds the id finds this too."""
    return whole[:SHORT_ID_DIGITS]


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def is_start_of_id(text: str) -> bool:
    return _START_OF_ID.fullmatch(text) is not None


def is_name(text: str) -> bool:
    """A name made only of dots is refused, since no URL could hold it."""
    return _NAME.fullmatch(text) is not None and bool(text.strip("."))


def loop_id(stream: str, action: str) -> str:
    return f"{stream}/{action}"


def element_id(loop: str, index: int) -> str:
    return f"{loop}/{index}"


def owner_of(element_or_loop: str) -> str:
    """An element's loop, or the stream that runs a loop."""
    return element_or_loop.rpartition("/")[0]


def batch_of(stream: str) -> str:
    return stream.partition("/")[0]


def is_element(stream: str) -> bool:
    return "/" in stream
