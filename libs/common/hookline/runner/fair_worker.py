"""A worker at which no tenant blocks another: it reads on, however much one of them has queued."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from math import ceil
from typing import Any

import structlog

from hookline.bus.interface import Consumer, Delivery
from hookline.model.errors import UnavailableError
from hookline.model.messages import Message, priority_of, weight_of
from hookline.model.topics import Topic
from hookline.runner.lanes import Lane, Lanes, Ticket
from hookline.runner.parking import Parking
from hookline.runner.worker import OUTAGE_PAUSE_MS, Worker
from hookline.runtime import Runtime

READ_AT_ONCE = 512
MOST_LEAVING = 4_096
TEND_EVERY_S = 1.0
TRUST_LIMIT_MS = 1_000
FORGET_IDLE_EVERY_MS = 1_000

logger = structlog.get_logger()

Release = Callable[[], None]  # one of the things that a message stands for has come to rest


class FairWorker(Worker):
    def __init__(self, runtime: Runtime, topic: Topic, handle: Callable[[Any, Release], Awaitable[None]]) -> None:
        super().__init__(runtime, topic, lambda message: handle(message, lambda: None))
        self._handle_in_parts = handle
        self._lanes = Lanes(runtime.settings.max_in_hand)
        self._needs_tending = asyncio.Event()
        self._parking = Parking(runtime, topic, self._lanes, self._needs_tending.set)
        self._share = 1.0  # of the topic's partitions, and so of each tenant's `max_running`

    async def _consume(self, consumer: Consumer) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_tending(consumer))
            await super()._consume(consumer)

    async def _finish(self) -> None:
        await super()._finish()
        with contextlib.suppress(UnavailableError):
            await self._parking.delete_done()

    async def _room(self) -> int:
        while len(self._parking.leaving) >= MOST_LEAVING:
            self._has_room.clear()
            await self._has_room.wait()
        await asyncio.sleep(0)  # a long backlog is read without a pause otherwise
        return READ_AT_ONCE

    def _accept(self, delivery: Delivery, message: Message) -> None:
        lane, now = self._lanes.of(message.tenant), self._runtime.clock.now_ms()
        self._parking.queue(lane, Ticket(message, delivery, priority_of(message), weight_of(message), now))
        self._start_due()
        if _needs_limit(lane, now):
            self._needs_tending.set()

    def _start_due(self) -> None:
        while not self._is_stopping and (turn := self._lanes.start_next()):
            self._parking.started(*turn)
            self._start(self._serve(*turn))

    async def _serve(self, lane: Lane, ticket: Ticket) -> None:
        held = ticket.weight

        def release(weight: int = 1) -> None:
            nonlocal held
            if weight < held:  # the last is held until the message is done
                held -= weight
                self._lanes.release(lane, weight)
                self._start_due()

        try:
            await self._see_through(
                ticket.delivery, ticket.message, partial(self._handle_in_parts, ticket.message, release)
            )
            if ticket.parked_as:
                self._parking.finished(lane, ticket)
            else:
                self._mark_done(ticket.delivery)
        finally:
            self._lanes.release(lane, held)
            self._start_due()

    async def _keep_tending(self, consumer: Consumer) -> None:
        forget_at = 0
        while True:
            self._needs_tending.clear()
            try:
                await self._read_limits(consumer)
                self._start_due()
                await self._parking.tend(consumer)
                await self._read_limits(consumer)
            except UnavailableError as error:
                logger.warning("lanes.tending_failed", topic=self._topic_name, reason=str(error))
                await self._pause(OUTAGE_PAUSE_MS)
            self._start_due()
            self._has_room.set()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(TEND_EVERY_S):
                    await self._needs_tending.wait()
            # Also while busy: each lane takes a share of what may be drawn back at once.
            if (now := self._runtime.clock.now_ms()) >= forget_at:
                self._lanes.forget_idle()
                forget_at = now + FORGET_IDLE_EVERY_MS

    async def _read_limits(self, consumer: Consumer) -> None:
        if consumer.partitions:
            self._share = len(consumer.partitions) / consumer.partition_count
        now = self._runtime.clock.now_ms()
        lanes = [lane for lane in self._lanes.by_tenant.values() if _needs_limit(lane, now)]
        catalogs = await asyncio.gather(*(self._runtime.catalogs.find(lane.tenant) for lane in lanes))
        for lane, catalog in zip(lanes, catalogs, strict=True):
            # A deleted tenant's messages are dropped, as fast as they can be.
            most = catalog.tenant.limits.max_running if catalog else self._runtime.settings.max_in_hand
            lane.limit, lane.limit_read_at = ceil(most * self._share), now
            self._lanes.review(lane)


def _needs_limit(lane: Lane, now: int) -> bool:
    return lane.limit_read_at < now - TRUST_LIMIT_MS and any(lane.queues)
