"""Takes in the bytes of a request or a response: decompressed, and no more than a limit allows."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator

from aiohttp import StreamReader

from hookline.adapters.http.compressions import COMPRESSIONS, DECODING_ERRORS, STEP_BYTES
from hookline.model.errors import MalformedError
from hookline.model.limits import Limits
from hookline.model.slicing import SMALL_SIZE
from hookline.sharing.holding import hold
from hookline.sharing.pacing import pace
from hookline.sharing.spooling import gather_body, weigh_body

_PADDING = b"\0 \t\r\n"  # some servers write a line end after the compressed data
_LONG_PIECE_BYTES = 256 << 10
_MOST_COMPRESSIONS = 2
_BYTES_PER_US = 200  # to receive and weigh


async def read_limited(
    chunks: AsyncIterable[bytes], content_encoding: str | None, limits: Limits, limit: str, subject: str
) -> bytes:
    return await gather_body(stream_limited(chunks, content_encoding, limits, limit, subject), is_parsed=True)


def stream_limited(
    chunks: AsyncIterable[bytes], content_encoding: str | None, limits: Limits, limit: str, subject: str
) -> AsyncIterator[bytes]:
    """Decompress a stream, giving up as soon as it is past the field `limit` of `limits`."""
    encoding = (content_encoding or "").strip().lower()
    if encoding in COMPRESSIONS:
        chunks = _decompress(chunks, encoding, limits, limit, subject)
    elif encoding not in ("", "identity"):
        known = ", ".join(COMPRESSIONS)
        raise MalformedError(f"{subject} has the Content-Encoding {encoding!r:.60}; only {known} are read")
    return _limited(chunks, limits, limit, subject)


def compressions_of_response(content_encoding: str) -> list[str]:
    """The compressions in the order they were applied: by the server, and perhaps again by a proxy.

    Another encoding is the job's own choice, or a server's slip such as "UTF-8": the bytes then stay as they came.
    """
    if not content_encoding:
        return []
    names = [name for part in content_encoding.lower().split(",") if (name := part.strip()) not in ("", "identity")]
    return names if len(names) <= _MOST_COMPRESSIONS and all(name in COMPRESSIONS for name in names) else []


async def read_received(content: StreamReader, compressions: list[str], limits: Limits, is_parsed: bool) -> bytes:
    """Most bodies are small and have come with their headers, which leaves nothing to wait for or to cut short."""
    if not compressions and content.is_eof() and content.total_bytes <= min(SMALL_SIZE, limits.max_response_bytes):
        await hold(weigh_body(body := content.read_nowait(), is_parsed))
        return body
    return await read_response_body(content.iter_any(), compressions, limits, is_parsed)


async def read_response_body(
    chunks: AsyncIterable[bytes], compressions: list[str], limits: Limits, is_parsed: bool = True
) -> bytes:
    limit, subject = "max_response_bytes", "the response"
    for depth, encoding in enumerate(reversed(compressions)):
        # Inside another compression, a few bytes could stand for millions of empty members.
        chunks = _decompress(chunks, encoding, limits, limit, subject, is_one_member=depth > 0)
    return await gather_body(_limited(chunks, limits, limit, subject), is_parsed)


async def _limited(chunks: AsyncIterable[bytes], limits: Limits, limit: str, subject: str) -> AsyncIterator[bytes]:
    room_bytes = getattr(limits, limit)
    async for chunk in chunks:
        room_bytes -= len(chunk)
        if room_bytes < 0:
            raise limits.exceeded(limit, subject)
        if len(chunk) > SMALL_SIZE:  # hundreds of bodies may come in at once
            await pace(len(chunk) / _BYTES_PER_US)
        yield chunk


async def _decompress(
    chunks: AsyncIterable[bytes], encoding: str, limits: Limits, limit: str, subject: str, is_one_member: bool = False
) -> AsyncIterator[bytes]:
    # Empty blocks give nothing, so the input needs a bound too: one that no honest compressor reaches.
    room_bytes = 2 * getattr(limits, limit) + STEP_BYTES
    decoder, is_first = None, True
    async for chunk in chunks:
        room_bytes -= len(chunk)
        if room_bytes < 0:
            raise limits.exceeded(limit, subject)
        for start in range(0, len(chunk), STEP_BYTES):
            step = chunk[start : start + STEP_BYTES]
            while step := step if decoder or is_first else step.lstrip(_PADDING):
                if is_one_member and not (decoder or is_first):
                    raise MalformedError(f"{subject} is not valid {encoding}: more follows its end")
                decoder, is_first = decoder or COMPRESSIONS[encoding](step[0]), False
                try:
                    for piece in filter(None, decoder.feed(step)):
                        yield piece
                        if len(piece) > _LONG_PIECE_BYTES:  # a few bytes may stand for gigabytes: let others run
                            await asyncio.sleep(0)
                except DECODING_ERRORS as error:
                    raise MalformedError(f"{subject} is not valid {encoding}: {error}") from None
                if (rest := decoder.rest()) is None:
                    break
                decoder, step = None, rest
    if decoder:
        raise MalformedError(f"{subject} is not valid {encoding}: it ends early")
