"""Follows the pages of an API, for a loop's `request` source. All of them are one call in the log."""

import re
from collections.abc import AsyncIterator
from functools import partial
from typing import Literal, NamedTuple

from hookline.adapters.http.exchange import Request, RequestError, Response
from hookline.adapters.http.responses import read_response, why_no_items
from hookline.adapters.http.urls import Target, check_within, parse_location, parse_url
from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError, Hold, Pause, TryAgain
from hookline.core.streams.scope import event_names
from hookline.features.calls.attempt import try_again
from hookline.features.calls.form_fields import with_fields_replaced, with_missing_fields
from hookline.features.calls.long_retries import RetryWindow
from hookline.features.calls.message import encode_body
from hookline.features.calls.passage import HeldError
from hookline.features.calls.preparing import PreparedCall
from hookline.features.calls.request_settings import RequestSettings
from hookline.features.calls.sending import Sender
from hookline.language.templates import Rendered
from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import MalformedError
from hookline.model.ids import derived_id
from hookline.model.masking import spellings
from hookline.model.values import Json, JsonObject, dump_json, load_json
from hookline.sharing.heavy import run_sized

MOST_PAGES = 10_000
_BAD_PAGE = Diagnosis(ErrorCode.BAD_RESPONSE)
_INVALID = Diagnosis(ErrorCode.INVALID)
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_LINK = re.compile(rf'<([^<>]*+)>((?:{_QUOTED}|[^,"])*+)')
_PARAMETER = re.compile(rf';\s*+([^\s=;"]++)\s*+=\s*+({_QUOTED}|[^;"]*+)')


class Paging(NamedTuple):
    """How the next page is found. With no expression, it is in the `Link` header."""

    setting: Literal["next", "next_query", "next_json"] = "next"
    expression: str | None = None


class Bookmark(NamedTuple):
    """The page to fetch next."""

    number: int = 1
    url: str | None = None  # None for the first page
    failures: int = 0
    failing_since: int | None = None  # only for retries with `for_seconds`
    overlay: Json = None  # in place of `url`: what to lay over the first page's query or JSON

    def as_stored(self) -> list[Json]:
        """The first release reads three fields."""
        return list(self if self.failing_since or self.overlay else self[:3])


class PostponedError(Exception):
    """A page failed or waits for its connection, and is to be tried later."""

    def __init__(self, retry: TryAgain | Hold | Pause, bookmark: Bookmark) -> None:
        self.retry = retry
        self.bookmark = bookmark


async def fetch_pages(
    context: ActionContext, settings: RequestSettings, paging: Paging, at: Bookmark
) -> AsyncIterator[tuple[int, Rendered[Json]]]:
    """Each page's number and data."""
    sender = Sender(context, settings)
    seen: set[int] = set()
    while True:
        try:
            response = await sender.send(partial(_for_page, context, settings, paging, at))
        except HeldError as held:
            raise PostponedError(held.outcome, at) from None
        except RequestError as error:
            at, retries = at._replace(failures=at.failures + 1), sender.first.retries
            if isinstance(retries, RetryWindow):  # each page has all of it, however long those before it took
                at = at._replace(failing_since=at.failing_since or context.now_ms())
                retries = retries._replace(opened_at=at.failing_since)
            try:
                retry = try_again(context, error, at.failures, retries)
            except (ActionError, RequestError) as final:
                raise _fault(at, str(final), final.diagnosis) from None
            raise PostponedError(retry._replace(error=str(_fault(at, retry.error))), at) from None
        await context.commit()  # a held call is logged only now, and from here on a crash starts the source over
        result, data = await run_sized(len(response.body), _read_page, context, response, at)
        yield at.number, data
        if not (following := await _next_page(context, paging, sender.first.request, response, result, at)):
            return
        if (fingerprint := hash((response.url, response.body))) in seen:
            raise _fault(at, f"it came before, so the pages go in a circle, and past the limit of {MOST_PAGES:,}")
        if at.number >= MOST_PAGES:
            raise _fault(at, f"the next one is past the limit of {MOST_PAGES:,} pages", Diagnosis(ErrorCode.LIMIT))
        seen.add(fingerprint)
        at = following


