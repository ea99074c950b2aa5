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


async def at_rest(waiting: Awaitable[T]) -> T:
    if (observer := rest_observer.get()) is None:
        return await waiting
    await observer.rest()
    token = rest_observer.set(None)
    try:
        return await waiting
    finally:
        rest_observer.reset(token)
        await observer.resume()
