"""Follows the pages of an API, for a loop's `request` source. All of them are one call in the log."""

import re
from collections.abc import AsyncIterator
from typing import NamedTuple

from hookline.adapters.http.client import RequestError, Response
from hookline.adapters.http.responses import read_response, why_no_items
from hookline.adapters.http.urls import Target, parse_location, parse_url
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, TryAgain
from hookline.core.streams.scope import event_names
from hookline.features.calls.attempt import attempt, try_again
from hookline.features.calls.long_retries import RetryWindow
from hookline.features.calls.request_settings import PreparedCall, RequestSettings
from hookline.language.templates import Rendered
from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import MalformedError
from hookline.model.ids import derived_id
from hookline.model.values import Json, JsonObject
from hookline.sharing.heavy import run_sized

MOST_PAGES = 10_000
_BAD_PAGE = Diagnosis(ErrorCode.BAD_RESPONSE)
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_LINK = re.compile(rf'<([^<>]*+)>((?:{_QUOTED}|[^,"])*+)')
_PARAMETER = re.compile(rf';\s*+([^\s=;"]++)\s*+=\s*+({_QUOTED}|[^;"]*+)')


class Bookmark(NamedTuple):
    """The page to fetch next."""

    number: int = 1
    url: str | None = None  # None for the first page
    failures: int = 0
    failing_since: int | None = None  # only for retries with `for_seconds`

    def as_stored(self) -> list[Json]:
        """The first release reads three fields."""
        return list(self if self.failing_since else self[:3])


class PostponedError(Exception):
    """A page failed, and is to be tried again later."""

    def __init__(self, retry: TryAgain, bookmark: Bookmark) -> None:
        self.retry = retry
        self.bookmark = bookmark


async def fetch_pages(
    context: ActionContext, settings: RequestSettings, next_expression: str | None, at: Bookmark
) -> AsyncIterator[tuple[int, Rendered[Json]]]:
    """Each page's number and data."""
    first = await settings.prepare(context)
    home = parse_url(first.request.url)
    await context.start_call(first.shown)
    seen: set[int] = set()
    while True:
        try:
            response = await attempt(context, _for_page(context, first, home, at))
        except RequestError as error:
            at, retries = at._replace(failures=at.failures + 1), first.retries
            if isinstance(retries, RetryWindow):  # each page has all of it, however long those before it took
                at = at._replace(failing_since=at.failing_since or context.now_ms())
                retries = retries._replace(opened_at=at.failing_since)
            try:
                retry = try_again(context, error, at.failures, retries)
            except (ActionError, RequestError) as final:
                raise _fault(at, str(final), final.diagnosis) from None
            raise PostponedError(retry._replace(error=str(_fault(at, retry.error))), at) from None
        result, data = await run_sized(len(response.body), _read_page, context, response, at)
        yield at.number, data
        if not (link := await _next_page_link(context, next_expression, result, at)):
            return
        if (fingerprint := hash((response.url, response.body))) in seen:
            raise _fault(at, f"it came before, so the pages go in a circle, and past the limit of {MOST_PAGES:,}")
        if at.number >= MOST_PAGES:
            raise _fault(at, f"the next one is past the limit of {MOST_PAGES:,} pages", Diagnosis(ErrorCode.LIMIT))
        seen.add(fingerprint)
        at = Bookmark(at.number + 1, _within_origin(home, response, link, at))


def _read_page(context: ActionContext, response: Response, at: Bookmark) -> tuple[JsonObject, Rendered[Json]]:
    result = read_response(response, True, context.limits)
    if cause := why_no_items(result, context.limits):
        raise _fault(at, f"the response {cause}")
    data = result["responseData"]
    return result, Rendered(data, context.catalog.masked(data, context.secrets) is not data)


def _for_page(context: ActionContext, first: PreparedCall, home: Target, at: Bookmark) -> PreparedCall:
    if at.url is None:
        return first
    headers = dict(first.request.headers)
    if headers.get("Idempotency-Key") == context.idempotency_key:  # or a server might replay the first page
        headers["Idempotency-Key"] = derived_id(context.idempotency_key, str(at.number))
    if home.authorization and not first.credentials and "authorization" not in map(str.lower, headers):
        headers["Authorization"] = home.authorization
    return first._replace(request=first.request._replace(url=at.url, headers=headers))


async def _next_page_link(
    context: ActionContext, expression: str | None, result: JsonObject, at: Bookmark
) -> str | None:
    if expression is None:
        return _next_in_header(result["responseHeaders"].get("link", ""))
    names = event_names(context.event, context.catalog) | result
    render = context.render.with_names(names)
    link = (await render.expression("source.next", expression)).value
    if not (isinstance(link, str) or link is None or link is False):
        raise _fault(at, "next must give the next page's URL, or nothing after the last", Diagnosis(ErrorCode.INVALID))
    return link.strip() if link else None


def _next_in_header(header: str) -> str | None:
    """The target with rel=next in a `Link` header (RFC 8288)."""
    for target, parameters in _LINK.findall(header):
        relations = next((value for name, value in _PARAMETER.findall(parameters) if name.lower() == "rel"), "")
        if "next" in relations.strip('"').lower().split():
            return str(target).strip()
    return None


def _within_origin(home: Target, response: Response, link: str, at: Bookmark) -> str:
    try:
        target = parse_location(parse_url(response.url), link)
    except MalformedError as error:
        raise _fault(at, f"its link to the next page cannot be followed: {error}") from None
    if target.origin != home.origin:
        raise _fault(at, f"the next page is at another origin, {target.origin}; all must be at {home.origin}")
    return str(target.url)


def _fault(at: Bookmark, cause: str, diagnosis: Diagnosis = _BAD_PAGE) -> ActionError:
    return ActionError(f"source: page {at.number:,}: {cause}", diagnosis=diagnosis)
