"""CloudEvents over HTTP: the binary mode, and the handshake in which a sender asks if it may deliver."""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import unquote

from hookline.adapters.http.bodies import JSON, MediaType, media_type, parse_body
from hookline.features.senders.cloudevents import binary_data
from hookline.model.errors import Fault, InvalidError, MalformedError
from hookline.model.limits import Limits
from hookline.model.values import Json, JsonObject

_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*+)"')
_ESCAPED = re.compile(r"\\(.)")
_TEXT_OUTSIDE_TEXT_TYPES = re.compile(
    r"[/+.-](?:csv|graphql|javascript|json|json-seq|jsonl|jwt|ndjson|rfc822|sql|toml|www-form-urlencoded|yaml)$"
)
_BYTES_TYPES = re.compile(
    r"^(?:audio|font|image|video)/|[/+.-](?:avro|binary|bson|cbor|gzip|msgpack|octet-stream|pdf|proto|protobuf|zip)$"
)


def is_binary_mode(headers: Mapping[str, str]) -> bool:
    is_structured = media_type(headers.get("content-type")).name.startswith("application/cloudevents")
    return "ce-specversion" in headers and not is_structured


def from_binary_mode(headers: Mapping[str, str], body: bytes, limits: Limits) -> JsonObject:
    """The same event in the JSON format."""
    attributes = {name[3:]: _header_value(name, value) for name, value in headers.items() if name.startswith("ce-")}
    if content_type := headers.get("content-type"):
        attributes["datacontenttype"] = content_type
    return attributes | {"data": _data(body, media_type(content_type), limits)}


def _header_value(name: str, value: str) -> str:
    if quoted := _QUOTED.fullmatch(value):
        value = _ESCAPED.sub(r"\1", quoted[1])
    with suppress(UnicodeError):  # a header is read as Latin-1, but curl writes UTF-8 into it unescaped
        value = value.encode("latin-1").decode()
    try:
        return unquote(value, errors="strict")
    except UnicodeDecodeError:
        raise InvalidError([Fault(name, "has percent-escapes that are not UTF-8; write a % itself as %25")]) from None


def _data(body: bytes, media: MediaType, limits: Limits) -> Json:
    if media.is_json or media.is_xml or media.name.startswith("text/") or _TEXT_OUTSIDE_TEXT_TYPES.search(media.name):
        return parse_body(body, media, limits)
    if _BYTES_TYPES.search(media.name):  # some frameworks add a charset to every type
        return _text_or_base64(body, media, limits) if media.charset else binary_data(body, media, limits)
    if not media.name:  # with no `datacontenttype`, the SDKs write an object as JSON, and text or bytes as they are
        with suppress(MalformedError):
            if isinstance(data := parse_body(body, JSON, limits), dict | list):
                return data
    return parse_body(body, media, limits) if media.charset else _text_or_base64(body, media, limits)


def _text_or_base64(body: bytes, media: MediaType, limits: Limits) -> Json:
    """Text if the body decodes, else base64.

    Jobs rely on getting text for unknown types such as `application/edi-x12`.
    """
    try:
        return parse_body(body, media, limits)
    except MalformedError:
        return base64.b64encode(body).decode()


def consent_headers(request_headers: Mapping[str, str]) -> dict[str, str]:
    """Empty unless the request is the handshake. It grants no access: each delivery is checked like any other."""
    if "webhook-request-origin" not in request_headers:
        return {}
    return {"WebHook-Allowed-Origin": "*", "WebHook-Allowed-Rate": "*"}