def _read_page(context: ActionContext, response: Response, at: Bookmark) -> tuple[JsonObject, Rendered[Json]]:
    result = read_response(response, True, context.limits)
    if cause := why_no_items(result, context.limits):
        raise _fault(at, f"the response {cause}")
    data = result["responseData"]
    return result, Rendered(data, context.catalog.masked(data, context.secrets) is not data)


def _for_page(
    context: ActionContext, settings: RequestSettings, paging: Paging, at: Bookmark, first: PreparedCall
) -> PreparedCall:
    if at.number == 1:
        return first
    request, headers = first.request, dict(first.request.headers)
    if headers.get("Idempotency-Key") == context.idempotency_key:  # or a server might replay the first page
        headers["Idempotency-Key"] = derived_id(context.idempotency_key, str(at.number))
    if at.url:
        home = parse_url(request.url)
        _check_next(request, parse_url(at.url), at)  # the connection may have changed while the page waited
        if home.authorization and not first.login.credentials and "authorization" not in map(str.lower, headers):
            headers["Authorization"] = home.authorization
        request = request._replace(
            url=with_missing_fields(at.url, request.within.url.raw_query_string if request.within else "")
        )
    elif paging.setting == "next_query":
        request = request._replace(
            url=with_fields_replaced(request.url, at.overlay, settings.form_style, context.limits)
        )
    else:
        body = dump_json(_laid_over(load_json(first.text or "{}"), at.overlay))
        request = request._replace(body=encode_body(body, headers))
    return first._replace(request=request._replace(headers=headers))


def _laid_over(base: Json, overlay: Json) -> Json:
    """Mappings are merged at every depth, so that a cursor in GraphQL's `variables` keeps the others."""
    if not (isinstance(base, dict) and isinstance(overlay, dict)):
        return overlay
    return base | {key: _laid_over(base.get(key), value) for key, value in overlay.items()}


async def _next_page(
    context: ActionContext, paging: Paging, first: Request, response: Response, result: JsonObject, at: Bookmark
) -> Bookmark | None:
    if paging.expression is None:
        given: Json = _next_in_header(result["responseHeaders"].get("link", ""))
    else:
        render = context.render.with_names(event_names(context.event, context.catalog) | result)
        given, secret = await render.expression(f"source.{paging.setting}", paging.expression)
        context.secrets += spellings(given) if secret else ()
    if given is None or given is False or given == "":
        return None
    if paging.setting != "next":
        if not isinstance(given, dict) and given != []:
            raise _fault(at, f"{paging.setting} must give a mapping, or nothing after the last page", _INVALID)
        return Bookmark(at.number + 1, overlay=given) if given else None
    if not isinstance(given, str):
        raise _fault(at, "next must give the next page's URL, or nothing after the last", _INVALID)
    if not given.strip():
        return None
    try:
        target = parse_location(parse_url(response.url), given.strip())
    except MalformedError as error:
        raise _fault(at, f"its link to the next page cannot be followed: {error}") from None
    _check_next(first, target, at)
    return Bookmark(at.number + 1, str(target.url))


def _next_in_header(header: str) -> str | None:
    """The target with rel=next in a `Link` header (RFC 8288)."""
    for target, parameters in _LINK.findall(header):
        relations = next((value for name, value in _PARAMETER.findall(parameters) if name.lower() == "rel"), "")
        if "next" in relations.strip('"').lower().split():
            return str(target).strip()
    return None


def _check_next(first: Request, target: Target, at: Bookmark) -> None:
    if target.origin != (origin := parse_url(first.url).origin):
        raise _fault(at, f"the next page is at another origin, {target.origin}; all must be at {origin}")
    try:
        if first.within:
            check_within(first.within, target)
    except MalformedError as error:
        raise _fault(at, f"its link to the next page cannot be followed: {error}") from None


def _fault(at: Bookmark, cause: str, diagnosis: Diagnosis = _BAD_PAGE) -> ActionError:
    return ActionError(f"source: page {at.number:,}: {cause}", diagnosis=diagnosis)
