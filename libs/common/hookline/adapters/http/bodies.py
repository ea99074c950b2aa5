"""From the bytes of a request or a response to its data."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple, NoReturn
from urllib.parse import parse_qsl
from xml.parsers import expat

import webencodings
import xmltodict

from hookline.adapters.http.charsets import AS_BROWSERS, encoding_named
from hookline.model.errors import MalformedError
from hookline.model.json_reading import read_in_pieces
from hookline.model.limits import Limits
from hookline.model.numbers import read_number
from hookline.model.slicing import give_way, giving_way
from hookline.model.values import Json

_VALUES_AT_ONCE = 4096
_WHITE_SPACE = " \t\r\n"
_CHARSET_PARAMETER = re.compile(r""";\s*charset\s*=\s*["']?([^\s;,"']+)""", re.IGNORECASE)
# A declaration that can be read as ASCII is not in UTF-16, though .NET writes so by default.
_XML_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]{0,200}?encoding\s*=\s*["'](?!(?i:utf-16))([\w.:-]+)""")
_JSON_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"|NaN|-?Infinity|-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?')


class MediaType(NamedTuple):
    name: str
    charset: str | None

    @property
    def is_json(self) -> bool:
        return self.name == "application/json" or self.name.endswith("+json")

    @property
    def is_xml(self) -> bool:
        return self.name in ("application/xml", "text/xml") or self.name.endswith("+xml")

    @property
    def is_form(self) -> bool:
        return self.name == "application/x-www-form-urlencoded"

    @property
    def is_multipart(self) -> bool:
        return self.name == "multipart/form-data"


JSON = MediaType("application/json", None)
TEXT = MediaType("text/plain", None)


class NotTextError(MalformedError):
    """Bytes that do not fit their charset."""

    def __init__(self, error: UnicodeDecodeError, media: MediaType) -> None:
        # Python calls every single-byte codec "charmap".
        self.charset = (
            encoding_of(media, error.object).name if error.encoding == "charmap" else error.encoding
        ).upper()
        if media.charset and not encoding_named(media.charset):
            self.charset += f" (the charset {media.charset!r:.60} is not known)"
        self.line = error.object.count(b"\n", 0, error.start) + 1
        advice = "" if media.charset else "; name its charset in the Content-Type"
        super().__init__(f"the body is not valid {self.charset}: {error.reason} at byte {error.start}{advice}")


@lru_cache(maxsize=256)
def media_type(header: str | None) -> MediaType:
    """What a `Content-Type` header says, in lower case."""
    header = (header or "").lower()
    charset = _CHARSET_PARAMETER.search(header)
    return MediaType(re.split("[;,]", header, maxsplit=1)[0].strip(), charset[1] if charset else None)


def encoding_of(media: MediaType, body: bytes = b"") -> webencodings.Encoding:
    """A label that is not known is ignored, as a browser does. XML may carry its own."""
    label = media.charset
    if not label and media.is_xml and (declared := _XML_DECLARED_ENCODING.match(body)):
        label = declared[1].decode()
    return (label and encoding_named(label)) or webencodings.UTF8


def decode_text(body: bytes, media: MediaType = TEXT) -> str:
    """Users' bytes as text. A byte order mark outranks the charset."""
    try:
        text: str = webencodings.decode(body, encoding_of(media, body), errors=AS_BROWSERS)[0]
    except UnicodeDecodeError as error:
        raise NotTextError(error, media) from None
    return text


def parse_body(body: bytes, media: MediaType, limits: Limits) -> Json:
    return parse_text(decode_text(body, media), media, limits)


def parse_text(text: str, media: MediaType, limits: Limits) -> Json:
    """JSON, a form or XML as data, anything else as it is, and an empty body as None."""
    if media.is_json or media.is_xml:
        if not text or text.isspace():
            return None
        return parse_json(text, limits) if media.is_json else _parse_xml(text.lstrip(_WHITE_SPACE), limits)
    if not text:
        return None
    return _parse_form_body(text, media) if media.is_form else text


