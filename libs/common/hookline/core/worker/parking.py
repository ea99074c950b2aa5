"""Parking moves the messages that overflow a lane into the database, and draws them back when the lane runs low."""

import asyncio
from collections.abc import Awaitable, Callable
from operator import attrgetter

from hookline.adapters.bus.interface import Consumer, Delivery
from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.core.worker import parked_rows
from hookline.core.worker.lanes import Lane, Lanes, Ticket
from hookline.core.worker.parked_rows import ParkedRow
from hookline.model.topics import Topic

# Parking costs a write, a read and a delete, so the lanes are large enough for an ordinary burst.
MOST_IN_LANE = 32_768
MOST_BYTES_IN_LANES = 32 << 20
# A queued message holds back its partition's offset, so after a crash all that overtook it are read again.
MOST_OVERTAKING = 16_384
LONGEST_IN_LANE_MS = 60_000

MOST_BYTES_LEAVING = 4 << 20
PARK_AT_ONCE = 4_096
MOST_DRAWN = 512
MOST_DRAWN_IN_ALL = 8_192
MOST_BYTES_DRAWN = 4 << 20
LOOK_FOR_BACKLOGS_MS = 5_000

ReadParked = Callable[[ParkedRow], Awaitable[Ticket | None]]  # None for one that has been set aside


