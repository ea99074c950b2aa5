"""A traceback for a log that is kept. An error's message may quote any value, a secret too, so it has none."""

import traceback
from collections.abc import Iterator


def without_messages(error: BaseException) -> str:
    return "".join(_lines(error, set())).rstrip()


def _lines(error: BaseException, seen: set[int]) -> Iterator[str]:
    seen.add(id(error))
    earlier = error.__cause__ if error.__suppress_context__ else error.__context__
    if earlier is not None and id(earlier) not in seen:
        yield from _lines(earlier, seen)
        yield "\nThat led to:\n"
    yield "Traceback (most recent call last):\n"
    yield from traceback.format_tb(error.__traceback__)
    yield f"{type(error).__module__}.{type(error).__qualname__}\n".removeprefix("builtins.")
    for member in error.exceptions if isinstance(error, BaseExceptionGroup) else ():
        yield "\nIn that group:\n"
        yield from _lines(member, seen)
