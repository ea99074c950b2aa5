"""What is to be told of a transition, if it commits."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from hookline.core.journal.writes import Group, Turn, Write


@dataclass(slots=True)
class Note(Write):
    """Writes nothing. The journal calls `tell` once the transition has committed, and never if it loses."""

    turn = Turn.OUTBOX

    tell: Callable[[], None]

    def size(self) -> int:
        return 0

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        return ()


class Witness:
    """Hears of each transaction of a journal. This one does nothing with it."""

    def committed(self, writes: Sequence[Write], transitions: int, duration_s: float) -> None:
        """Must not raise."""

    def refused(self, error: Exception) -> None:
        """One transition was not written."""