class Parking:
    """Rows are parked under their partition, and drawn back by whoever owns it."""

    def __init__(
        self, database: Database, clock: Clock, topic: Topic, lanes: Lanes, read: ReadParked, wake: Callable[[], None]
    ) -> None:
        self._database = database
        self._clock = clock
        self._topic = topic.value
        self._lanes = lanes
        self._read = read
        self._wake = wake
        self._tending = asyncio.Lock()
        self._leaving: list[Ticket] = []
        self._leaving_bytes = 0
        self._done: list[tuple[str, str, int, str]] = []
        self._partitions: frozenset[int] = frozenset()
        self._looked_at = 0

    @property
    def is_behind(self) -> bool:
        """Whether reading has to wait for the database."""
        return self._leaving_bytes >= MOST_BYTES_LEAVING

    def received(self, deliveries: list[Delivery]) -> None:
        """A hook for `OrderedParking`, called with everything that is read from the bus."""

    async def prepare_for_keys(self, consumer: Consumer) -> None:
        """A hook for `OrderedParking`, called before each ticket that has an ordering key is queued."""

    def queue(self, lane: Lane, ticket: Ticket) -> None:
        """Queue the ticket. Park it if its queue is full, or older ones of its priority are parked."""
        if lane.has_parked[ticket.priority] or len(lane.queues[ticket.priority]) >= MOST_IN_LANE:
            self._mark_for_parking(lane, ticket.priority, [ticket])
            return
        self._lanes.add(lane, ticket)
        if self._lanes.size_bytes > MOST_BYTES_IN_LANES:
            largest = max(self._lanes.by_tenant.values(), key=attrgetter("size_bytes"))
            for priority, queue in enumerate(largest.queues):
                if queue:
                    self._park_queue(largest, priority)

    def started(self, lane: Lane, ticket: Ticket) -> None:
        if self._runs_low(lane, ticket.priority):
            self._wake()

    def finished(self, lane: Lane, ticket: Ticket) -> None:
        """A ticket that was drawn back has been handled, so its row can be deleted."""
        assert ticket.parked_as
        lane.drawn -= 1
        self._done.append((lane.tenant, self._topic, ticket.priority, ticket.parked_as))

    def park_old_queues(self, read_count: int) -> None:
        """Park each queue whose first ticket has waited too long, or has been overtaken by too many."""
        oldest_at = self._clock.now_ms() - LONGEST_IN_LANE_MS
        oldest_number = read_count - self._lanes.queued - MOST_OVERTAKING
        for lane in self._lanes.by_tenant.values():
            for priority, queue in enumerate(lane.queues):
                first = next((ticket for ticket in queue if ticket.parked_as is None), None)
                if first and (first.arrived_at < oldest_at or first.number < oldest_number):
                    self._park_queue(lane, priority)

    async def tend(self, consumer: Consumer) -> None:
        """Write the tickets that are to be parked, delete handled rows, and refill the lanes that run low."""
        async with self._tending:
            await self._park(consumer)
            await self.delete_done()
            is_due = self._clock.now_ms() >= self._looked_at + LOOK_FOR_BACKLOGS_MS
            if is_due or consumer.partitions != self._partitions:
                await self._look_for_backlogs(consumer.partitions)
            for lane in list(self._lanes.by_tenant.values()):
                for priority in range(len(lane.queues)):
                    if self._partitions and self._runs_low(lane, priority):
                        await self._draw(lane, priority)

    async def delete_done(self) -> None:
        if count := len(self._done):
            await parked_rows.delete_done(self._database, self._done[:count])
            del self._done[:count]

    def _park_queue(self, lane: Lane, priority: int) -> None:
        self._mark_for_parking(lane, priority, self._lanes.withdraw(lane, priority))

    def _mark_for_parking(self, lane: Lane, priority: int, tickets: list[Ticket]) -> None:
        self._leaving += tickets
        self._leaving_bytes += sum(ticket.size_bytes for ticket in tickets)
        lane.has_parked[priority] = True
        self._lanes.review(lane)
        self._wake()

    async def _park(self, consumer: Consumer) -> None:
        if not (tickets := self._leaving[:PARK_AT_ONCE]):
            return
        await parked_rows.park(self._database, [self._row(ticket) for ticket in tickets])
        del self._leaving[: len(tickets)]
        for ticket in tickets:
            self._leaving_bytes -= ticket.size_bytes
            consumer.done(ticket.delivery)
        if self._leaving:
            self._wake()

    def _row(self, ticket: Ticket) -> ParkedRow:
        tenant, came = ticket.message.tenant, ticket.delivery
        return ParkedRow(tenant, self._topic, ticket.priority, self._row_id(came), came.partition, came.value.decode())

    def _row_id(self, delivery: Delivery) -> str:
        return self._clock.new_id()

    async def _look_for_backlogs(self, partitions: frozenset[int]) -> None:
        """Finds what the partitions' last owner parked, even after it had lost them."""
        has_moved = partitions != self._partitions
        for tenant, priority in await parked_rows.backlogs(self._database, self._topic, partitions):
            lane = self._lanes.of(tenant)
            if has_moved or self._may_have_unknown_rows(lane, priority):
                lane.cursors[priority] = ""
                self._park_queue(lane, priority)
        self._partitions, self._looked_at = partitions, self._clock.now_ms()

    def _may_have_unknown_rows(self, lane: Lane, priority: int) -> bool:
        """False while the lane works through parked rows.

        Any that it does not know of are found once those are done.
        """
        return not (lane.drawn or lane.has_parked[priority])

    @property
    def _draw_size(self) -> int:
        return max(min(MOST_DRAWN_IN_ALL // len(self._lanes.by_tenant), MOST_DRAWN), 8)

    def _runs_low(self, lane: Lane, priority: int) -> bool:
        return lane.has_parked[priority] and len(lane.queues[priority]) < self._draw_size // 2

    async def _draw(self, lane: Lane, priority: int) -> None:
        wanted, cursor = min(self._draw_size, MOST_BYTES_DRAWN // lane.row_bytes + 1), lane.cursors[priority]
        rows = await parked_rows.draw(
            self._database, lane.tenant, self._topic, priority, self._partitions, cursor, wanted
        )
        size_bytes = 0
        for row in rows:
            if size_bytes >= MOST_BYTES_DRAWN:
                return
            if ticket := await self._read(row):
                size_bytes += ticket.size_bytes
                ticket.priority, ticket.parked_as, ticket.size_bytes = priority, row.id, 0
                self._lanes.add(lane, ticket)
                lane.drawn += 1
            else:
                self._done.append((lane.tenant, self._topic, priority, row.id))
            lane.cursors[priority], lane.row_bytes = row.id, len(row.body)
        if len(rows) < wanted:
            lane.has_parked[priority] = any(
                ticket.priority == priority and ticket.message.tenant == lane.tenant for ticket in self._leaving
            )
            self._lanes.review(lane)
