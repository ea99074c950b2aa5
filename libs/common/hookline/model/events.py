"""Events: what starts a batch, in one form for every kind of trigger."""

from typing import Literal, Self

from msgspec import Struct
from msgspec.structs import asdict, replace

from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import LimitError
from hookline.model.ids import derived_id
from hookline.model.traces import AT_ROOT, Sampling, Trace
from hookline.model.values import Json, JsonObject, same_json

OWN_PREFIX = "hookline."
RECORD_PREFIX = "hookline.record."
BATCH_FAILED = "hookline.batch.failed"
SCHEDULE_DISABLED = "hookline.schedule.disabled"
CONNECTION_DOWN = "hookline.connection.down"
CONNECTION_UP = "hookline.connection.up"
MOST_DEPTH = 16

Change = Literal["created", "updated", "deleted", "published", "unpublished"]
TriggerKind = Literal["event", "record", "web", "operation", "schedule", "job", "manual"]


def check_depth(chain: tuple[str, ...], job: str) -> None:
    """Raises a LimitError if the chain of jobs is too long to start one more."""
    if len(chain) > MOST_DEPTH:
        raise LimitError(
            f"the depth limit of {MOST_DEPTH} is reached: {' > '.join((*chain, job))}",
            diagnosis=Diagnosis(ErrorCode.LIMIT, "the chain of jobs is past the depth limit"),
        )


class Stored(Struct, frozen=True, omit_defaults=True):
    """The base of what is written to the log or the bus. A field may be added, with a default; none may change."""


class WebRequest(Stored, frozen=True):
    job: str
    method: str
    path: str
    params: dict[str, str]
    query: JsonObject
    headers: dict[str, str]
    body: str | None


class RecordChange(Stored, frozen=True):
    kinds: tuple[Change, ...]
    record: JsonObject
    previous: JsonObject | None = None
    imported: bool = False
    maybe_changed: tuple[str, ...] = ()  # fields that are null or unknown in an update with no previous data

    @property
    def entity(self) -> str:
        return str(self.record["entity"])

    def changed_fields(self) -> list[str]:
        """Without the previous data, every field that has a value counts as changed."""
        now, before = self.record["data"], self.previous["data"] if self.previous else {}
        changed = [name for name in now | before if not same_json(now.get(name), before.get(name))]
        return [*changed, *self.maybe_changed]


class Caller(Stored, frozen=True):
    job: str
    batch: str
    action: str
    title: str | None = None
    element: str | None = None  # its stream, if the action is inside a loop
    labels: dict[str, str] = {}  # of its batch, which passes them on
    wake_priority: int | None = None  # set if the stream is to be woken when the batch that it called ends


class InRun(Stored, frozen=True):
    """A batch's place in a run."""

    id: str
    scheduled_at: int
    index: int | None = None  # the wrap-up has none
    as_elements: bool = False  # the event's data is a list, and the job's actions run for each of its items


class Match(Stored, frozen=True):
    """Why a job whose trigger fits an event ran, or did not."""

    job: str
    batch: str | None = None
    reason: str | None = None
    labels: dict[str, str] = {}


class Event(Stored, frozen=True, tag="event", tag_field="message"):
    tenant: str
    trigger: TriggerKind
    type: str
    at: int
    trace_id: str
    id: str | None = None  # a manual run and a call from a job have none
    data: Json = None
    sealed: str | None = None  # the real data, encrypted, when `data` is its mask
    source: str | None = None
    actor: str | None = None
    request: WebRequest | None = None
    change: RecordChange | None = None
    caller: Caller | None = None
    chain: tuple[str, ...] = ()  # the jobs that led here, first to last
    muted: bool = False  # it descends from one of Hookline's own events, so its batches raise none
    parent_span: str | None = None
    process: str | None = None  # set for a before job: the event has not happened yet
    settled: tuple[Match, ...] = ()  # synchronous jobs, matched where the write was made
    run: InRun | None = None
    sampling: Sampling = AT_ROOT
    attributes: JsonObject | None = None  # what the sender says about the event, beside its data
    warnings: tuple[str, ...] = ()  # of its trigger's templates, for the batch that it starts
    rerun_of: str | None = None  # the batch that had it before
    replayed: bool = False

    @property
    def trace(self) -> Trace:
        return Trace(self.trace_id, self.parent_span, self.sampling)

    def in_trace(self, trace: Trace) -> "Event":
        return replace(self, trace_id=trace.id, parent_span=trace.parent_span, sampling=trace.sampling)

    @property
    def payload(self) -> Json:
        return self.change.record["data"] if self.change else self.data

    @property
    def names(self) -> list[str]:
        """What it says that it is about: its record's id, and its `subject`."""
        named = [self.change.record["id"]] if self.change else []
        if self.attributes and type(subject := self.attributes.get("subject")) in (str, int) and subject != "":
            named.append(str(subject))
        return named

    @property
    def counted_in(self) -> InRun | None:
        """The place in a run that its batch takes. A rerun sees the same run, but is no part of it."""
        return None if self.rerun_of else self.run

    @property
    def ordering_key(self) -> str | None:
        """Events that share one are dispatched in order."""
        return derived_id(self.tenant, self.change.entity, self.change.record["id"]) if self.change else None


class FirstOfGroup(Event, frozen=True):
    """The event of a batch that has several. It is made from the batch's state, and never stored."""

    group: tuple[Event, ...] = ()

    @classmethod
    def of(cls, group: tuple[Event, ...]) -> Self:
        return cls(**asdict(group[0]), group=group)


class Dispatched(Stored, frozen=True):
    event: Event
    matches: list[Match]

    @property
    def labels(self) -> list[tuple[str, str]]:
        """Those of each job whose trigger fits, and of the batch that caused it. A name may have several values."""
        own = [label for match in self.matches for label in match.labels.items()]
        return list(dict.fromkeys([*own, *self.event.caller.labels.items()] if self.event.caller else own))
