"""The text part of an HTML mail."""

import re
from html.parser import HTMLParser

from hookline.model.slicing import give_way

_HIDDEN_TAGS = {"script", "style", "title", "template"}
_LINE_BREAKS = dict.fromkeys(("div", "li", "tr", "dt", "dd", "section", "article", "header", "footer"), 1) | (
    dict.fromkeys(("p", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "table", "blockquote", "pre", "hr"), 2)
)
_SPACE = re.compile(r"[ \t\r\n\f]+")


def plain_text(html: str) -> str:
    reader = _Reader()
    reader.feed(html.replace("<![", "<!_"))  # a comment to a browser, but HTMLParser may raise
    reader.close()
    return "".join(reader.pieces)


class _Reader(HTMLParser):
    """Spaces and line breaks are written only when more text follows, so none pile up, lead or trail."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._pending_breaks = 0
        self._has_pending_space = False
        self._bullet = ""
        self._hidden_tag: str | None = None
        self._is_preformatted = False
        self._link: tuple[str, int] | None = None  # its address, and the piece at which its text starts

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        give_way()
        self._pending_breaks = max(self._pending_breaks, _LINE_BREAKS.get(tag, 0))
        match tag:
            case "br":
                self._pending_breaks += 1
            case "li":
                self._bullet = "- "
            case "td" | "th":
                self._has_pending_space = True
            case "pre":
                self._is_preformatted = True
            case "a":
                self._link = dict(attrs).get("href") or "", len(self.pieces)
            case "img":
                self.handle_data(dict(attrs).get("alt") or "")
            case _ if tag in _HIDDEN_TAGS:
                self._hidden_tag = self._hidden_tag or tag

    def handle_endtag(self, tag: str) -> None:
        if tag == self._hidden_tag:
            self._hidden_tag = None
        elif tag == "pre":
            self._is_preformatted = False
        elif tag == "a" and self._link:
            (target, start), self._link = self._link, None
            text = "".join(self.pieces[start:]).strip()
            if target and not target.startswith("#") and text != target.removeprefix("mailto:"):
                self.handle_data(f" ({target})")
        self._pending_breaks = max(self._pending_breaks, _LINE_BREAKS.get(tag, 0))

    def handle_data(self, data: str) -> None:
        if self._hidden_tag:
            return
        if self._is_preformatted:
            self._write(data)
            return
        text = _SPACE.sub(" ", data)
        self._has_pending_space |= text.startswith(" ")
        if words := text.strip(" "):
            self._write(words)
            self._has_pending_space = text.endswith(" ")

    def _write(self, text: str) -> None:
        gap = "\n" * self._pending_breaks or " " * self._has_pending_space
        self.pieces.append((gap if self.pieces else "") + self._bullet + text)
        self._pending_breaks, self._has_pending_space, self._bullet = 0, False, ""
