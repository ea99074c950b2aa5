"""Escaping in a URL, which depends on the part that a value lands in and so waits until all pieces are known."""

import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from hookline.language.templates.data import utf8
from hookline.language.templates.errors import RefusedError
from hookline.language.templates.escaping import join_pieces, paid_text
from hookline.language.templates.render import PARSED_CHARS_PER_STEP, current

_ORIGIN = re.compile(r"\s*(?:(?:[A-Za-z][A-Za-z0-9+.-]*:)?//|[A-Za-z][A-Za-z0-9+.-]*:/)?[^/?#]*")
_HOST = re.compile(r"(?:[\w.-]*|\[[0-9A-Fa-f:.]+\])(?::[0-9]+)?")
_PATH = re.compile(r"[^?#]*")
_DOT_SEGMENT = re.compile(r"(?<=/)\.\.?(?=/|\s*$)")


class UrlText(str):
    """Text that goes into a URL as it is."""

    __slots__ = ()


class _Placed(str):
    """A value that still has to be escaped."""

    __slots__ = ()


class _Captured(str):
    """The output of a macro or a block, which remembers which of its pieces are values."""

    pieces: list[str]


def place_in_url(value: object) -> str:
    return value if isinstance(value, (UrlText, _Captured)) else _Placed(paid_text(value))


def join_url_pieces(pieces: Iterable[str]) -> str:
    flat = list(_flatten(pieces))
    captured = _Captured(join_pieces(flat))
    captured.pieces = flat
    return captured


def _flatten(pieces: Iterable[str]) -> Iterator[str]:
    for piece in pieces:
        inner = piece.pieces if isinstance(piece, _Captured) else (piece,)
        current.render.spend(len(inner))
        yield from inner


def percent_encode(text: str) -> str:
    current.render.spend(len(text) / PARSED_CHARS_PER_STEP)
    return quote(utf8(text), safe="")


def assemble_url(output: Sequence[str]) -> str:
    pieces = list(_flatten(output))
    _trust_first_value(pieces)
    # With one letter for each value, the template's own text alone decides where the parts of the URL begin.
    outline = "".join("x" if isinstance(piece, _Placed) else piece for piece in pieces)
    host_end = _end_of(_ORIGIN, outline)
    host_start = outline.rfind("@", 0, host_end) + 1
    position = 0
    for index, piece in enumerate(pieces):
        if not isinstance(piece, _Placed):
            position += len(piece)
            continue
        if not host_start <= position < host_end:
            pieces[index] = percent_encode(piece)
        elif not _HOST.fullmatch(piece):
            raise RefusedError(
                "a value placed in the host of a URL may hold only a host's characters and a port; "
                "if it is a path, write the / before it in the template"
            )
        position += 1
    url = "".join(pieces)
    # Clients and servers resolve these segments even when they are percent-encoded.
    if "/." in url and _dot_segments(url) > _dot_segments(outline):
        raise RefusedError("a value placed in the path of a URL may not be . or ..")
    return url


def _trust_first_value(pieces: list[str]) -> None:
    """Leaves a value that starts the URL unescaped, as a base URL.

    Only that one: if the base URL is missing, the value after it must not get to choose the host.
    """
    for index, piece in enumerate(pieces):
        if isinstance(piece, _Placed):
            pieces[index] = UrlText(piece)
            return
        if isinstance(piece, UrlText) or piece.strip():
            return


def _end_of(part: re.Pattern[str], url: str) -> int:
    found = part.match(url)
    return found.end() if found else 0


def _dot_segments(url: str) -> int:
    return len(_DOT_SEGMENT.findall(url, 0, _end_of(_PATH, url)))
