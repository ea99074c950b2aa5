"""Decoders for gzip, deflate, Brotli and zstd behind one interface, which yields a few MiB at a time at most."""

import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Protocol

import brotli

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STEP_BYTES = 4096  # of input. Deflate packs about 1,000 to 1 at most; the others need a bound on their output
DECODING_ERRORS = (zlib.error, brotli.error, zstd.ZstdError)

_PIECE_BYTES = 1 << 20
_ZSTD_WINDOW_LOG = 23  # 8 MiB, the most that HTTP allows (RFC 9659)


class Decoder(Protocol):
    """Reads one member. A gzip or zstd body may be several, end to end."""

    def feed(self, step: bytes) -> Iterator[bytes]: ...

    def rest(self) -> bytes | None:
        """What came after the member, or None until it has ended."""


class _Zlib:
    def __init__(self, wbits: int) -> None:
        self._inner = zlib.decompressobj(wbits)

    def feed(self, step: bytes) -> Iterator[bytes]:
        yield self._inner.decompress(step)

    def rest(self) -> bytes | None:
        return self._inner.unused_data if self._inner.eof else None


class _Brotli:
    def __init__(self) -> None:
        self._inner = brotli.Decompressor()

    def feed(self, step: bytes) -> Iterator[bytes]:
        while piece := self._inner.process(step, output_buffer_limit=_PIECE_BYTES):
            yield piece
            step = b""

    def rest(self) -> bytes | None:
        return b"" if self._inner.is_finished() else None


class _Zstd:
    def __init__(self) -> None:
        self._inner = zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: _ZSTD_WINDOW_LOG})

    def feed(self, step: bytes) -> Iterator[bytes]:
        yield self._inner.decompress(step, _PIECE_BYTES)
        while not (self._inner.eof or self._inner.needs_input):
            yield self._inner.decompress(b"", _PIECE_BYTES)

    def rest(self) -> bytes | None:
        return self._inner.unused_data if self._inner.eof else None


_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


def _deflate(first_byte: int) -> Decoder:
    """Many servers leave out the wrapper that the standard asks for. No bare stream starts as a wrapper does."""
    is_wrapped = first_byte & 0x0F == zlib.DEFLATED or first_byte == 0x1F
    return _Zlib(_GZIP_OR_ZLIB if is_wrapped else -zlib.MAX_WBITS)


# By Content-Encoding. Each is given the member's first byte.
COMPRESSIONS: dict[str, Callable[[int], Decoder]] = {
    "gzip": lambda _: _Zlib(_GZIP_OR_ZLIB),
    "x-gzip": lambda _: _Zlib(_GZIP_OR_ZLIB),
    "deflate": _deflate,
    "br": lambda _: _Brotli(),
    "zstd": lambda _: _Zstd(),
}
