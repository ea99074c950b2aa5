"""One tenant's messages in one worker."""

from collections import OrderedDict, deque

from msgspec import Struct

from hookline.adapters.bus.interface import Delivery
from hookline.core.worker.unopened import Unopened
from hookline.model.messages import PRIORITIES, Message

_BY_PRIORITY = tuple(range(len(PRIORITIES)))

Line = OrderedDict["Lane", None]  # lanes that wait for a turn


class Ticket(Struct, gc=False):
    """A message that waits in a lane, or is being handled."""

    message: Message | Unopened
    delivery: Delivery
    priority: int  # 0 goes first
    weight: int  # how many batches, elements or mails it stands for
    arrived_at: int
    parked_as: str | None = None  # the id of its row, if it comes from the database and not from the bus
    size_bytes: int = 0  # about what it takes in memory, if it comes from the bus
    number: int = 0  # how many the worker had read before it
    ordering_key: str | None = None
    has_begun: bool = False


class Lane:
    """A queue for each priority, how much is running, and what is known of the tenant's parked messages."""

    __slots__ = (
        "cursors",
        "debt",
        "drawn",
        "finished_in",
        "forward_to",
        "has_parked",
        "keyed_in_hand",
        "limit",
        "limit_read_at",
        "line",
        "queued",
        "queues",
        "row_bytes",
        "running",
        "size_bytes",
        "tenant",
    )

    def __init__(self, tenant: str, limit: int) -> None:
        self.tenant = tenant
        self.queues: list[deque[Ticket]] = [deque() for _ in PRIORITIES]
        self.queued = 0  # this and `running` add up weights
        self.running = 0
        self.size_bytes = 0
        self.line: Line | None = None  # where it stands apart from the circle, while it is quiet
        self.debt = 0  # turns that it sits out, for having started many elements in one
        self.finished_in: int | None = None  # the period in which it last finished something
        self.limit = limit
        self.limit_read_at = 0
        self.forward_to: tuple[int, ...] = ()  # partitions, if other processes have all of the tenant's places
        self.has_parked = [False for _ in PRIORITIES]
        self.cursors = ["" for _ in PRIORITIES]  # the last parked row that was drawn back
        self.drawn = 0  # of the rows drawn back, how many are not done yet
        self.row_bytes = 0  # of the last one parked or drawn, as a guess at the next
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
        return not (self.running or self.queued or True in self.has_parked)
