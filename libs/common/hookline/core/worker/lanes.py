"""Decides which tenant's message a worker starts next, and when. No step costs more for there being more tenants."""

from collections import OrderedDict, deque
from itertools import cycle

from hookline.core.worker.lane import Lane, Line, Ticket

MOST_QUEUED_IF_QUIET = 16
SMALL_SHARE = 4  # what a quiet tenant may always have in hand
# Calls cannot be taken back from tenants that came first, so the shares of later ones come on top of the capacity.
# Even if each tenant in turn takes its share and hangs, these multiples of the capacity have room for 200 of them.
ROOM_FOR_SHARES = 5
ROOM_FOR_REGULARS = 6

REGULAR_FOR_PERIODS = 2
SHARED_FOR_PERIODS = 60
SWEPT_AT_ONCE = 1_000


class Lanes:
    """The lanes that could start something stand in a circle. Quiet ones, which have no backlog, also stand in a line.

    - Regulars have just finished something, and had nothing else queued. They are served in the order they came.
    - Newcomers are served newest first, so that one is not behind the thousands that came a moment before it.

    The circle gets at least every sixth turn, so nobody starves.
    """

    def __init__(self, capacity: int, first_limit: int = 1, small_share: int = SMALL_SHARE) -> None:
        """`first_limit` applies to a lane until its tenant's own limit has been read."""
        self.by_tenant = OrderedDict[str, Lane]()
        self.in_service: dict[Lane, None] = {}  # those that have something running
        self.queued = 0
        self.size_bytes = 0
        self._capacity = capacity
        self._first_limit = first_limit
        self._small_share = small_share
        self._running = 0
        self._circle = Line()
        self._over_share = Line()  # taken out of the circle while the process is full
        self._regulars = Line()
        self._newcomers = Line()
        self._turns = cycle(
            (self._regulars, self._newcomers, self._regulars, self._regulars, self._circle, self._regulars)
        )
        self._period = 0
        self._last_tenant: str | None = None
        self._shared_until = 0

    @property
    def is_shared(self) -> bool:
        """Whether more than one tenant has had work here lately."""
        return self._period < self._shared_until

    def of(self, tenant: str) -> Lane:
        if tenant != self._last_tenant:
            if self._last_tenant:
                self._shared_until = self._period + SHARED_FOR_PERIODS
            self._last_tenant = tenant
        if (lane := self.by_tenant.get(tenant)) is None:
            lane = self.by_tenant[tenant] = Lane(tenant, self._first_limit)
        return lane

    def add(self, lane: Lane, ticket: Ticket) -> None:
        queue = lane.queues[ticket.priority]
        queue.append(ticket)
        was_empty = not lane.queued
        self._count_queued(lane, ticket, 1)
        if lane.queued > MOST_QUEUED_IF_QUIET or ticket.parked_as:
            _leave_line(lane)
            lane.line = None
        elif was_empty:
            lane.line = self._regulars if self._is_regular(lane) else self._newcomers
        elif lane in self._newcomers:
            self._newcomers.move_to_end(lane)
        if len(queue) == 1:
            self.review(lane)

    def withdraw(self, lane: Lane, priority: int) -> list[Ticket]:
        """Remove and return a queue's tickets that came from the bus. Those drawn back from the database stay."""
        queue = lane.queues[priority]
        taken = [ticket for ticket in queue if ticket.parked_as is None]
        if taken:
            lane.queues[priority] = deque(ticket for ticket in queue if ticket.parked_as)
        for ticket in taken:
            self._count_queued(lane, ticket, -1)
        self.review(lane)
        return taken

    def start_next(self, only_for_quiet: bool = False) -> tuple[Lane, Ticket] | None:
        """With `only_for_quiet`, the circle gets only the turns that fall to it between those of quiet lanes."""
        while self._regulars or self._newcomers or not only_for_quiet:
            if (line := self._next_line()) is None:
                break
            lane = next(reversed(line) if line is self._newcomers else iter(line))
            if self._takes_turn(lane, line):
                return lane, self._start(lane)
        return None

    def start_at_once(self, lane: Lane, weight: int) -> bool:
        """Count a message as started without queueing it, if nothing waits here and there is room."""
        if self.queued or lane.running + weight > lane.limit or self._running >= self._capacity:
            return False
        if True in lane.has_parked:
            return False
        self._count_running(lane, weight)
        return True

    def release(self, lane: Lane, weight: int) -> None:
        lane.running -= weight
        lane.finished_in = self._period
        self._running -= weight
        if not lane.running:
            del self.in_service[lane]
        if lane.queued and lane not in self._circle:
            self.review(lane)

    def review(self, lane: Lane) -> None:
        """Give the lane a turn if it can start something, or take its turn away.

        Call it after any change to the lane.
        """
        queue = lane.next_queue
        if queue is None or (lane.running and lane.running + queue[0].weight > lane.limit):
            self._stand_down(lane)
        elif lane not in self._over_share or self._is_within_share(lane):
            self._over_share.pop(lane, None)
            self._circle[lane] = None
            if lane.line is not None:
                lane.line[lane] = None

    def sweep(self) -> list[Lane]:
        """Begin a new period. Go through some more of the lanes, forget the idle ones, and return the others."""
        self._period += 1
        kept = []
        for _ in range(min(len(self.by_tenant), SWEPT_AT_ONCE)):
            tenant, lane = self.by_tenant.popitem(last=False)
            if not lane.is_idle or self._is_regular(lane):
                self.by_tenant[tenant] = lane
                kept.append(lane)
        return kept

    def _next_line(self) -> Line | None:
        if self._running >= ROOM_FOR_SHARES * self._capacity:
            return self._regulars if self._regulars and self._running < ROOM_FOR_REGULARS * self._capacity else None
        if self._regulars or self._newcomers:
            turn = next(self._turns)
            if turn is not self._circle:
                return turn or self._regulars or self._newcomers
        if self._over_share and self._running < self._capacity:
            return self._over_share
        return self._circle or None

    def _takes_turn(self, lane: Lane, line: Line) -> bool:
        """If not, the lane has lost its place at the front of the line."""
        if self._running >= self._capacity and not self._is_within_share(lane):
            self._stand_down(lane)
            self._over_share[lane] = None
            return False
        if line is self._circle and lane.debt and len(line) > 1:
            lane.debt -= 1
            line.move_to_end(lane)
            return False
        return True

    def _is_within_share(self, lane: Lane) -> bool:
        if not lane.running or lane.running < self._capacity // len(self.in_service):
            return True
        return lane.line is not None and lane.running < self._small_share

    def _is_regular(self, lane: Lane) -> bool:
        return lane.finished_in is not None and self._period - lane.finished_in < REGULAR_FOR_PERIODS

    def _stand_down(self, lane: Lane) -> None:
        self._circle.pop(lane, None)
        self._over_share.pop(lane, None)
        _leave_line(lane)

    def _start(self, lane: Lane) -> Ticket:
        queue = lane.next_queue
        assert queue
        ticket = queue.popleft()
        self._count_queued(lane, ticket, -1)
        self._count_running(lane, ticket.weight)
        lane.debt = ticket.weight - 1
        self._stand_down(lane)
        self.review(lane)
        return ticket

    def _count_queued(self, lane: Lane, ticket: Ticket, sign: int) -> None:
        self.queued += sign
        self.size_bytes += sign * ticket.size_bytes
        lane.queued += sign * ticket.weight
        lane.size_bytes += sign * ticket.size_bytes

    def _count_running(self, lane: Lane, weight: int) -> None:
        lane.running += weight
        self._running += weight
        self.in_service[lane] = None


def _leave_line(lane: Lane) -> None:
    if lane.line is not None:
        lane.line.pop(lane, None)
