"""Tells when work only waits, for an answer or for memory. If its process dies then, that work is not the cause."""

from collections.abc import Awaitable
from contextvars import ContextVar
from typing import Protocol, TypeVar

T = TypeVar("T")


class RestObserver(Protocol):
    async def rest(self) -> None: ...

    async def resume(self) -> None: ...


# Set only while deaths are counted.
rest_observer: ContextVar[RestObserver | None] = ContextVar("rest_observer", default=None)


def at_rest(waiting: Awaitable[T]) -> Awaitable[T]:
    return waiting if (observer := rest_observer.get()) is None else _observed(waiting, observer)


async def _observed(waiting: Awaitable[T], observer: RestObserver) -> T:
    await observer.rest()
    token = rest_observer.set(None)
    try:
        return await waiting
    finally:
        rest_observer.reset(token)
        await observer.resume()
