"""Splits a stream of `multipart/form-data` into parts, each a stream of its own."""

from collections.abc import AsyncIterable, AsyncIterator
from typing import NamedTuple

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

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
        options = parse_options_header(headers.get("content-disposition"))[1]
        if b"name" not in options:
            raise MalformedError(f"not valid multipart: part {self._part_count} has no name in a Content-Disposition")
        name = options[b"name"].decode(errors="replace")
        if headers.get("content-transfer-encoding", "").strip().lower() in ("base64", "quoted-printable"):
            raise MalformedError(f"the part {name!r:.100} has a Content-Transfer-Encoding; send its bytes as they are")
        filename = options[b"filename"].decode(errors="replace") if b"filename" in options else None
        self._pieces.append(PartHead(name, filename, headers.get("content-type")))

    def _end(self) -> None:
        self.has_ended = True
