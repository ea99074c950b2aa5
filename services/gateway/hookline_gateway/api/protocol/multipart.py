"""Splits a stream of `multipart/form-data` into parts, each a stream of its own."""

from collections.abc import AsyncIterable, AsyncIterator
from contextlib import suppress
from email.message import Message
from typing import NamedTuple

import webencodings
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from hookline.adapters.http.bodies import TEXT, decode_text
from hookline.model.errors import LimitError, MalformedError

MOST_PARTS = 1_000


class PartHead(NamedTuple):
    name: str
    filename: str | None
    content_type: str | None


class Part(NamedTuple):
    head: PartHead
    chunks: AsyncIterator[bytes]  # to be read to its end before the next part is asked for


_Piece = PartHead | bytes | None  # a part is its head, its chunks, and None


async def read_parts(content_type: str, chunks: AsyncIterable[bytes]) -> AsyncIterator[Part]:
    pieces = _pieces(content_type, chunks)

    async def content() -> AsyncIterator[bytes]:
        while isinstance(chunk := await anext(pieces), bytes):
            yield chunk

    async for head in pieces:
        assert isinstance(head, PartHead)
        yield Part(head, content())


async def _pieces(content_type: str, chunks: AsyncIterable[bytes]) -> AsyncIterator[_Piece]:
    splitter = None  # an empty body needs no boundary
    try:
        async for chunk in chunks:
            if chunk:
                splitter = splitter or _Splitter(content_type)
                for piece in splitter.feed(chunk):
                    yield piece
    except FormParserError as error:
        raise MalformedError(f"not valid multipart: {error}") from None
    if splitter and not splitter.has_ended:
        raise MalformedError("not valid multipart: the body ends before its closing boundary")


class _Splitter:
    def __init__(self, content_type: str) -> None:
        if not (boundary := parse_options_header(content_type)[1].get(b"boundary")):
            raise MalformedError("not valid multipart: its Content-Type names no boundary")
        self.has_ended = False
        self._pieces: list[_Piece] = []
        self._part_count = 0
        self._headers: dict[str, str] = {}
        self._name, self._value = bytearray(), bytearray()
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._name.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_content,
                "on_part_data": lambda data, start, end: self._pieces.append(data[start:end]),
                "on_part_end": lambda: self._pieces.append(None),
                "on_end": self._end,
            },
        )

    def feed(self, chunk: bytes) -> list[_Piece]:
        self._parser.write(chunk)
        pieces, self._pieces = self._pieces, []
        return pieces

    def _end_header(self) -> None:
        self._headers[self._name.decode("latin-1").lower()] = self._value.decode("latin-1")
        self._name.clear()
        self._value.clear()

    def _begin_content(self) -> None:
        headers, self._headers = self._headers, {}
        self._part_count += 1
        if self._part_count > MOST_PARTS:
            raise LimitError(f"the number of parts in the body is past the limit of {MOST_PARTS:,}")
        options = _options(headers.get("content-disposition", ""))
        if "name" not in options:
            raise MalformedError(f"not valid multipart: part {self._part_count} has no name in a Content-Disposition")
        name = options["name"]
        if headers.get("content-transfer-encoding", "").strip().lower() in ("base64", "quoted-printable"):
            raise MalformedError(f"the part {name!r:.100} has a Content-Transfer-Encoding; send its bytes as they are")
        self._pieces.append(PartHead(name, options.get("filename"), headers.get("content-type")))

    def _end(self) -> None:
        self.has_ended = True


def _options(disposition: str) -> dict[str, str]:
    """A `filename*` outranks the `filename`, which is for older readers, unless it cannot be read."""
    plain = parse_options_header(disposition)[1]
    options = {name.decode("latin-1"): webencodings.decode(value, "utf-8")[0] for name, value in plain.items()}
    if "*" in disposition:  # python-multipart passes over these
        message = Message()
        message["Content-Disposition"] = disposition
        with suppress(MalformedError, TypeError, ValueError):
            for name, value in message.get_params([], "Content-Disposition"):
                if isinstance(value, tuple) and value[2]:
                    charset, _language, content = value
                    options[name] = decode_text(content.encode("latin-1"), TEXT._replace(charset=charset))
    return options
