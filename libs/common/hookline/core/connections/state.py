"""What is stored of a connection's gate and of its calls."""

from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct, field

from hookline.core.connections.breaker import Breaker
from hookline.core.connections.slots import Slots

PLACE_BITS = 20


class GateState(Struct, omit_defaults=True):
    """A field may be added, with a default; none may change. A connection with no row has these defaults."""

    hold_ms: int | None = None  # None if the connection is not defined
    slots: Slots | None = None
    max_in_flight: int | None = None
    breaker: Breaker = field(default_factory=Breaker)
    waiting: int = 0  # the calls that are held, and not in flight
    in_line: int = 0  # those of them that wait to be invited
    in_flight: int = 0
    joined: int = 0  # tells apart the places of one millisecond
    invited: dict[int, int] = {}  # by the time of their invitation, the calls that are still expected
    kept_until: int = 0  # nobody is invited before then, as a synchronous job wants the next permit
    probe: tuple[str, str] | None = None  # the stream and the action that are testing the connection
    probed_place: int = 0
    due_at: int | None = None  # of its timer

    def is_open(self, now_ms: int) -> bool:
        """Whether a call that needs no permit may start without asking."""
        return not (self.breaker.is_down or self.in_line) and self.breaker.held_until <= now_ms


class CallKey(NamedTuple):
    tenant: str
    stream: str
    action: str
    connection: str


@dataclass(slots=True)
class Call:
    """A held call is in line, is in flight, or will come by itself: it has been invited, or rests until its timer."""

    tenant: str
    stream: str
    action: str
    connection: str
    is_held: bool = False  # its stream's log says that it waits
    in_line: bool = False
    place: int = 0  # the time since which it waits, shifted by PLACE_BITS
    priority: int = 0
    failures: int = 0  # attempts that found the system unavailable
    rests_until: int | None = None
    invited_at: int | None = None
    calling_since: int | None = None  # set while it holds a permit
    process: str | None = None  # the one that calls, or has an answer that the log does not have yet

    @property
    def key(self) -> CallKey:
        return CallKey(self.tenant, self.stream, self.action, self.connection)

    @property
    def since(self) -> int:
        return self.place >> PLACE_BITS

    @property
    def is_in_flight(self) -> bool:
        return self.calling_since is not None
