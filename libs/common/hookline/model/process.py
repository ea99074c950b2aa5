"""The decision that before jobs make about one record write or operation. The API calls it a process."""

from typing import Literal

from typing_extensions import TypedDict

from hookline.model.definition import Definition
from hookline.model.entries import VerdictStatus
from hookline.model.events import Event, Stored
from hookline.model.fields import Name
from hookline.model.records import Record
from hookline.model.times import DAY_MS, format_time

PROCESS_ENDED = "hookline.process.ended"
MOST_DEFERRED_MS = 7 * DAY_MS
MOST_ROUNDS = 1_000


def process_has_ended(process: str) -> str:
    """Why a before job's batch does not run again."""
    return f"this batch's failure ended process {process}, which cannot be taken up again; ask anew"


class Operation(Definition):
    kind: Literal["operation"] = "operation"
    name: Name
    description: str | None = None


class ProcessView(TypedDict):
    """What before jobs decided about a write or an operation, as the API and events show it."""

    id: str
    operation: str
    status: VerdictStatus
    reason: str | None
    redirect: str | None
    batches: list[str]
    entity: str | None
    record: str | None
    event_id: str | None
    created_at: str
    finished_at: str | None


class Process(Stored, frozen=True):
    id: str
    event: Event  # the write or operation that is being decided
    jobs: tuple[str, ...]  # the before jobs yet to be asked, in order
    before: Record | None = None
    after: Record | None = None
    revision: int = 0
    status: VerdictStatus = "deferred"  # until it is decided
    batches: tuple[str, ...] = ()
    reason: str | None = None
    redirect: str | None = None
    has_waited: bool = False  # the caller was answered "deferred"
    is_stale: bool = False  # rejected only because another write to the record came first
    ended_at: int | None = None
    event_id: str | None = None  # of the write once applied, or of the operation once complete
    followers: tuple[str, ...] = ()  # the applied write's synchronous batches

    @property
    def operation(self) -> str:
        return f"record.{self.event.change.kinds[0]}" if self.event.change else self.event.type

    @property
    def record(self) -> Record | None:
        return self.after or self.before

    def as_json(self) -> ProcessView:
        return {
            "id": self.id,
            "operation": self.operation,
            "status": self.status,
            "reason": self.reason,
            "redirect": self.redirect,
            "batches": list(self.batches),
            "entity": self.record.entity if self.record else None,
            "record": self.record.id if self.record else None,
            "event_id": self.event_id,
            "created_at": format_time(self.event.at),
            "finished_at": format_time(self.ended_at),
        }
