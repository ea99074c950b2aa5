"""What a change of a batch's state adds to its tenant's totals."""

from typing import NamedTuple

from hookline.engine.consequences import is_ending
from hookline.engine.state import State
from hookline.model.entries import Status


class Counts(NamedTuple):
    created: int = 0
    retried: int = 0
    ended: int = 0  # a batch that is retried ends again
    errors: int = 0

    @property
    def backlog_growth(self) -> int:
        return self.created + self.retried - self.ended

    def plus(self, other: "Counts") -> "Counts":
        return Counts(*map(int.__add__, self, other))


_CREATED, _RETRIED, _ENDED, _FAILED = Counts(created=1), Counts(retried=1), Counts(ended=1), Counts(ended=1, errors=1)


def counts_between(before: State | None, after: State, now_ms: int) -> list[tuple[int, Counts]]:
    """Each with the time at which it counts. `before` is None for a batch that this commit creates."""
    found = [] if before else [(after.origin.at, _CREATED)]
    if before and before.has_ended and before.round != after.round:
        found.append((after.finished_at or now_ms, _RETRIED))
    if is_ending(before, after):
        assert after.finished_at is not None
        found.append((after.finished_at, _FAILED if after.status is Status.ERROR else _ENDED))
    return found
