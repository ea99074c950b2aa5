"""Groups calls to publish: all that arrive during one write go out together in the next, with no timer.

Tenants have equal shares of a write.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from hookline.adapters.bus.interface import Outgoing
from hookline.model.errors import LimitError, UnavailableError
from hookline.sharing.lines import Lines, joined
from hookline.sharing.serving import for_everyone, served_tenant

PUBLISH_TIMEOUT_S = 7.0
MAX_VALUE_BYTES = 900 * 1024  # safely within what a Kafka broker takes by default
WRITE_BYTES = 2 * 1024 * 1024


class _Call(NamedTuple):
    messages: Sequence[Outgoing]
    size_bytes: int
    written: asyncio.Future[None]


class PublishQueue:
    """Hands waiting messages to `write` in groups, never two writes at once. `medium` names the target in errors."""

    def __init__(self, write: Callable[[Sequence[Outgoing]], Awaitable[None]], medium: str) -> None:
        self._write = write
        self._medium = medium
        self._waiting = Lines[_Call](lambda call: call.size_bytes / WRITE_BYTES)
        self._writer: asyncio.Task[None] | None = None
        self._is_closed = False

    @property
    def is_idle(self) -> bool:
        return self._writer is None

    async def publish(self, messages: Sequence[Outgoing]) -> None:
        if not messages:
            return
        if self._is_closed:
            raise UnavailableError("The bus is closed")
        sizes = [len(message.value) for message in messages]
        if max(sizes) > MAX_VALUE_BYTES:  # refused here, or it would fail the calls that are written with it
            raise LimitError(f"A message of {max(sizes)} bytes is over the bus's limit of {MAX_VALUE_BYTES}")
        call = _Call(messages, sum(sizes), asyncio.get_running_loop().create_future())
        self._waiting.add(served_tenant.get(), call)
        if self._writer is None:
            self._writer = asyncio.create_task(self._write_waiting(), context=for_everyone())
        try:
            async with asyncio.timeout(PUBLISH_TIMEOUT_S):
                await call.written
        except TimeoutError:
            raise UnavailableError(f"{self._medium} took no message within {PUBLISH_TIMEOUT_S:g} s") from None

    async def close(self) -> None:
        """Calls that still wait fail."""
        self._is_closed = True
        if writer := self._writer:
            writer.cancel()
            await asyncio.wait([writer])
        _settle(self._waiting.drain(), UnavailableError("The bus is closed"))

    async def _write_waiting(self) -> None:
        while calls := self._take_calls():
            try:
                await self._write([message for call in calls for message in call.messages])
            except asyncio.CancelledError:
                _settle(calls, UnavailableError("The bus is closed"))
                raise
            except Exception as error:
                _settle(calls, error)
            else:
                _settle(calls, None)
        self._writer = None

    def _take_calls(self) -> list[_Call]:
        calls: list[_Call] = []
        while self._waiting and not calls:
            calls = [call for call in joined(self._waiting.take()) if not call.written.cancelled()]
        return calls


def _settle(calls: Sequence[_Call], error: Exception | None) -> None:
    for call in calls:
        if call.written.done():
            continue
        if error:
            call.written.set_exception(error)
        else:
            call.written.set_result(None)
