"""A response as an action's result, and why its body may have given no data."""

from contextlib import suppress
from typing import TypeGuard

from hookline.adapters.http.bodies import decode_text, media_type, parse_text
from hookline.adapters.http.exchange import FullResponse, Response
from hookline.model.errors import LimitError, MalformedError
from hookline.model.limits import Limits
from hookline.model.values import Json, JsonObject

NOT_TEXT = "is binary, or is not in the charset that its Content-Type names (by default UTF-8)"

_RESULT_KEYS = frozenset({"responseCode", "responseHeaders", "responseData", "responseBody"})


def read_response(response: Response, parse: bool, limits: Limits) -> JsonObject:
    media = media_type(response.headers.get("content-type"))
    is_to_parse = parse and (media.is_json or media.is_xml)
    if is_to_parse and len(response.body) > limits.max_parsed_response_bytes:
        raise limits.exceeded("max_parsed_response_bytes", "the response to parse (parse: false keeps it as it is)")
    text = data = None
    with suppress(MalformedError, LimitError):  # no failure in itself: `why_unread` tells whoever needs the data
        text = decode_text(response.body, media)
        data = parse_text(text, media, limits) if is_to_parse else None
    return {
        "responseCode": response.status,
        "responseHeaders": response.headers,
        "responseData": data,
        "responseBody": None if text is None or "\0" in text else text,
    }


def read_cookies(response: Response) -> dict[str, str]:
    """By name. A value stays as it came, since that is how the server wants it back."""
    headers = response.cookies if isinstance(response, FullResponse) else [response.headers.get("set-cookie", "")]
    pairs = (header.partition(";")[0].partition("=") for header in headers)
    return {name.strip(): value.strip() for name, equals, value in pairs if equals and name.strip()}


def is_response(result: Json) -> TypeGuard[JsonObject]:
    """Whether an action's result is an HTTP response. Its keys tell, since a stored result has no class."""
    return isinstance(result, dict) and result.keys() - {"responseCookies"} == _RESULT_KEYS


def claims_data(result: JsonObject) -> bool:
    media = media_type(result["responseHeaders"].get("content-type"))
    return media.is_json or media.is_xml


def why_unread(result: JsonObject, limits: Limits) -> str | None:
    """Completes "the response ...", if `responseData` is null although the body held something."""
    text = result["responseBody"]
    if result["responseData"] is not None or (text is not None and text.strip() in ("", "null")):
        return None
    if text is None:
        return NOT_TEXT
    media = media_type(result["responseHeaders"].get("content-type"))
    if not claims_data(result):
        said = f"{media.name:.100}" if media.name else "missing"
        return f"is not JSON or XML, or its Content-Type ({said}) does not say so"
    try:
        if len(text) <= limits.max_parsed_response_bytes:
            parse_text(text, media, limits)
    except (MalformedError, LimitError) as error:
        return f"could not be read: {error}"
    return "was not parsed, as the request has parse: false"


def why_no_items(result: JsonObject, limits: Limits) -> str | None:
    """Why a loop gets no items from a response.

    An accepted error status, such as 404, just means no items, whatever its body is.
    """
    return why_unread(result, limits) if result["responseCode"] < 300 else None
