"""Feeds a topic's messages to a handler, many at once, and sets aside those that cannot be handled."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

import structlog

from hookline.bus.interface import Consumer, Delivery, Upstream
from hookline.model.codec import decode_message, encode
from hookline.model.errors import HooklineError, MalformedError, UnavailableError
from hookline.model.events import Event
from hookline.model.messages import Message, topic_of
from hookline.model.topics import Topic
from hookline.runtime import Runtime
from hookline.store.dead_letters import DeadLetter, SetAside
from hookline.store.payloads import DEAD_LETTERS_FOLDER

PAUSES_AFTER_FAILURE_MS = (100, 500, 2_000)
OUTAGE_PAUSE_MS = 1_000
LEAVE_AFTER_S = 1.0

T = TypeVar("T")

logger = structlog.get_logger()


class _StoppingError(Exception):
    """The message stays undone, for whoever gets its partition next."""


def _reason(error: Exception) -> str:
    return f"{error!s:.1000}" if isinstance(error, HooklineError) else f"{type(error).__name__}: {error!s:.1000}"


class Worker:
    """The handler is given only the kinds of message that belong on the topic."""

    def __init__(self, runtime: Runtime, topic: Topic | Upstream, handle: Callable[[Any], Awaitable[None]]) -> None:
        self._runtime = runtime
        self._topic = topic
        self._topic_name = topic.name if isinstance(topic, Upstream) else topic.value
        self._handle = handle
        self._consumer: Consumer | None = None
        self._in_hand: set[asyncio.Task[None]] = set()
        self._last_of_key: dict[str, asyncio.Task[None]] = {}
        self._has_room = asyncio.Event()
        self._is_stopping = False

    @property
    def ready(self) -> bool:
        return self._consumer is not None and self._consumer.ready and not self._is_stopping

    async def run(self) -> None:
        """When cancelled, takes nothing new and finishes what is in hand."""
        try:
            async with self._runtime.bus.consume(self._topic) as consumer:
                self._consumer = consumer
                try:
                    await self._consume(consumer)
                finally:
                    self._is_stopping = True
                    if self._in_hand:  # a slow call must not keep the partitions from the others
                        await asyncio.wait(self._in_hand, timeout=LEAVE_AFTER_S)
        finally:
            await self._finish()

    async def _consume(self, consumer: Consumer) -> None:
        while True:
            for delivery in await consumer.receive(await self._room()):
                await self._take(delivery)

    async def _finish(self) -> None:
        await asyncio.gather(*self._in_hand, return_exceptions=True)

    async def _room(self) -> int:
        while (room := self._runtime.settings.max_in_hand - len(self._in_hand)) <= 0:
            self._has_room.clear()
            await self._has_room.wait()
        return room

    async def _take(self, delivery: Delivery) -> None:
        try:
            if message := await self._through_outages(partial(self._read, delivery)):
                self._accept(delivery, message)
            else:
                self._mark_done(delivery)
        except Exception as error:  # whatever it is, it would end the process again at each start
            self._start(self._refuse(delivery, _reason(error)))

    def _accept(self, delivery: Delivery, message: Message) -> None:
        key = message.ordering_key if isinstance(message, Event) else None
        task = self._start(self._work(delivery, message, after=self._last_of_key.get(key) if key else None))
        if key:
            self._last_of_key[key] = task
            task.add_done_callback(partial(self._forget_key, key))

    async def _read(self, delivery: Delivery) -> Message | None:
        """None passes the delivery over. The worker of an upstream topic reads in its own way."""
        try:
            text = delivery.value.decode()
        except UnicodeDecodeError as error:
            raise MalformedError(f"not a readable message: {error}") from None
        message = decode_message(await self._runtime.payloads.unpack(text))
        if topic_of(message) is not self._topic:
            raise MalformedError(f"the message belongs on the {topic_of(message)} topic")
        return message

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._in_hand.add(task)
        task.add_done_callback(self._let_go)
        return task

    def _let_go(self, task: asyncio.Task[None]) -> None:
        self._in_hand.discard(task)
        self._has_room.set()
        if not task.cancelled() and not isinstance(error := task.exception(), _StoppingError | None):
            logger.error("message.left_undone", topic=self._topic_name, exc_info=error)

    def _forget_key(self, key: str, task: asyncio.Task[None]) -> None:
        if self._last_of_key.get(key) is task:
            del self._last_of_key[key]

    async def _work(self, delivery: Delivery, message: Message, after: asyncio.Task[None] | None) -> None:
        if after:
            await after
        await self._see_through(delivery, message, partial(self._handle, message))
        self._mark_done(delivery)

    async def _refuse(self, delivery: Delivery, reason: str) -> None:
        await self._set_aside(delivery, reason)
        self._mark_done(delivery)

    async def _see_through(self, delivery: Delivery, message: Message, attempt: Callable[[], Awaitable[None]]) -> None:
        """Until it is handled, or set aside."""
        for pause_ms in (*PAUSES_AFTER_FAILURE_MS, None):
            try:
                await self._through_outages(attempt)
            except _StoppingError:
                raise
            except Exception as error:
                logger.exception("message.failed", topic=self._topic_name, tenant=message.tenant)
                if pause_ms is None:
                    await self._set_aside(delivery, _reason(error))
                else:
                    await self._pause(pause_ms)
            else:
                return

    async def _set_aside(self, delivery: Delivery, reason: str) -> None:
        logger.error("message.set_aside", topic=self._topic_name, offset=delivery.offset, reason=reason)
        letter = encode(DeadLetter.of(self._topic, delivery, reason))
        body = await self._through_outages(partial(self._runtime.payloads.pack, letter, DEAD_LETTERS_FOLDER))
        await self._through_outages(partial(self._runtime.journal.commit, [SetAside(self._topic_name, body)]))

    def _mark_done(self, delivery: Delivery) -> None:
        assert self._consumer
        self._consumer.done(delivery)

    async def _through_outages(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """An outage is no fault of the message, so it is waited out."""
        while True:
            try:
                return await attempt()
            except UnavailableError:
                if self._is_stopping:
                    raise _StoppingError from None
                await self._pause(OUTAGE_PAUSE_MS)

    async def _pause(self, duration_ms: int) -> None:
        await self._runtime.clock.sleep_until(self._runtime.clock.now_ms() + duration_ms)
