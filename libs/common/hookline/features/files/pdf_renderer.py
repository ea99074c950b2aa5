"""The program that `render_pdf` runs: `pdf_renderer.py FOLDER`. It can read nothing but what its parent hands it.

Each line that it prints is a JSON pair. After `["want", NAME]` it reads a line, which is a file's path and content
type, or why there is none. The others are `["warning", TEXT]`, `["missing", TEXT]` and `["error", TEXT]`.
"""

import json
import logging
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from hookline.sharing.children import limit_this_process, out_of_memory

DOING = "rendering the PDF"
MOST_SAID_CHARACTERS = 1_100
# A page's links are resolved against this. The host cannot exist, and a bare name stays apart from one at the top.
_ORIGIN, _HERE = "https://files.invalid", "/.here/"


def page_path(folder: Path) -> Path:
    return folder / "page.html"


def result_path(folder: Path) -> Path:
    return folder / "page.pdf"


def _say(kind: str, text: str) -> None:
    print(json.dumps([kind, text[:MOST_SAID_CHARACTERS]]), flush=True)


class _Omissions(logging.Handler):
    """Passes on what WeasyPrint has left out, but not each style that it does not know."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR or "glyph" in str(record.msg) or "cannot be loaded" in str(record.msg):
            _say("warning", record.getMessage().replace(_ORIGIN + _HERE, "").replace(_ORIGIN, ""))


def _render(folder: Path) -> None:
    from weasyprint import HTML  # here, so that the services need not load it
    from weasyprint.text.fonts import FontConfiguration
    from weasyprint.urls import URLFetcher, URLFetcherResponse

    def fetch(fetcher: Any, url: str, headers: object = None) -> Any:
        if url.lower().startswith("data:"):
            return URLFetcher.fetch(fetcher, url)
        if not url.startswith(f"{_ORIGIN}/"):
            raise _left_out(url, "only the tenant's files and data: URLs are read")
        _say("want", name := unquote(urlsplit(url).path.removeprefix(_HERE)))
        if isinstance(answer := json.loads(sys.stdin.readline()), str):
            raise _left_out(name, answer)
        return URLFetcherResponse(url, Path(answer[0]).read_bytes(), {"Content-Type": answer[1]})

    fetcher = type("TenantFiles", (URLFetcher,), {"fetch": fetch})(allowed_protocols=["data"])
    page = HTML(string=page_path(folder).read_text("utf-8"), base_url=_ORIGIN + _HERE, url_fetcher=fetcher)
    page.write_pdf(result_path(folder), font_config=FontConfiguration(), presentational_hints=True)


class LeftOutError(ValueError):
    """It has been reported already."""


def _left_out(what: str, why: str) -> LeftOutError:
    _say("warning", f"{what!r:.200} is left out of the PDF: {why}")
    return LeftOutError()


def main(folder: Path) -> None:
    logger = logging.getLogger("weasyprint")
    logger.addHandler(handler := _Omissions())
    handler.addFilter(lambda record: LeftOutError.__name__ not in record.getMessage())
    logging.lastResort = None  # the libraries' other warnings quote the tenant's page
    try:
        with redirect_stdout(None):  # where it explains how to install Pango
            import_module("weasyprint")
    except (ImportError, OSError) as error:
        return _say("missing", str(error))
    try:
        return _render(folder)
    except MemoryError:
        return _say("error", out_of_memory(DOING))
    except Exception as error:  # for a page that it cannot lay out, WeasyPrint can raise any class of error
        return _say("error", f"the page could not be laid out: {type(error).__name__}")


if __name__ == "__main__":
    limit_this_process()
    main(Path(sys.argv[1]))
