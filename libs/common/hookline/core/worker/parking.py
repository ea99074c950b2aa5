"""Parking moves the messages that overflow a lane into the database, and draws them back when the lane runs low."""

import asyncio
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Awaitable, Callable, Iterable
from itertools import islice
from operator import attrgetter

from hookline.adapters.blobs.payloads import MOST_INLINE_BYTES
from hookline.adapters.bus.interface import Consumer, Delivery
from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.core.worker import parked_rows
from hookline.core.worker.lane import Lane, Ticket
from hookline.core.worker.lanes import Lanes
from hookline.core.worker.parked_rows import Cursor, ParkedRow
from hookline.model.topics import Topic

# Parking costs a write, a read and a delete, so the lanes are large enough for an ordinary burst.
MOST_IN_LANE = 32_768
MOST_BYTES_IN_LANES = 32 << 20
# A queued message holds back its partition's offset, so after a crash all that overtook it are read again.
MOST_OVERTAKING = 16_384
LONGEST_IN_LANE_MS = 60_000

MOST_BYTES_LEAVING = 4 << 20
PARK_AT_ONCE = 1_024
PARKINGS_PER_DRAW = 8
LANES_DRAWN_AT_ONCE = 64
FEWEST_DRAWN = 4
MOST_DRAWN = 512
MOST_DRAWN_IN_ALL = 8_192
MOST_BYTES_DRAWN = 4 << 20
MOST_BYTES_DRAWN_IN_ALL = 16 << 20
LOOK_FOR_BACKLOGS_MS = 5_000
PAUSE_PER_LOOK = 100  # times as long as the look took, since it reads the whole backlog's index
HINT_BYTES = 256  # about the size of any message but an event

