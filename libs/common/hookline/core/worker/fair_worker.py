"""A worker at which no tenant blocks another: it keeps reading the topic, however much one tenant has queued."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from math import ceil
from typing import Any

import structlog

from hookline.adapters.blobs.payloads import Payloads
from hookline.adapters.bus.interface import Bus, Consumer, Delivery
from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.adapters.telemetry.log_context import ids_of, working_on
from hookline.core.catalog.cache import Catalogs
from hookline.core.journal.journal import Journal
from hookline.core.worker.lanes import Lane, Lanes, Ticket
from hookline.core.worker.ordered_parking import OrderedParking
from hookline.core.worker.parked_rows import ParkedRow
from hookline.core.worker.parking import Parking
from hookline.core.worker.worker import OUTAGE_PAUSE_MS, EarlierTask, Worker
from hookline.model.codec import decode_message
from hookline.model.errors import MalformedError, UnavailableError
from hookline.model.events import Event
from hookline.model.messages import MEDIUM, priority_of, topic_of, weight_of
from hookline.model.topics import Topic
from hookline.sharing.serving import served_tenant

READ_AT_ONCE = 512
TICKET_BYTES = 512  # besides its message
SMALL_SHARE_OF_EVENTS = 32
TEND_EVERY_S = 1.0
TRUST_LIMIT_MS = 1_000
TIDY_EVERY_MS = 1_000

logger = structlog.get_logger()

Release = Callable[[], None]  # called when one of a message's elements has ended or waits, to free its place
Handler = Callable[[Any, Release], Awaitable[None]]


class FairWorker(Worker):
    """Queues each message in its tenant's lane, and starts the lanes' messages in turn.

    The handler is given only the kinds of message that belong on the topic. Events do not count towards a tenant's
    `max_running`, and those with the same ordering key are handled in order.
    """

    def __init__(
        self,
        topic: Topic,
        handle: Handler,
        *,
        bus: Bus,
        database: Database,
        journal: Journal,
        payloads: Payloads,
        catalogs: Catalogs,
        clock: Clock,
        capacity: int,
    ) -> None:
        super().__init__(bus, journal, payloads, clock, topic)
        self._catalogs = catalogs
        self._capacity = capacity
        self._handle = handle
        self._needs_tending = asyncio.Event()
        self._was_tended = asyncio.Event()
        self._keeps_limits = topic is not Topic.EVENTS
        self._lanes = Lanes(capacity) if self._keeps_limits else Lanes(capacity, capacity, SMALL_SHARE_OF_EVENTS)
        kind = Parking if self._keeps_limits else OrderedParking
        self._parking = kind(database, clock, topic, self._lanes, self._read_parked, self._needs_tending.set)
        self._share = 1.0  # of the topic's partitions, and so of each tenant's `max_running`
        self._read_count = 0
        self._will_start = False

    async def _consume(self, consumer: Consumer) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_tending(consumer))
            while True:
                await self._take(await consumer.receive(READ_AT_ONCE), consumer)
                await asyncio.sleep(0)  # a long backlog is read without a pause otherwise

    async def _finish(self) -> None:
        await super()._finish()
        with contextlib.suppress(UnavailableError):
            await self._parking.delete_done()

    async def _take(self, deliveries: list[Delivery], consumer: Consumer) -> None:
        self._parking.received(deliveries)
        now = self._clock.now_ms()
        for delivery in deliveries:
            try:
                text = delivery.value.decode()
                ticket = self._ticket(delivery, await self._unpack(text) if text[:1] == "@" else text, now)
            except Exception as error:
                self._start(self._set_aside_unreadable(delivery, error))
                continue
            if ticket.ordering_key:
                await self._through_outages(partial(self._parking.prepare_for_keys, consumer))
            self._accept(ticket)
            while self._parking.is_behind:
                self._was_tended.clear()
                await self._was_tended.wait()

    async def _read_parked(self, row: ParkedRow) -> Ticket | None:
        """None if the row cannot be read and is set aside, as when its tenant's files have been deleted."""
        delivery = Delivery(row.partition, -1, row.body.encode())
        try:
            return self._ticket(delivery, await self._unpack(row.body), 0)
        except Exception as error:
            await self._set_aside(delivery, error, row.tenant)
            return None

    async def _unpack(self, packed: str) -> str:
        return await self._through_outages(partial(self._payloads.unpack, packed))

    def _ticket(self, delivery: Delivery, text: str, now: int) -> Ticket:
        message, size_bytes = decode_message(text), TICKET_BYTES + len(text)
        if topic_of(message) is not self._topic:
            raise MalformedError(f"the message belongs on the {topic_of(message)} topic")
        if isinstance(message, Event):
            return Ticket(message, delivery, MEDIUM, 1, now, None, size_bytes, self._read_count, message.ordering_key)
        priority, weight = priority_of(message), weight_of(message)
        return Ticket(message, delivery, priority, weight, now, None, size_bytes, self._read_count)

    def _accept(self, ticket: Ticket) -> None:
        self._read_count += 1
        lane = self._lanes.of(ticket.message.tenant)
        if not ticket.ordering_key and self._lanes.start_at_once(lane, ticket.weight):
            self._start(self._serve(lane, ticket, None))
        else:
            self._parking.queue(lane, ticket)
            self._start_due()
            if self._keeps_limits and _needs_limit(lane, ticket.arrived_at):
                self._needs_tending.set()

    def _start_due_soon(self) -> None:
        """Schedule one call of `_start_due` for all the messages that one commit ends."""
        if self._lanes.queued and not self._will_start:
            self._will_start = True
            asyncio.get_running_loop().call_soon(self._start_due)

    def _start_due(self) -> None:
        self._will_start = False
        while not self._is_stopping and (turn := self._lanes.start_next()):
            lane, ticket = turn
            self._parking.started(lane, ticket)
            if ticket.ordering_key:
                if not ticket.parked_as:
                    lane.keyed_in_hand[ticket.number] = ticket
                self._start_in_order(ticket.ordering_key, partial(self._serve, lane, ticket))
            else:
                self._start(self._serve(lane, ticket, None))

    async def _serve(self, lane: Lane, ticket: Ticket, before: EarlierTask) -> None:
        working_on(ids_of(ticket.message))
        served_tenant.set(lane.tenant)
        held = ticket.weight

        def release() -> None:
            nonlocal held
            if held > 1:  # the last is held until the message is done
                held -= 1
                self._lanes.release(lane, 1)
                self._start_due_soon()

        try:
            if before:
                await before
            await self._handle_or_set_aside(
                ticket.delivery, ticket.message, partial(self._handle, ticket.message, release)
            )
            if ticket.parked_as:
                self._parking.finished(lane, ticket)
            else:
                lane.keyed_in_hand.pop(ticket.number, None)
                self._mark_done(ticket.delivery)
        finally:
            self._lanes.release(lane, held)
            self._start_due_soon()

    async def _keep_tending(self, consumer: Consumer) -> None:
        """Read tenants' limits, park what overflows and draw it back: every second, or sooner when woken."""
        tidy_at = 0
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
            self._was_tended.set()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(TEND_EVERY_S):
                    await self._needs_tending.wait()
            if (now := self._clock.now_ms()) >= tidy_at:
                self._parking.park_old_queues(self._read_count)
                self._lanes.forget_idle()  # also while busy: each lane takes a share of what may be drawn back at once
                tidy_at = now + TIDY_EVERY_MS

    async def _read_limits(self, consumer: Consumer) -> None:
        if not self._keeps_limits:
            return
        if consumer.partitions:
            self._share = len(consumer.partitions) / consumer.partition_count
        now = self._clock.now_ms()
        lanes = [lane for lane in self._lanes.by_tenant.values() if _needs_limit(lane, now)]
        catalogs = await asyncio.gather(*(self._catalogs.find(lane.tenant) for lane in lanes))
        for lane, catalog in zip(lanes, catalogs, strict=True):
            # A deleted tenant's messages are dropped, as fast as they can be.
            most = catalog.tenant.limits.max_running if catalog else self._capacity
            lane.limit, lane.limit_read_at = ceil(most * self._share), now
            self._lanes.review(lane)


def _needs_limit(lane: Lane, now: int) -> bool:
    return lane.limit_read_at < now - TRUST_LIMIT_MS and (lane.running > 0 or any(lane.queues))
