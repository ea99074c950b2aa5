"""Where a batch or an element stands."""

from msgspec import Struct

from hookline.model.entries import (
    ENDED,
    BatchCreated,
    ElementCreated,
    ElementsRetried,
    Failure,
    Resumed,
    Status,
    Stop,
    Verdict,
    Warned,
)
from hookline.model.error_codes import Diagnosis
from hookline.model.gates import Gate
from hookline.model.times import DAY_MS
from hookline.model.values import Json
from hookline.model.waiting import Awaited, ForPerson, ForTime


class ActionState(Struct, frozen=True):
    name: str
    type: str
    status: Status
    started_at: int
    finished_at: int | None = None
    attempts: int = 0
    failures: int = 0  # attempts known to have failed; one cut off by a crash is not among them
    process: str | None = None  # set while an outside call is open
    request: Json = None
    child: str | None = None
    deadline: int | None = None
    result: Json = None
    sealed: str | None = None
    error: str | None = None
    diagnosis: Diagnosis | None = None
    stop: Stop | None = None
    content: str | None = None
    awaited: Awaited | None = None  # what it last began to wait for, until that has come
    waiting_seq: int = 0  # of the entry with which it last began to wait
    answer: Resumed | None = None

    @property
    def for_person(self) -> bool:
        return isinstance(self.awaited, ForPerson)


class State(Struct, frozen=True):
    origin: BatchCreated | ElementCreated
    job_version: int
    seq: int = 1
    status: Status = Status.QUEUED
    actions: dict[str, ActionState] = {}  # in the order they started
    started_at: int | None = None
    finished_at: int | None = None
    deadline: int | None = None
    attended: bool = False
    retry_at: int | None = None  # nothing runs before then
    round: int = 1
    retries: int = 0  # in this round
    attempts: int = 0
    error: Failure | None = None
    reason: str | None = None
    warnings: tuple[Warned, ...] = ()
    gates: tuple[Gate, ...] = ()  # it stands at the first
    slot: Gate | None = None  # the concurrency gate that it has joined, and leaves when it ends
    verdict: Verdict | None = None
    deferrals: int = 0
    redo: tuple[str, ...] = ()  # forgotten when a deferred job begins again
    followers: tuple[str, ...] = ()  # of the action that ended last
    retried_loops: tuple[ElementsRetried, ...] = ()  # whose actions are yet to be recounted

    @property
    def has_ended(self) -> bool:
        return self.status in ENDED

    @property
    def awaited(self) -> Awaited | None:
        """None unless it is waiting. A deferral is no action's wait, and is for a time."""
        if self.status is not Status.WAITING:
            return None
        return next((each.awaited for each in self.actions.values() if each.status is Status.WAITING), ForTime())

    @property
    def batch(self) -> BatchCreated:
        assert isinstance(self.origin, BatchCreated)
        return self.origin

    def occasion(self, action: str, handles_failure: bool) -> str:
        """The action's name, marked when it runs afresh and not as a retry: after a deferral, or for a new failure."""
        if self.deferrals:
            action = f"{action}~d{self.deferrals}"
        return f"{action}~{self.round}" if handles_failure and self.round > 1 else action

    @property
    def delete_at(self) -> int | None:
        """When a batch is no longer wanted."""
        if self.finished_at is None:
            return None
        persistence = self.batch.persistence
        is_kept = persistence == "all" or (persistence == "errors" and self.status is Status.ERROR)
        if not is_kept or any(action.stop and action.stop.clean_up for action in self.actions.values()):
            return self.finished_at
        return self.finished_at + self.batch.keep_days * DAY_MS

    @property
    def is_unfinished_work(self) -> bool:
        """Whether a retry of its loop would run this element: it failed, or was skipped before it could start."""
        return self.status is Status.ERROR or (self.status is Status.SKIPPED and self.started_at is None)
