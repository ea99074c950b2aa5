"""Parks events, and keeps those that share an ordering key in the order of their partition."""

from collections.abc import Callable

from hookline.adapters.bus.interface import Consumer, Delivery
from hookline.adapters.clock import Clock
from hookline.adapters.database.database import Database
from hookline.core.worker.lane import Lane, Ticket
from hookline.core.worker.lanes import Lanes
from hookline.core.worker.parking import Parking, ReadParked
from hookline.model.topics import Topic


class OrderedParking(Parking):
    """Two rules keep the order, whoever owns the partition and whenever a process dies:

    - An event is parked only with or after all earlier ones of its key that are not done.
    - An event from the bus starts only when it is known that its tenant has nothing parked.
    """

    def __init__(
        self, database: Database, clock: Clock, topic: Topic, lanes: Lanes, read: ReadParked, wake: Callable[[], None]
    ) -> None:
        super().__init__(database, clock, topic, lanes, read, wake)
        self._next_offsets: dict[int, int] = {}
        self._has_missed_some = True  # another process may have read, and parked, what came before

    def received(self, deliveries: list[Delivery]) -> None:
        for delivery in deliveries:
            if self._next_offsets.get(delivery.partition) != delivery.offset:
                self._has_missed_some = True
            self._next_offsets[delivery.partition] = delivery.offset + 1

    async def prepare_for_keys(self, consumer: Consumer) -> None:
        if self._has_missed_some or consumer.partitions != self._partitions:
            async with self._tending:
                await self.delete_done()
                await self._look_for_backlogs(consumer.partitions)
                self._has_missed_some = False

    def queue(self, lane: Lane, ticket: Ticket) -> None:
        if ticket.ordering_key and ticket.delivery.partition not in self._partitions:
            # This process has lost the partition, so it cannot tell what is parked there.
            self._mark_for_parking(lane, ticket.priority, [ticket])
        else:
            super().queue(lane, ticket)

    def finished(self, lane: Lane, ticket: Ticket) -> None:
        super().finished(lane, ticket)
        self._draw_if_low(lane, ticket.priority)

    def _mark_for_parking(self, lane: Lane, priority: int, tickets: list[Ticket]) -> None:
        """Running events go on here, and are parked too: the next owner would find them on the bus too late."""
        if not lane.has_parked[priority]:
            tickets = [*lane.keyed_in_hand.values(), *self._lanes.withdraw(lane, priority), *tickets]
            lane.keyed_in_hand.clear()
        super()._mark_for_parking(lane, priority, tickets)

    def _row_id(self, delivery: Delivery) -> str:
        """Sorts by offset first, since the clocks of two owners of a partition may differ."""
        return f"{delivery.offset:016x}{super()._row_id(delivery)}"

    def _may_have_unknown_rows(self, lane: Lane, priority: int) -> bool:
        return True

    def _runs_low(self, lane: Lane, priority: int) -> bool:
        return lane.has_parked[priority] and not lane.drawn

    async def _draw(self, queues: list[tuple[Lane, int]], wanted: int) -> None:
        """Always reads from the first row, since one that was parked late may sort before the cursor."""
        await self.delete_done()
        for lane, priority in queues:
            lane.cursors[priority] = ""
        await super()._draw(queues, wanted)
