"""Lets long work stop now and then, so that the event loop and other tenants can run. See `sharing/heavy.py`."""

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import msgspec

T = TypeVar("T")

# Sizes are in characters of JSON. One call reads or writes this many in a few milliseconds, whatever their shape.
PIECE_SIZE = 64 << 10
SMALL_SIZE = 2_048  # takes microseconds, which are not worth counting


class _ThisThread(threading.local):
    give_way: Callable[[], None] | None = None


this_thread = _ThisThread()


def is_sliced() -> bool:
    """Whether this is heavy work, which should go in pieces."""
    return this_thread.give_way is not None


def give_way() -> None:
    """In heavy work whose slice is over, waits for the next. Elsewhere it does nothing. Hold no lock around it."""
    if (wait := this_thread.give_way) is not None:
        wait()


def giving_way(items: Iterable[T]) -> Iterator[T]:
    for item in items:
        give_way()
        yield item


def weight(value: object, most: int = PIECE_SIZE) -> int:
    """About the size of a JSON value or a struct, or `most` + 1 if it is larger. So it is quick for any value."""
    return most + 1 if (written := written_within(most, _weighing, value)) is None else len(written)


def written_within(most: int, encoder: msgspec.json.Encoder, value: object) -> bytearray | None:
    """None if it takes more bytes than that, or if msgspec cannot write it, which makes it slow to write."""
    room = bytearray(most)
    with memoryview(room):  # while it is viewed it cannot grow, so the encoder gives up where it is full
        try:
            encoder.encode_into(value, room)
        except (BufferError, TypeError, ValueError, RecursionError):
            return None
    return room


def _stand_in(value: object) -> str:
    """For a subclass of str, or a `WrittenNumber`, which costs as much as many characters."""
    return str.__str__(value) if isinstance(value, str) else " " * 24


_weighing = msgspec.json.Encoder(enc_hook=_stand_in)
