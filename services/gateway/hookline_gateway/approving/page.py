"""Renders the page. It runs no script and loads nothing, so its address, which is a secret, goes nowhere."""

import secrets

from fastapi import Response
from jinja2 import Environment, PackageLoader, StrictUndefined

from hookline.core.streams.answering import LONGEST_COMMENT
from hookline.features.approval_links.inquiries import Inquiry
from hookline.model.times import format_time
from hookline.sharing.heavy import run_sized

_POLICY = "default-src 'none'; style-src 'nonce-{nonce}'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "X-Robots-Tag": "noindex",
}
_environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)


async def page(
    status: int, inquiry: Inquiry | None = None, address: str = "", *, fault: str = "", comment: str = ""
) -> Response:
    nonce = secrets.token_urlsafe(16)
    names = {
        "nonce": nonce,
        "inquiry": inquiry,
        "closes": (format_time(inquiry.until) or "")[:16].replace("T", " ") if inquiry else "",
        "address": address,
        "fault": fault,
        "comment": comment,
        "longest_comment": LONGEST_COMMENT,
    }
    size = len(comment) + (len(inquiry.message) if inquiry else 0)
    text = await run_sized(size, _environment.get_template("page.html").render, names)
    headers = _HEADERS | {"Content-Security-Policy": _POLICY.format(nonce=nonce)}
    return Response(text.encode(errors="replace"), status, headers, "text/html")
