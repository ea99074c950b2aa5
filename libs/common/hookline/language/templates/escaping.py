"""How the value of a `{{ }}` is escaped for the kind of output: HTML, JSON or a URL.

Each kind has a type for text that is already escaped for it: `Markup`, `JsonText`, `UrlText`. In any other kind of
output, such text is escaped as usual.
"""

from collections.abc import Iterable
from enum import Enum
from json.encoder import encode_basestring

import markupsafe

from hookline.language.templates.data import checked, escape_surrogates, to_text
from hookline.language.templates.render import WALKED_ITEMS_PER_STEP, current


class Escape(Enum):
    NONE = "none"
    JSON = "json"
    HTML = "html"
    URL = "url"


_BY_EXTENSION = {"json": Escape.JSON} | dict.fromkeys(("html", "htm", "xhtml", "xml", "svg"), Escape.HTML)


def escape_for(content_type: str | None) -> Escape:
    subtype = (content_type or "").partition(";")[0].strip().lower().partition("/")[2]
    return _BY_EXTENSION.get(subtype.rpartition("+")[2], Escape.NONE)


def escape_for_file(name: str) -> Escape:
    _, dot, extension = name.rpartition(".")
    return _BY_EXTENSION.get(extension.lower(), Escape.NONE) if dot else Escape.NONE


class JsonText(str):
    """Text that goes into JSON text as it is. Changing it, other than by trimming, makes it ordinary text again."""

    __slots__ = ()

    def strip(self, chars: str | None = None, /) -> str:
        return JsonText(super().strip()) if chars is None else super().strip(chars)


def place_in_json(value: object) -> str:
    if isinstance(value, JsonText):
        return value
    return escape_surrogates(encode_basestring(paid_text(value))[1:-1])


def place_in_html(value: object) -> str:
    return markupsafe.escape(paid_text(value))


def paid_text(value: object) -> str:
    """The value as text. The render's budget is charged for one pass over it."""
    text = to_text(value)
    if len(text) > 64:
        current.render.allocate(len(text))
    return text


def join_pieces(pieces: Iterable[str]) -> str:
    """The output of a macro or a block."""
    render = current.render
    listed = list(pieces)
    render.spend(len(listed) / WALKED_ITEMS_PER_STEP)
    render.allocate(sum(map(len, listed)))
    return checked("".join(listed))


def join_json_pieces(pieces: Iterable[str]) -> str:
    return JsonText(join_pieces(pieces))
