"""Flow control: how many of a job's batches may run, how often they may start, and which of a burst runs."""

from typing import Literal, NamedTuple

from pydantic import Field

from hookline.model.definition import Definition
from hookline.model.events import Stored
from hookline.model.fields import Template

GateKind = Literal["debounce", "concurrency", "throttle"]

MOST_PERMITS = 1_000_000
MOST_SECONDS = 366 * 86_400


class Concurrency(Definition):
    limit: int = Field(ge=1, le=MOST_PERMITS)
    key: Template | None = None


class Throttle(Definition):
    limit: int = Field(ge=1, le=MOST_PERMITS)
    per_seconds: float = Field(gt=0, le=MOST_SECONDS)
    key: Template | None = None


class Debounce(Definition):
    seconds: float = Field(gt=0, le=MOST_SECONDS)
    key: Template | None = None


class Control(NamedTuple):
    """One of a job's `debounce`, `concurrency` and `throttle` settings, in a form that all three share."""

    kind: GateKind
    key: str | None
    permits: int
    seconds: float


class Gate(Stored, frozen=True):
    """One of a job's controls, for one rendered key."""

    kind: GateKind
    id: str
    key: str  # as it may be shown
    permits: int = 1
    period_ms: int = 0

    @property
    def reason(self) -> str:
        """What a batch that is held at this gate waits for."""
        of_key = f" for the key {self.key!r}" if self.key else ""
        if self.kind == "debounce":
            return f"debounce: {self.period_ms / 1000:g} s without a newer batch{of_key}"
        if self.kind == "concurrency":
            return f"concurrency: one of the {self.permits:,} places{of_key}"
        return f"throttle: one of the {self.permits:,} starts in {self.period_ms / 1000:g} s{of_key}"
