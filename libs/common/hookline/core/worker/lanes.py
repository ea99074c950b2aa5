"""Serves tenants in turn. Each has a queue of messages, its lane, and the lanes that may start one take turns."""

from collections import deque

from msgspec import Struct

from hookline.adapters.blobs.payloads import MOST_INLINE_BYTES
from hookline.adapters.bus.interface import Delivery
from hookline.model.messages import PRIORITIES, Message

# A tenant with fewer than this running may exceed the process's capacity, so that a full process starves nobody.
SMALL_SHARE = 4
_BY_PRIORITY = tuple(range(len(PRIORITIES)))


class Ticket(Struct, gc=False):
    """A message that waits in a lane, or is being handled."""

    message: Message
    delivery: Delivery
    priority: int  # 0 goes first
    weight: int  # how many batches, elements or mails it stands for
    arrived_at: int
    parked_as: str | None = None  # the id of its row, if it comes from the database and not from the bus
    size_bytes: int = 0  # about what it takes in memory, if it comes from the bus
    number: int = 0  # how many the worker had read before it
    ordering_key: str | None = None


class Lane:
    """One tenant's messages in this process: a queue for each priority, and how much is running."""

    __slots__ = (
        "cursors",
        "drawn",
        "has_parked",
        "keyed_in_hand",
        "limit",
        "limit_read_at",
        "queues",
        "row_bytes",
        "running",
        "size_bytes",
        "tenant",
    )

    def __init__(self, tenant: str, limit: int) -> None:
        self.tenant = tenant
        self.queues: list[deque[Ticket]] = [deque() for _ in PRIORITIES]
        self.size_bytes = 0
        self.running = 0
        self.limit = limit
        self.limit_read_at = 0
        self.has_parked = [False for _ in PRIORITIES]
        self.cursors = ["" for _ in PRIORITIES]  # the last parked row that was drawn back
        self.drawn = 0  # of the rows drawn back, how many are not done yet
        self.row_bytes = MOST_INLINE_BYTES  # of the last one, as a guess at the next
        self.keyed_in_hand: dict[int, Ticket] = {}  # from the bus, with an ordering key; by number

    @property
    def next_queue(self) -> deque[Ticket] | None:
        """The queue to start from. None if all are empty, or if messages of a higher priority are still parked."""
        for priority in _BY_PRIORITY:
            if queue := self.queues[priority]:
                return queue
            if self.has_parked[priority]:
                break
        return None

    @property
    def is_idle(self) -> bool:
        return not (self.running or any(self.queues) or any(self.has_parked))


class Lanes:
    def __init__(self, capacity: int, first_limit: int = 1, small_share: int = SMALL_SHARE) -> None:
        """`first_limit` applies to a lane until its tenant's own limit has been read."""
        self.by_tenant: dict[str, Lane] = {}
        self.queued = 0
        self.size_bytes = 0
        self._capacity = capacity
        self._first_limit = first_limit
        self._small_share = small_share
        self._running = 0
        # The lanes that could start something, in the order of their turns: below `small_share`, and the others.
        self._small: dict[Lane, None] = {}
        self._large: dict[Lane, None] = {}

    def of(self, tenant: str) -> Lane:
        if (lane := self.by_tenant.get(tenant)) is None:
            lane = self.by_tenant[tenant] = Lane(tenant, self._first_limit)
        return lane

    def add(self, lane: Lane, ticket: Ticket) -> None:
        queue = lane.queues[ticket.priority]
        queue.append(ticket)
        self.queued += 1
        lane.size_bytes += ticket.size_bytes
        self.size_bytes += ticket.size_bytes
        if len(queue) == 1:
            self.review(lane)

    def withdraw(self, lane: Lane, priority: int) -> list[Ticket]:
        """Remove and return a queue's tickets that came from the bus. Those drawn back from the database stay."""
        queue = lane.queues[priority]
        taken = [ticket for ticket in queue if ticket.parked_as is None]
        lane.queues[priority] = deque(ticket for ticket in queue if ticket.parked_as)
        self.queued -= len(taken)
        size_bytes = sum(ticket.size_bytes for ticket in taken)
        lane.size_bytes -= size_bytes
        self.size_bytes -= size_bytes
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
        lane.size_bytes -= ticket.size_bytes
        self.size_bytes -= ticket.size_bytes
        lane.running += ticket.weight
        self._running += ticket.weight
        self.review(lane)
        return lane, ticket

    def start_at_once(self, lane: Lane, weight: int) -> bool:
        """Count a message as started without queueing it, if nothing waits here and there is room."""
        if self.queued or lane.running + weight > lane.limit or self._running >= self._capacity:
            return False
        if True in lane.has_parked:
            return False
        lane.running += weight
        self._running += weight
        return True

    def release(self, lane: Lane, weight: int) -> None:
        lane.running -= weight
        self._running -= weight
        if self.queued and (lane not in self._large or lane.running < self._small_share):
            self.review(lane)

    def review(self, lane: Lane) -> None:
        """Give the lane a turn if it can start something, or take its turn away.

        Call it after any change to the lane.
        """
        queue = lane.next_queue
        may_start = queue is not None and (not lane.running or lane.running + queue[0].weight <= lane.limit)
        own, other = (self._small, self._large) if lane.running < self._small_share else (self._large, self._small)
        other.pop(lane, None)
        if may_start:
            own[lane] = None
        else:
            own.pop(lane, None)

    def forget_idle(self) -> None:
        self.by_tenant = {tenant: lane for tenant, lane in self.by_tenant.items() if not lane.is_idle}
