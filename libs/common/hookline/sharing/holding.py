"""How code asks for memory on behalf of the current work. Outside a `Holding`, nothing is counted."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import TypeVar

from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import LimitError
from hookline.sharing.memory import current_holding

T = TypeVar("T")

_SHORT_TEXT = 2_048
_SLICE = 256 << 10
_MOST_PER_CHARACTER = 32
# What CPython takes for the object that each sign stands for: a dict, a list, an item, a key, an XML element.
_BYTES_PER_SIGN = {"{": 184, "[": 88, ",": 48, ":": 32, "<": 120}


def weigh(text: str | bytes, is_parsed: bool = True) -> int:
    """About what JSON or XML takes in memory: its text, and the objects that it is parsed into."""
    if not is_parsed:
        return 2 * len(text)
    if len(text) <= _SHORT_TEXT:
        return 8 * len(text)
    objects = sum(
        size * (text.count(sign) if isinstance(text, str) else text.count(ord(sign)))
        for sign, size in _BYTES_PER_SIGN.items()
    )
    return min(2 * len(text) + objects, _MOST_PER_CHARACTER * len(text))


async def weigh_large(text: str) -> int:
    """As `weigh`, and lets other tasks run meanwhile."""
    weight = 0
    for start in range(0, len(text), _SLICE):
        weight += weigh(text[start : start + _SLICE])
        await asyncio.sleep(0)
    return weight


async def hold(size: int) -> None:
    """Wait until the work may hold this many more bytes. They are given back when it ends."""
    if (holding := current_holding.get()) and not holding.take_at_once(size):
        await holding.take(size)


async def hold_result(make: Callable[[], Awaitable[T]], size_of: Callable[[T], int]) -> T:
    """For a result whose size is not known before. One that does not fit is dropped, and made again once it does."""
    result = await make()
    if (holding := current_holding.get()) is None or holding.take_at_once(size := size_of(result), may_exceed=True):
        return result
    del result
    await holding.take(size)
    return await make()


async def held_apart(work: Awaitable[T]) -> T:
    """For one of many parts that run side by side. Each waits for its own memory, and gives it back when it ends."""
    if (whole := current_holding.get()) is None:
        return await work
    with whole.memory.holding(whole.tenant, whole.patience_s):
        return await work


@contextmanager
def for_a_while() -> Iterator[None]:
    """Give back, at the end of the block, what the work has taken in it."""
    holding = current_holding.get()
    before = holding.size if holding else 0
    try:
        yield
    finally:
        if holding and holding.size > before:
            holding.give_back(holding.size - before)


async def page_by_page(pages: AsyncIterable[T]) -> AsyncIterator[T]:
    """Gives back what was taken for a page once the next has come, since its reader has it until then."""
    holding, for_last = current_holding.get(), 0
    before = holding.size if holding else 0
    async for page in pages:
        if holding:
            holding.give_back(for_last)
            for_last = holding.size - before
        yield page


def check_not_too_large() -> None:
    """Refuses to go on with work that has outgrown the whole process, which would be killed with all its other work."""
    if (holding := current_holding.get()) and holding.size > holding.memory.usable_bytes:
        raise LimitError(
            f"the results so far take about {holding.size:,} bytes, which is more than a process has for them "
            "(HOOKLINE_MEMORY_LIMIT_BYTES); do the large steps in a loop's elements or in other jobs",
            diagnosis=Diagnosis(ErrorCode.LIMIT, "past the limit HOOKLINE_MEMORY_LIMIT_BYTES"),
        )


class TimeoutBesidesMemory:
    """As `asyncio.timeout`, but waiting for memory does not count."""

    __slots__ = ("_holding", "_timeout")

    def __init__(self, seconds: float) -> None:
        self._timeout = asyncio.timeout(seconds)
        self._holding = current_holding.get()

    async def __aenter__(self) -> None:
        await self._timeout.__aenter__()
        if self._holding:
            self._holding.timeouts += (self._timeout,)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._holding:
            self._holding.timeouts = tuple([each for each in self._holding.timeouts if each is not self._timeout])
        await self._timeout.__aexit__(kind, error, traceback)
