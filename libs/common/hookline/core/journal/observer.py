"""Ways to learn what the journal has committed, for metrics and traces."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from hookline.core.journal.writes import Group, Turn, Write


@dataclass(slots=True)
class AfterCommit(Write):
    """Writes nothing. The journal's observer calls `callback` if the transition commits."""

    turn = Turn.OUTBOX
    needs_answers = False

    callback: Callable[[], None]

    def size(self) -> int:
        return 0

    @classmethod
    async def apply(cls, group: Group, writes: Sequence[Self]) -> Iterable[Self]:
        return ()


class CommitObserver:
    """Is told the outcome of a journal's transactions. This base class ignores them."""

    def committed(self, writes: Sequence[Write], transitions: int, duration_s: float) -> None:
        """A transaction has committed. Must not raise."""

    def refused(self, error: Exception) -> None:
        """One transition was not written."""