def parse_json(text: str, limits: Limits) -> Json:
    try:
        value = read_in_pieces(_decoder, text)
    except RecursionError:
        raise limits.exceeded("max_nesting", "the nesting of the JSON") from None
    except ValueError as error:
        fault = error if isinstance(error, json.JSONDecodeError) else _find_refused_number(text)
        cause = fault.msg.removesuffix(" at")
        raise MalformedError(f"not valid JSON: {cause} at line {fault.lineno}, column {fault.colno}") from None
    if text.count("[") + text.count("{") > limits.max_nesting and _nests_deeper(value, limits.max_nesting):
        raise limits.exceeded("max_nesting", "the nesting of the JSON")
    return value


_decoder = json.JSONDecoder(parse_float=read_number, parse_constant=read_number)


def _find_refused_number(text: str) -> json.JSONDecodeError:
    """The decoder does not say where it refused a number, so look for it."""
    max_digits = sys.get_int_max_str_digits()
    for token in giving_way(_JSON_STRING_OR_NUMBER.finditer(text)):
        try:
            if not token[0].startswith('"'):
                _decoder.raw_decode(token[0])
        except ValueError:
            is_integer = token[0].lstrip("-").isdigit()
            cause = f"An integer of over {max_digits:,} digits" if is_integer else "A number that is not finite"
            return json.JSONDecodeError(cause, text, token.start())
    raise AssertionError("the decoder refused a number that is not in the text")


def _nests_deeper(value: Json, depth: int) -> bool:
    pending: list[tuple[Iterator[Json], int]] = [(iter([value]), 0)]
    while pending:
        give_way()
        values, level = pending[-1]
        if not (some := list(islice(values, _VALUES_AT_ONCE))):
            pending.pop()
        elif inner := [each.values() if type(each) is dict else each for each in some if type(each) in (dict, list)]:
            if level == depth:
                return True
            pending.append((chain.from_iterable(inner), level + 1))
    return False


def parse_form(text: str) -> dict[str, str | list[str]]:
    """A form or a query string. A stray `%` stays as it is, and escapes that are not UTF-8 give U+FFFD."""
    return _group_fields(parse_qsl(text, keep_blank_values=True))


def _parse_form_body(text: str, media: MediaType) -> dict[str, str | list[str]]:
    # A form escapes its own line breaks, so a final one came from the file that it was sent from.
    encoding = encoding_of(media)
    try:
        fields = parse_qsl(
            text.rstrip("\r\n"), keep_blank_values=True, encoding=encoding.codec_info.name, errors=AS_BROWSERS
        )
    except (UnicodeDecodeError, LookupError):
        raise MalformedError(f"the form has percent-escapes that are not valid {encoding.name.upper()}") from None
    return _group_fields(fields)


def _group_fields(fields: Iterable[tuple[str, str]]) -> dict[str, str | list[str]]:
    groups: dict[str, list[str]] = {}
    for name, value in giving_way(fields):
        groups.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in groups.items()}


def _parse_xml(document: str, limits: Limits) -> Json:
    try:
        _check_xml(document, limits)
        return xmltodict.parse(document, postprocessor=_kept_as_it_is)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise MalformedError(f"not valid XML: {error}") from None


def _kept_as_it_is(_path: object, key: str, value: Json) -> tuple[str, Json]:
    give_way()
    return key, value


def _check_xml(document: str, limits: Limits) -> None:
    """A pass that builds nothing, since xmltodict has no hook on the way down into an element."""
    depth = 0

    def enter(*_: object) -> None:
        nonlocal depth
        give_way()
        depth += 1
        if depth > limits.max_nesting:
            raise limits.exceeded("max_nesting", "the nesting of the XML")

    def leave(_: str) -> None:
        nonlocal depth
        depth -= 1

    def refuse_entity(*_: object) -> NoReturn:
        raise MalformedError(f"XML may not declare or use entities of its own: line {parser.CurrentLineNumber}")

    def refuse_default(_element: str, _attribute: str, _type: str, default: str | None, _required: int) -> None:
        if default:  # copied into every element, it multiplies as an entity does
            raise MalformedError(f"XML may not declare default attribute values: line {parser.CurrentLineNumber}")

    parser = expat.ParserCreate()
    parser.StartElementHandler = enter
    parser.EndElementHandler = leave
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    parser.AttlistDeclHandler = refuse_default
    parser.Parse(document, True)
