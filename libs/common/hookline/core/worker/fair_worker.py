"""A worker at which no tenant blocks another: it keeps reading the topic, however much one tenant has queued."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import structlog

from hookline.adapters.blobs.payloads import Payloads, label_of
from hookline.adapters.bus.interface import Bus, Consumer, Delivery
from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.adapters.telemetry.log_context import ids_of, working_on
from hookline.core.catalog.cache import Catalogs
from hookline.core.journal.journal import Journal
from hookline.core.worker.bookmarks import BookmarkStore
from hookline.core.worker.held_back import HoldBack
from hookline.core.worker.lane import Lane, Ticket
from hookline.core.worker.lanes import Lanes
from hookline.core.worker.ordered_parking import OrderedParking
from hookline.core.worker.parked_rows import ParkedRow
from hookline.core.worker.parking import Parking
from hookline.core.worker.running_limits import RunningLimits
from hookline.core.worker.suspects import Suspects
from hookline.core.worker.unopened import Unopened, while_it_waits
from hookline.core.worker.worker import OUTAGE_PAUSE_MS, EarlierTask, Worker
from hookline.model.codec import decode_message
from hookline.model.errors import MalformedError, UnavailableError
from hookline.model.events import Event
from hookline.model.messages import MEDIUM, Message, priority_of, topic_of, weight_of
from hookline.model.topics import Topic
from hookline.sharing.at_work import AtWork
from hookline.sharing.heavy import run_sized
from hookline.sharing.memory import Memory
from hookline.sharing.serving import served_tenant
from hookline.sharing.start_window import Cohort, StartWindow, WaitingElsewhere, own_cohort

READ_AT_ONCE = 512
TICKET_BYTES = 512  # besides its message
SMALL_SHARE_OF_EVENTS = 32
MORE_AT_WORK_IF_QUIET = 96  # than the window has room for; more than one range of elements
MOST_AT_WORK_ALONE = 1_024  # with no other tenant to keep waiting, larger commits are cheaper
TEND_EVERY_S = 1.0
TIDY_EVERY_S = 1.0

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
        bookmarks: BookmarkStore,
        database: Database,
        journal: Journal,
        payloads: Payloads,
        catalogs: Catalogs,
        clock: Clock,
        memory: Memory,
        suspects: Suspects,
        at_work: AtWork,
        capacity: int,
    ) -> None:
        super().__init__(bus, bookmarks, journal, payloads, clock, memory, suspects, topic)
        self._handle = handle
        self._catalogs = catalogs
        self._at_work = at_work
        self._needs_tending = asyncio.Event()
        self._was_tended = asyncio.Event()
        is_events = topic is Topic.EVENTS
        self._lanes = Lanes(capacity, capacity, SMALL_SHARE_OF_EVENTS) if is_events else Lanes(capacity)
        self._limits = None if is_events else RunningLimits(topic, self._lanes, catalogs, bus, clock)
        self._window = StartWindow(self._start_due_soon)
        kind = OrderedParking if is_events else Parking
        self._parking = kind(database, clock, topic, self._lanes, self._read_parked, self._needs_tending.set)
        self._read_count = 0
        self._will_start = False

    async def _consume(self, consumer: Consumer) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_tending(consumer))
            tasks.create_task(self._keep_tidying(consumer))
            while True:
                deliveries = await consumer.receive(READ_AT_ONCE)
                if len(deliveries) == READ_AT_ONCE:  # reading goes first: a quiet tenant's message may be behind
                    self._window.narrow()
                await self._take(deliveries, consumer)
                await asyncio.sleep(0)  # a long backlog is read without a pause otherwise

    async def _finish(self) -> None:
        await super()._finish()
        with contextlib.suppress(UnavailableError):
            await self._parking.delete_done()

    async def _take(self, deliveries: list[Delivery], consumer: Consumer) -> None:
        self._parking.received(deliveries)
        if self._limits:
            self._limits.follow(consumer)
        await self._suspects.look()
        now = self._clock.now_ms()
        for delivery in deliveries:
            try:
                text = delivery.value.decode()
                ticket = (
                    await self._by_reference(delivery, now) if text[:1] == "@" else self._ticket(delivery, text, now)
                )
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
        await self._suspects.look()
        try:
            return await self._by_reference(delivery, 0) if row.body[:1] == "@" else self._ticket(delivery, row.body, 0)
        except Exception as error:
            await self._set_aside(delivery, error, row.tenant)
            return None

    async def _by_reference(self, delivery: Delivery, now: int) -> Ticket:
        """Only the first release's references are fetched here, since they do not say which events they must follow."""
        reference = delivery.value.decode()
        if self._topic is Topic.EVENTS and (label := label_of(reference)):
            event = Unopened(label.tenant, f"event {reference}")
            return Ticket(event, delivery, MEDIUM, 1, now, None, TICKET_BYTES, self._read_count, label.tag or None)
        return self._ticket(delivery, await self._through_outages(partial(self._payloads.unpack, reference)), now)

    async def _open(self, delivery: Delivery) -> Message:
        text = await self._payloads.unpack(delivery.value.decode())
        working_on(ids_of(message := await run_sized(len(text), self._decode, text)))
        return message

    def _decode(self, text: str) -> Message:
        if topic_of(message := decode_message(text)) is not self._topic:
            raise MalformedError(f"the message belongs on the {topic_of(message)} topic")
        return message

    def _ticket(self, delivery: Delivery, text: str, now: int) -> Ticket:
        message, size_bytes = self._decode(text), TICKET_BYTES + len(delivery.value)
        if isinstance(message, Event):
            event, parsed_bytes = while_it_waits(message, text)
            size_bytes += parsed_bytes
            return Ticket(event, delivery, MEDIUM, 1, now, None, size_bytes, self._read_count, message.ordering_key)
        priority, weight = priority_of(message), weight_of(message)
        return Ticket(message, delivery, priority, weight, now, None, size_bytes, self._read_count)

    def _accept(self, ticket: Ticket) -> None:
        self._read_count += 1
        lane = self._lanes.of(ticket.message.tenant)
        if self._limits and lane.is_idle and self._limits.is_stale(lane):
            lane.limit = 1  # until its first message has read the limit again
        if not ticket.ordering_key and self._room > 0 and self._lanes.start_at_once(lane, ticket.weight):
            self._start(self._serve(lane, ticket, self._window.enter(ticket.weight), None))
        else:
            self._parking.queue(lane, ticket)
            self._start_due_soon()

    @property
    def _room(self) -> int:
        """How much more may be at work."""
        return (self._window.width if self._lanes.is_shared else MOST_AT_WORK_ALONE) - self._window.at_work

    def _start_due_soon(self) -> None:
        """Schedule one call of `_start_due` for all the messages that one commit ends."""
        if self._lanes.queued and not self._will_start:
            self._will_start = True
            asyncio.get_running_loop().call_soon(self._start_due)

    def _start_due(self) -> None:
        self._will_start = False
        while not self._is_stopping and (room := self._room) > -MORE_AT_WORK_IF_QUIET:
            if (turn := self._lanes.start_next(only_for_quiet=room <= 0)) is None:
                return
            lane, ticket = turn
            serve = partial(self._serve, lane, ticket, self._window.enter(ticket.weight))
            self._parking.started(lane, ticket)
            if ticket.ordering_key:
                if not ticket.parked_as:
                    lane.keyed_in_hand[ticket.number] = ticket
                self._start_in_order(ticket.ordering_key, serve)
            else:
                self._start(serve(None))

    async def _serve(self, lane: Lane, ticket: Ticket, cohort: Cohort, before: EarlierTask) -> None:
        working_on({"tenant": lane.tenant} if isinstance(ticket.message, Unopened) else ids_of(ticket.message))
        served_tenant.set(lane.tenant)
        own_cohort.set(cohort)
        held = ticket.weight

        def release() -> None:
            nonlocal held
            if held > 1:  # the last is held until the message is done
                held -= 1
                self._lanes.release(lane, 1)
                cohort.leave(1)

        try:
            if before:
                with WaitingElsewhere():
                    await before
            await self._handle_or_set_aside(
                ticket.delivery, ticket.message, partial(self._attempt, lane, ticket, release)
            )
            if ticket.parked_as:
                self._parking.finished(lane, ticket)
            else:
                lane.keyed_in_hand.pop(ticket.number, None)
                self._mark_done(ticket.delivery)
        finally:
            self._lanes.release(lane, held)
            cohort.leave(held)

    async def _attempt(self, lane: Lane, ticket: Ticket, release: Release) -> None:
        if self._limits:
            started_for = lane.forward_to  # one that was started to be passed on has no place here
            if self._limits.is_stale(lane):
                await self._limits.read(lane)
                self._start_due_soon()
            if not isinstance(ticket.message, Unopened) and await self._catalogs.is_suspended(lane.tenant):
                return await self._journal.commit([HoldBack(ticket.message)])
            # An earlier attempt may have opened a call, which no other process can go on with while this one lives.
            if not ticket.has_begun and (partitions := lane.forward_to or started_for):
                return await self._limits.forward(ticket.delivery, partitions)
        message = await self._open(ticket.delivery) if isinstance(ticket.message, Unopened) else ticket.message
        ticket.has_begun = True
        with self._at_work.on(lane.tenant):
            return await self._handle(message, release)

    async def _keep_tending(self, consumer: Consumer) -> None:
        """Park what overflows and draw it back: every second, or sooner when woken."""
        while True:
            self._needs_tending.clear()
            try:
                await self._parking.tend(consumer)
            except UnavailableError as error:
                logger.warning("lanes.tending_failed", topic=self._topic_name, reason=str(error))
                await self._pause(OUTAGE_PAUSE_MS)
            self._start_due_soon()
            self._was_tended.set()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(TEND_EVERY_S):
                    await self._needs_tending.wait()

    async def _keep_tidying(self, consumer: Consumer) -> None:
        while True:
            await asyncio.sleep(TIDY_EVERY_S)
            self._parking.park_old_queues(self._lanes.sweep(), self._read_count)
            if self._limits:
                self._limits.follow(consumer)
                with contextlib.suppress(UnavailableError):  # the limits that were read last hold meanwhile
                    await self._limits.read_stale()
                self._start_due_soon()
