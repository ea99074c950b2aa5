"""Flow control: which events share a batch, which batch of a burst runs, how many run, and how often they start."""

from typing import Literal, NamedTuple

from pydantic import Field, ValidationInfo, field_validator

from hookline.model.definition import Definition
from hookline.model.events import Stored
from hookline.model.fields import Template

GateKind = Literal["group", "debounce", "concurrency", "throttle"]

PAUSED_REASON = "pause: the job is paused"

MOST_PERMITS = 1_000_000
MOST_IN_GROUP = 1_000
MOST_SECONDS = 366 * 86_400


class Concurrency(Definition):
    limit: int = Field(ge=1, le=MOST_PERMITS)
    key: Template | None = None
    on_error: Literal["release", "hold"] = Field(default="release", description="Whether a failure keeps its place")


class Throttle(Definition):
    limit: int = Field(ge=1, le=MOST_PERMITS)
    per_seconds: float = Field(gt=0, le=MOST_SECONDS)
    key: Template | None = None


class Debounce(Definition):
    seconds: float = Field(gt=0, le=MOST_SECONDS)
    key: Template | None = None
    max_seconds: float | None = Field(default=None, gt=0, le=MOST_SECONDS, description="The longest that a burst waits")

    @field_validator("max_seconds")
    @classmethod
    def _is_no_shorter(cls, most: float | None, info: ValidationInfo) -> float | None:
        if most is not None and most < (seconds := info.data.get("seconds", 0)):
            raise ValueError(f"must be at least seconds, which is {seconds:g}")
        return most


class Grouping(Definition):
    size: int = Field(ge=1, le=MOST_IN_GROUP, description="The most events in one batch")
    seconds: float = Field(gt=0, le=MOST_SECONDS, description="The longest that an event waits for others")
    key: Template | None = None


class Control(NamedTuple):
    """One of a job's `debounce`, `concurrency` and `throttle` settings, in a form that all three share."""

    kind: GateKind
    key: str | None
    permits: int
    seconds: float
    most_seconds: float = 0


class Gate(Stored, frozen=True):
    """One of a job's controls, or its `group`, for one rendered key."""

    kind: GateKind
    id: str
    key: str  # as it may be shown
    permits: int = 1
    period_ms: int = 0
    most_ms: int = 0  # a debounce's `max_seconds`, if it has any

    @property
    def reason(self) -> str:
        """What a batch that is held at this gate waits for."""
        of_key = f" for the key {self.key!r}" if self.key else ""
        if self.kind == "group":
            return f"group: {self.permits:,} events{of_key}, or {self.period_ms / 1000:g} s after the first"
        if self.kind == "debounce":
            at_most = f", or {self.most_ms / 1000:g} s after the burst began" if self.most_ms else ""
            return f"debounce: {self.period_ms / 1000:g} s without a newer batch{of_key}{at_most}"
        if self.kind == "concurrency":
            return f"concurrency: one of the {self.permits:,} places{of_key}"
        return f"throttle: one of the {self.permits:,} starts in {self.period_ms / 1000:g} s{of_key}"
