"""Moves what overflows a lane into the database, and back when the lane runs low."""

from collections.abc import Callable

from hookline.bus.interface import Consumer, Delivery
from hookline.model.codec import decode_message
from hookline.model.messages import weight_of
from hookline.model.topics import Topic
from hookline.runner.lanes import Lane, Lanes, Ticket
from hookline.runtime import Runtime
from hookline.store import parking
from hookline.store.parking import ParkedRow

MOST_IN_LANE = 2_048
MOST_IN_LANES = 16_384
MOST_DRAWN = 512
LONGEST_IN_LANE_MS = 3_000  # a message in a lane holds back its partition's offset
LOOK_FOR_BACKLOGS_MS = 5_000


class Parking:
    """Rows are parked under their partition, and drawn back by whoever owns it. One task calls `tend`."""

    def __init__(self, runtime: Runtime, topic: Topic, lanes: Lanes, wake: Callable[[], None]) -> None:
        self._runtime = runtime
        self._topic = topic.value
        self._lanes = lanes
        self._wake = wake
        self.leaving: list[Ticket] = []
        self._done: list[tuple[str, str, int, str]] = []
        self._partitions: frozenset[int] = frozenset()
        self._looked_at = 0

    def queue(self, lane: Lane, ticket: Ticket) -> None:
        """Behind its like, wherever they are."""
        is_full = len(lane.queues[ticket.priority]) >= MOST_IN_LANE or (
            self._lanes.queued >= MOST_IN_LANES and lane.running
        )
        if lane.has_parked[ticket.priority] or is_full:
            self._send_away(lane, ticket.priority, [ticket])
        else:
            self._lanes.add(lane, ticket)

    def started(self, lane: Lane, ticket: Ticket) -> None:
        if self._runs_low(lane, ticket.priority):
            self._wake()

    def finished(self, lane: Lane, ticket: Ticket) -> None:
        assert ticket.parked_as
        lane.drawn -= 1
        self._done.append((lane.tenant, self._topic, ticket.priority, ticket.parked_as))

    async def tend(self, consumer: Consumer) -> None:
        now = self._runtime.clock.now_ms()
        for lane in self._lanes.by_tenant.values():
            for priority, queue in enumerate(lane.queues):
                if queue and queue[0].parked_as is None and queue[0].arrived_at < now - LONGEST_IN_LANE_MS:
                    self._send_away(lane, priority, self._lanes.withdraw(lane, priority))
        await self._park(consumer)
        await self.delete_done()
        if consumer.partitions != self._partitions or now >= self._looked_at + LOOK_FOR_BACKLOGS_MS:
            await self._look_for_backlogs(consumer.partitions, now)
        for lane in list(self._lanes.by_tenant.values()):
            for priority in range(len(lane.queues)):
                if self._partitions and self._runs_low(lane, priority):
                    await self._draw(lane, priority)

    async def delete_done(self) -> None:
        if count := len(self._done):
            await parking.delete_done(self._runtime.database, self._done[:count])
            del self._done[:count]

    def _send_away(self, lane: Lane, priority: int, tickets: list[Ticket]) -> None:
        self.leaving += tickets
        lane.has_parked[priority] = True
        self._lanes.review(lane)
        self._wake()

    async def _park(self, consumer: Consumer) -> None:
        if not (tickets := self.leaving[:]):
            return
        new_id = self._runtime.clock.new_id
        rows = [
            ParkedRow(message.tenant, self._topic, priority, new_id(), delivery.partition, delivery.value.decode())
            for message, delivery, priority, *_ in tickets
        ]
        await parking.park(self._runtime.database, rows)
        del self.leaving[: len(tickets)]
        for ticket in tickets:
            consumer.done(ticket.delivery)

    async def _look_for_backlogs(self, partitions: frozenset[int], now: int) -> None:
        """Finds what the partitions' last owner parked, even after it had lost them."""
        has_moved = partitions != self._partitions
        for tenant, priority in await parking.backlogs(self._runtime.database, self._topic, partitions):
            lane = self._lanes.of(tenant)
            if has_moved or not (lane.drawn or lane.has_parked[priority]):
                lane.cursors[priority] = ""
                self._send_away(lane, priority, self._lanes.withdraw(lane, priority))
        self._partitions, self._looked_at = partitions, now

    @property
    def _draw_size(self) -> int:
        return max(min(MOST_IN_LANES // 2 // len(self._lanes.by_tenant), MOST_DRAWN), 8)

    def _runs_low(self, lane: Lane, priority: int) -> bool:
        return lane.has_parked[priority] and len(lane.queues[priority]) < self._draw_size // 2

    async def _draw(self, lane: Lane, priority: int) -> None:
        runtime, wanted = self._runtime, self._draw_size
        cursor = lane.cursors[priority]
        rows = await parking.draw(
            runtime.database, lane.tenant, self._topic, priority, self._partitions, cursor, wanted
        )
        for row in rows:
            message = decode_message(await runtime.payloads.unpack(row.body))
            delivery = Delivery(row.partition, -1, row.body.encode())
            self._lanes.add(lane, Ticket(message, delivery, priority, weight_of(message), 0, row.id))
            lane.cursors[priority] = row.id
            lane.drawn += 1
        if len(rows) < wanted:
            lane.has_parked[priority] = any(
                ticket.priority == priority and ticket.message.tenant == lane.tenant for ticket in self.leaving
            )
            self._lanes.review(lane)
