"""A transition is a list of writes that commit together. A write may have a guard: a condition that can fail it."""

from collections.abc import Hashable, Iterable, Sequence, Set
from enum import IntEnum, auto
from typing import ClassVar, NamedTuple, Self

from hookline.adapters.clock import Clock
from hookline.adapters.database.bulk import Bulk, Values, Writing
from hookline.adapters.database.database import Connection, Database


class ConflictError(Exception):
    """A write's guard failed, as another transition came first. Nothing was written: reload, and decide again."""

    def __init__(self, write: "Write") -> None:
        super().__init__(f"lost to another transition: {write.describe()}")
        self.write = write


class Turn(IntEnum):
    """The order in which every transaction applies its writes, and so takes its locks. One order prevents deadlocks."""

    BOOKMARK = auto()
    DEAD_LETTER = auto()
    REPLY = auto()
    EVENT = auto()
    HEAD = auto()
    PROCESS = auto()
    RECORD = auto()
    FILE = auto()
    MESSAGE = auto()
    NEW_LOOP = auto()
    LOOP = auto()
    DEFINITION = auto()
    SCHEDULE = auto()
    RUN = auto()
    FREED_PLACE = auto()
    GATE = auto()
    CONNECTION = auto()
    SUBSCRIPTION = auto()
    BUNDLE = auto()
    UNGUARDED = auto()
    OUTBOX = auto()


class OutboxRow(NamedTuple):
    id: str
    due_at: int
    topic: str
    key: str | None
    body: str


class Group:
    """One transaction of the journal, as a write sees it.

    Without a connection it only gathers statements, to be sent as one, and takes it that every guard holds.
    """

    def __init__(self, connection: Connection | None, clock: Clock) -> None:
        self._connection = connection
        self.now_ms = clock.now_ms()
        self.new_id = clock.new_id
        self.new_trace_id = clock.new_trace_id
        self.consequences: list[Write] = []  # writes that applying others gave rise to; of a later turn
        self.to_send: list[OutboxRow] = []
        self.guarded: list[Writing] = []
        self.sending: Writing | None = None  # in one statement, after the guarded: it returns more rows to send
        self.closing: list[Writing] = []

    @property
    def is_one_statement(self) -> bool:
        return self._connection is None

    @property
    def connection(self) -> Connection:
        assert self._connection, "a write that uses the connection must have `needs_answers`"
        return self._connection

    async def write_guarded(self, statement: Bulk, rows: Sequence[Values], key_width: int) -> Set[Values]:
        """For a statement that returns the key of each row that it writes. Returns the other rows' keys."""
        if self.is_one_statement:
            self.guarded += [(statement, rows)] if rows else []
        elif len(written := await self.connection.bulk(statement, rows)) < len(rows):
            return {row[:key_width] for row in rows}.difference(map(tuple, written))
        return frozenset()

    def write_at_end(self, statement: Bulk, rows: Sequence[Values]) -> None:
        """Put off a statement that nothing else in the transaction depends on. All such share one round trip."""
        if rows:
            self.closing.append((statement, rows))


class Write:
    __slots__ = ()

    turn: ClassVar[Turn]
    # False if `apply` makes do with `write_guarded` and `write_at_end`. Its statements may then be parts of one, which
    # see neither each other's rows nor those committed while it waits for a lock. Only the guarded ones have an order.
    needs_answers: ClassVar[bool] = True

    @classmethod
    def fits_one_statement(cls, database: Database) -> bool:
        return not cls.needs_answers

    def guard(self) -> Hashable | None:
        """Names what the write competes for. Two transitions with the same guard never share a transaction."""
        return None

    def is_retried_in_turn(self) -> bool:
        """Whether many may lose this guard at once, and all try again. They then hear of it one after another."""
        return False

    def size(self) -> int:
        """Roughly how many bytes it adds to a transaction."""
        return 100

    def describe(self) -> str:
        return f"{type(self).__name__} {self.guard()}"

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        """Write all of a group's writes of this class, and return those whose guard did not hold."""
        raise NotImplementedError


Transition = Sequence[Write]