ReadParked = Callable[[ParkedRow], Awaitable[Ticket | None]]  # None for one that has been set aside
QueueKey = tuple[str, int]  # tenant and priority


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
        self._leaving_counts = Counter[QueueKey]()
        self._parked_queues = 0
        self._running_low = OrderedDict[tuple[Lane, int], None]()
        self._unknown_row_bytes = MOST_INLINE_BYTES if topic is Topic.EVENTS else HINT_BYTES
        self._done: list[tuple[str, str, int, str]] = []
        self._partitions: frozenset[int] = frozenset()
        self._look_at = 0

    @property
    def is_behind(self) -> bool:
        """Whether reading has to wait for the database. Tickets that leave a lane take no more memory than before."""
        return self._lanes.size_bytes + self._leaving_bytes >= MOST_BYTES_IN_LANES + MOST_BYTES_LEAVING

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
            self._park_largest()

    def started(self, lane: Lane, ticket: Ticket) -> None:
        self._draw_if_low(lane, ticket.priority)

    def finished(self, lane: Lane, ticket: Ticket) -> None:
        """A ticket that was drawn back has been handled, so its row can be deleted."""
        assert ticket.parked_as
        lane.drawn -= 1
        self._done.append((lane.tenant, self._topic, ticket.priority, ticket.parked_as))

    def park_old_queues(self, lanes: Iterable[Lane], read_count: int) -> None:
        """Park each queue whose first ticket has waited too long, or has been overtaken by too many."""
        oldest_at = self._clock.now_ms() - LONGEST_IN_LANE_MS
        oldest_number = read_count - self._lanes.queued - MOST_OVERTAKING
        for lane in lanes:
            for priority, queue in enumerate(lane.queues if lane.size_bytes else ()):
                first = next((ticket for ticket in queue if ticket.parked_as is None), None)
                if first and (first.arrived_at < oldest_at or first.number < oldest_number):
                    self._park_queue(lane, priority)

    async def tend(self, consumer: Consumer) -> None:
        """Park some tickets, delete handled rows, and refill some lanes that run low. Wakes itself if more is left."""
        async with self._tending:
            for _ in range(PARKINGS_PER_DRAW):
                await self._park(consumer)
            await self.delete_done()
            if self._clock.now_ms() >= self._look_at or consumer.partitions != self._partitions:
                await self._look_for_backlogs(consumer.partitions)
            if self._partitions and self._running_low:
                await self._refill()
            if self._leaving or (self._partitions and self._running_low):
                self._wake()

    async def delete_done(self) -> None:
        if count := len(self._done):
            await parked_rows.delete_done(self._database, self._done[:count])
            del self._done[:count]

    def _park_largest(self) -> None:
        """Makes plenty of room, so that the lanes are seldom sorted."""
        for lane in sorted(self._lanes.by_tenant.values(), key=attrgetter("size_bytes"), reverse=True):
            if self._lanes.size_bytes <= MOST_BYTES_IN_LANES * 7 // 8:
                return
            for priority, queue in enumerate(lane.queues):
                if queue:
                    self._park_queue(lane, priority)

    def _park_queue(self, lane: Lane, priority: int) -> None:
        self._mark_for_parking(lane, priority, self._lanes.withdraw(lane, priority))

    def _mark_for_parking(self, lane: Lane, priority: int, tickets: list[Ticket]) -> None:
        self._leaving += tickets
        self._leaving_bytes += sum(ticket.size_bytes for ticket in tickets)
        if tickets:
            self._leaving_counts[lane.tenant, priority] += len(tickets)
            lane.row_bytes = len(tickets[-1].delivery.value)
        self._set_has_parked(lane, priority, True)
        self._wake()

    def _set_has_parked(self, lane: Lane, priority: int, has_parked: bool) -> None:
        if has_parked != lane.has_parked[priority]:
            self._parked_queues += 1 if has_parked else -1
            lane.has_parked[priority] = has_parked
            self._lanes.review(lane)
        self._draw_if_low(lane, priority)

    async def _park(self, consumer: Consumer) -> None:
        if not (tickets := self._leaving[:PARK_AT_ONCE]):
            return
        await parked_rows.park(self._database, [self._row(ticket) for ticket in tickets])
        del self._leaving[: len(tickets)]
        for ticket in tickets:
            self._leaving_bytes -= ticket.size_bytes
            consumer.done(ticket.delivery)
            key = ticket.message.tenant, ticket.priority
            self._leaving_counts[key] -= 1
            if not self._leaving_counts[key]:
                del self._leaving_counts[key]

    def _row(self, ticket: Ticket) -> ParkedRow:
        tenant, came = ticket.message.tenant, ticket.delivery
        return ParkedRow(tenant, self._topic, ticket.priority, self._row_id(came), came.partition, came.value.decode())

    def _row_id(self, delivery: Delivery) -> str:
        return self._clock.new_id()

    async def _look_for_backlogs(self, partitions: frozenset[int]) -> None:
        """Finds what the partitions' last owner parked, even after it had lost them."""
        has_moved, began_at = partitions != self._partitions, self._clock.now_ms()
        backlogs = await parked_rows.backlogs(self._database, self._topic, partitions)
        pause_ms = min(PAUSE_PER_LOOK * (self._clock.now_ms() - began_at), LONGEST_IN_LANE_MS)
        for tenant, priority in backlogs:
            lane = self._lanes.of(tenant)
            if has_moved or self._may_have_unknown_rows(lane, priority):
                lane.cursors[priority] = ""
                self._park_queue(lane, priority)
        self._partitions, self._look_at = partitions, began_at + max(pause_ms, LOOK_FOR_BACKLOGS_MS)

    def _may_have_unknown_rows(self, lane: Lane, priority: int) -> bool:
        """False while the lane works through parked rows.

        Any that it does not know of are found once those are done.
        """
        return not (lane.drawn or lane.has_parked[priority])

    def _row_bytes(self, lane: Lane) -> int:
        return lane.row_bytes or self._unknown_row_bytes

    def _draw_size(self, lane: Lane) -> int:
        """The lane's share of what may be drawn back. It is a power of two, so that many lanes share a statement."""
        sharing = max(self._parked_queues, 1)
        by_count = min(max(MOST_DRAWN_IN_ALL // sharing, FEWEST_DRAWN), MOST_DRAWN)
        by_bytes = min(MOST_BYTES_DRAWN_IN_ALL // sharing, MOST_BYTES_DRAWN) // self._row_bytes(lane)
        return 1 << max(min(by_count, by_bytes).bit_length() - 1, 0)

    def _runs_low(self, lane: Lane, priority: int) -> bool:
        return lane.has_parked[priority] and 2 * len(lane.queues[priority]) < self._draw_size(lane)

    def _draw_if_low(self, lane: Lane, priority: int) -> None:
        if (lane, priority) not in self._running_low and self._runs_low(lane, priority):
            self._running_low[lane, priority] = None
            self._wake()

    async def _refill(self) -> None:
        """Draw for the queues that have been low for longest."""
        by_size = defaultdict[int, list[tuple[Lane, int]]](list)
        taken, rows, size_bytes = [], 0, 0
        for lane, priority in islice(self._running_low, LANES_DRAWN_AT_ONCE):
            if rows >= MOST_DRAWN or size_bytes >= MOST_BYTES_DRAWN:
                break
            taken.append((lane, priority))
            if self._runs_low(lane, priority):
                by_size[wanted := self._draw_size(lane)].append((lane, priority))
                rows, size_bytes = rows + wanted, size_bytes + wanted * self._row_bytes(lane)
        for wanted, queues in by_size.items():
            await self._draw(queues, wanted)
        for lane, priority in taken:
            del self._running_low[lane, priority]
            self._draw_if_low(lane, priority)

    async def _draw(self, queues: list[tuple[Lane, int]], wanted: int) -> None:
        cursors = [Cursor(lane.tenant, self._topic, priority, lane.cursors[priority]) for lane, priority in queues]
        found = defaultdict[QueueKey, list[ParkedRow]](list)
        for row in await parked_rows.draw(self._database, cursors, self._partitions, wanted):
            found[row.tenant, row.priority].append(row)
        for lane, priority in queues:
            rows = found[lane.tenant, priority]
            if await self._take_back(lane, priority, rows) and len(rows) < wanted:
                self._set_has_parked(lane, priority, (lane.tenant, priority) in self._leaving_counts)

    async def _take_back(self, lane: Lane, priority: int, rows: list[ParkedRow]) -> bool:
        """Queue the rows' tickets. False if they are too large to take all of them."""
        size_bytes = 0
        for row in rows:
            if size_bytes >= MOST_BYTES_DRAWN:
                return False
            if ticket := await self._read(row):
                size_bytes += ticket.size_bytes
                ticket.priority, ticket.parked_as, ticket.size_bytes = priority, row.id, 0
                self._lanes.add(lane, ticket)
                lane.drawn += 1
            else:
                self._done.append((lane.tenant, self._topic, priority, row.id))
            lane.cursors[priority], lane.row_bytes = row.id, len(row.body)
        return True
