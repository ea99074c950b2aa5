"""Whose turn it is. Each tenant has a lane, and the lanes that may start something are served in turn."""

from collections import deque
from typing import NamedTuple

from hookline.bus.interface import Delivery
from hookline.model.messages import PRIORITIES, Message

# A tenant with less than this in hand may go beyond the process's capacity, so a full process starves nobody.
SMALL_SHARE = 4


class Ticket(NamedTuple):
    message: Message
    delivery: Delivery
    priority: int  # 0 goes first
    weight: int  # how many batches, elements or mails it stands for
    arrived_at: int
    parked_as: str | None = None  # the id of its row, if it comes from the database and not from the bus


class Lane:
    __slots__ = ("cursors", "drawn", "has_parked", "limit", "limit_read_at", "queues", "running", "tenant")

    def __init__(self, tenant: str) -> None:
        self.tenant = tenant
        self.queues: list[deque[Ticket]] = [deque() for _ in PRIORITIES]
        self.running = 0
        self.limit = 1  # until the tenant's own has been read
        self.limit_read_at = 0
        self.has_parked = [False for _ in PRIORITIES]
        self.cursors = ["" for _ in PRIORITIES]  # the last parked row that was drawn back
        self.drawn = 0  # of those, how many are not done yet

    @property
    def next_queue(self) -> deque[Ticket] | None:
        """None while a higher priority than any at hand has yet to be drawn back."""
        for queue, has_parked in zip(self.queues, self.has_parked, strict=True):
            if queue or has_parked:
                return queue or None
        return None

    @property
    def is_idle(self) -> bool:
        return not (self.running or any(self.queues) or any(self.has_parked))


class Lanes:
    def __init__(self, capacity: int) -> None:
        self.by_tenant: dict[str, Lane] = {}
        self.queued = 0
        self._capacity = capacity
        self._running = 0
        # Those that could start something, in the order of their turns.
        self._small: dict[Lane, None] = {}
        self._large: dict[Lane, None] = {}

    def of(self, tenant: str) -> Lane:
        if (lane := self.by_tenant.get(tenant)) is None:
            lane = self.by_tenant[tenant] = Lane(tenant)
        return lane

    def add(self, lane: Lane, ticket: Ticket) -> None:
        lane.queues[ticket.priority].append(ticket)
        self.queued += 1
        self.review(lane)

    def withdraw(self, lane: Lane, priority: int) -> list[Ticket]:
        """Take back those from the bus, wherever they stand among any that were drawn back."""
        queue = lane.queues[priority]
        taken = [ticket for ticket in queue if ticket.parked_as is None]
        lane.queues[priority] = deque(ticket for ticket in queue if ticket.parked_as)
        self.queued -= len(taken)
        return taken

    def start_next(self) -> tuple[Lane, Ticket] | None:
        if self._small and self._running < 2 * self._capacity:
            turns = self._small
        elif self._large and self._running < self._capacity:
            turns = self._large
        else:
            return None
        del turns[lane := next(iter(turns))]
        queue = lane.next_queue
        assert queue
        ticket = queue.popleft()
        self.queued -= 1
        self._count(lane, ticket.weight)
        return lane, ticket

    def release(self, lane: Lane, weight: int) -> None:
        self._count(lane, -weight)

    def review(self, lane: Lane) -> None:
        """After any change to a lane. One that already has a turn keeps it."""
        queue = lane.next_queue
        may_start = queue is not None and (not lane.running or lane.running + queue[0].weight <= lane.limit)
        own, other = (self._small, self._large) if lane.running < SMALL_SHARE else (self._large, self._small)
        other.pop(lane, None)
        if may_start:
            own[lane] = None
        else:
            own.pop(lane, None)

    def forget_idle(self) -> None:
        self.by_tenant = {tenant: lane for tenant, lane in self.by_tenant.items() if not lane.is_idle}

    def _count(self, lane: Lane, weight: int) -> None:
        lane.running += weight
        self._running += weight
        self.review(lane)
