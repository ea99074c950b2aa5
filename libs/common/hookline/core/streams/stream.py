"""A stream in memory: its state, and the entries and writes that its next commit will carry."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple, Self, assert_never

from msgspec.structs import replace

from hookline.adapters.blobs.payloads import batch_folder
from hookline.adapters.telemetry.stream_changes import InLoop, StreamChange, stream_span, trace_of
from hookline.core.audit.entries import Audit
from hookline.core.connections.changes import ChangeConnection
from hookline.core.connections.state import CallKey
from hookline.core.gates.gates import ChangeGate, MemberKey
from hookline.core.gates.groups import ChangeGroup
from hookline.core.gates.leaving import FreePlace
from hookline.core.journal.loose_blobs import ExpectBlob, KeepBlob
from hookline.core.journal.outages import OUTAGE_PAUSE_MS
from hookline.core.journal.outbox import Send, SetTimer
from hookline.core.journal.writes import Write
from hookline.core.loops.items import note_warned
from hookline.core.loops.rows import ChangeLoop
from hookline.core.runs.rows import ChangeRun
from hookline.core.streams.announcing import announce
from hookline.core.streams.endings import NoteEnding
from hookline.core.streams.log import Append
from hookline.core.streams.projections import project
from hookline.core.streams.store import StreamStore
from hookline.core.subscriptions.meeting import resubscribe
from hookline.core.totals.counting import Count, Ending
from hookline.engine.consequences import (
    AnnounceFailure,
    Consequence,
    CountInLoop,
    CountInRun,
    DropTimer,
    LeaveConnection,
    LeaveGate,
    NoteWarnings,
    Resubscribe,
    WakeCaller,
    consequences,
    is_ending,
)
from hookline.engine.counts import counts_between, work_between
from hookline.engine.evolve import evolve, fold, initial
from hookline.engine.runs import batch_moved
from hookline.engine.state import ActionState, State
from hookline.model.actor import Actor
from hookline.model.codec import encode_if_quick
from hookline.model.entries import (
    ActionEnded,
    ActionStarted,
    ActionWaiting,
    AttemptFailed,
    BatchCreated,
    CallHeld,
    ElementCreated,
    Ended,
    Entry,
    Failure,
    Polled,
    Warned,
)
from hookline.model.errors import UnavailableError
from hookline.model.events import BATCH_FAILED
from hookline.model.gates import Gate
from hookline.model.ids import batch_of, owner_of
from hookline.model.messages import MEDIUM, PRIORITIES, Wake
from hookline.model.traces import Trace
from hookline.model.values import Json
from hookline.sharing.heavy import encode_in_turn


class CallOutcome(NamedTuple):
    """The uncommitted outcome of an outside call. It is kept across attempts, so that the call is not made again."""

    call: ActionState
    entries: Sequence[Entry]  # the one that closes the call, and its action's warnings


class Stream:
    def __init__(self, store: StreamStore, tenant: str, stream_id: str, state: State, log: Sequence[Entry]) -> None:
        """`log` is what has been committed: nothing, for a new stream."""
        self.store = store
        self.tenant = tenant
        self.id = stream_id
        self.state = state
        self.writes: list[Write] = []
        self.in_loop: InLoop | None = None  # set by whoever runs an element
        self.batch_priority = MEDIUM  # likewise
        self.event_tag: str | None = None  # the same in the new batches of one event, so that readers share a copy
        self._is_calling = False  # its last commit opened an outside call
        self._log = log
        self._saved = state if log else None
        self._entries: list[Entry] = [] if log else [state.origin]
        self._blobs: dict[int, str] = {}  # of large entries, by place; every attempt at a commit uses the same
        self._wake_at: int | None = None
        self._may_have_timer = state.seq > 1

    @classmethod
    def create(cls, store: StreamStore, tenant: str, stream_id: str, origin: BatchCreated | ElementCreated) -> Self:
        return cls(store, tenant, stream_id, initial(origin), ())

    @classmethod
    async def load(cls, store: StreamStore, tenant: str, stream_id: str) -> Self | None:
        entries = await store.log.read(tenant, stream_id)
        return cls(store, tenant, stream_id, fold(entries), entries) if entries else None

    def now_ms(self) -> int:
        return self.store.clock.now_ms()

    def record(self, entry: Entry) -> None:
        self.state = evolve(self.state, entry)
        self._entries.append(entry)

    def record_made_call(self, entry: ActionStarted) -> None:
        """For a call that has been answered already, so that the next commit must not be given up."""
        self.record(entry)
        self._is_calling = True

    @property
    def committed_seq(self) -> int:
        return len(self._log)

    @property
    def last_uncommitted(self) -> Entry | None:
        return self._entries[-1] if self._entries else None

    def amend_end(self, end: Ended) -> None:
        """Put this in the place of the `Ended` that has just been recorded."""
        self._entries.pop()
        self._blobs.pop(len(self._entries), None)
        self.state = replace(self.state, seq=self.state.seq - 1)
        self.record(end)

    @property
    def trace(self) -> Trace:
        return trace_of(self.state.origin, self.in_loop)

    @property
    def priority(self) -> int:
        origin = self.state.origin
        return PRIORITIES.index(origin.priority) if isinstance(origin, BatchCreated) else MEDIUM

    @property
    def _wake(self) -> Wake:
        return Wake(self.tenant, self.id, self.priority)

    def member_of(self, gate: Gate) -> MemberKey:
        joined_in = self.state.slot_round if gate.kind == "concurrency" else self.state.round
        return MemberKey(self.tenant, self.id, gate.id, joined_in)

    def audit(self, actor: Actor, action: str, /, **detail: Json) -> None:
        """Note a command on this batch in the audit log, with the next commit."""
        self.writes.append(
            Audit(self.tenant, actor, action, f"batches/{self.id}", {"job": self.state.batch.job, **detail})
        )

    def enqueue(self) -> None:
        """Have a worker take it up after the next commit."""
        self.writes.append(Send.of(self._wake))

    def wake_at(self, at_ms: int) -> None:
        self._wake_at = at_ms

    def timer_removal(self) -> SetTimer | None:
        """The write that removes the stream's timer.

        None if it cannot have one, which saves most batches a statement.
        """
        return SetTimer(self.id, self._wake, None) if self._may_have_timer else None

    @property
    def call_outcome(self) -> CallOutcome | None:
        saved_actions = self._saved.actions.values() if self._saved else ()
        held = self._saved.held if self._saved else None
        is_open = (action for action in saved_actions if action.process or (held and held.action == action.name))
        if (call := next(is_open, None)) is None:
            return None

        def is_of_call(entry: Entry) -> bool:
            return (
                isinstance(entry, ActionEnded | AttemptFailed | Polled | CallHeld | ActionWaiting | Warned)
                and entry.action == call.name
            )

        # An attempt of a held call is logged only once it has been answered.
        opened = (
            0 if call.process else next((n for n, entry in enumerate(self._entries, 1) if _opens_call(entry)), None)
        )
        if opened is None:
            return None
        closing = list(takewhile(is_of_call, self._entries[opened:]))
        if all(isinstance(entry, Warned) for entry in closing):
            return None
        return CallOutcome(call, self._entries[:opened] + closing)

    def keep(self, outcome: CallOutcome) -> None:
        """Record an outcome from an earlier attempt, if its call is still open."""
        if self.state.actions.get(outcome.call.name) == outcome.call:
            for entry in outcome.entries:
                self.record(entry)

    async def commit(self, *others: "Stream") -> None:
        """Commit what is pending on this stream and on `others`, in one transition. After an error, load them again."""
        while True:
            try:
                if transition := [write for stream in (self, *others) for write in await stream.pending()]:
                    await self.store.journal.commit(transition)
                break
            except UnavailableError:
                if not self._is_calling:  # after an outside call, giving up would repeat the call
                    raise
                await self.store.clock.sleep_until(self.now_ms() + OUTAGE_PAUSE_MS)
        if self._entries:
            self._is_calling = _opens_call(self._entries[-1])
        for stream in (self, *others):
            stream._may_have_timer |= stream._wake_at is not None
            stream._log = [*stream._log, *stream._entries]
            stream._saved, stream._entries, stream.writes, stream._wake_at = stream.state, [], [], None
            stream._blobs.clear()

    async def pending(self) -> list[Write]:
        """The next commit: the new entries, the writes that were added, and the consequences of the new state."""
        if not self._entries and not self.writes and self._wake_at is None:
            return []
        bodies = [encode_if_quick(entry) or await self._pack(place, entry) for place, entry in enumerate(self._entries)]
        after = self._saved.seq if self._saved else 0
        writes = [Append(self.id, after, bodies, project(self.tenant, self.id, self.state)), *self.writes]
        writes += map(KeepBlob, self._blobs.values())
        change = StreamChange(self.tenant, self.id, self._log, self._entries, self._saved, self.state, self.in_loop)
        writes += self.store.telemetry.stream_changed(change)
        needed = consequences(self._saved, self.state)
        if self._wake_at is not None and DropTimer() not in needed:
            writes.append(SetTimer(self.id, self._wake, self._wake_at))
        for consequence in needed:
            if write := await _write_for(self, consequence):
                writes.append(write)
        return writes + self._for_totals()

    def _for_totals(self) -> list[Write]:
        before, after, now = self._saved, self.state, self.now_ms()
        work = work_between(before, after, self._entries)
        writes: list[Write] = [Count(self.tenant, now, work)] if work else []
        if isinstance(after.origin, BatchCreated):
            for at, counts in counts_between(before, after, now):
                ending = Ending.one(after.origin.job, after.bundle, counts.errors) if counts.ended else None
                writes.append(Count(self.tenant, at, counts, ending))
            if is_ending(before, after):
                writes += NoteEnding.if_unusual(self.tenant, self.id, after)
        return writes

    async def _pack(self, place: int, entry: Entry) -> str:
        folder = batch_folder(self.tenant, batch_of(self.id))
        tag = self.event_tag if entry is self.state.origin else None
        text, expect = await encode_in_turn(entry), partial(self._expect_blob, place)
        return await self.store.payloads.pack(text, folder, expect, tag, self._blobs.get(place))

    async def _expect_blob(self, place: int, key: str) -> None:
        """List a blob for the sweeper until its entry commits, which may never be. Then it goes with the batch."""
        await self.store.journal.commit([ExpectBlob(key)])
        self._blobs[place] = key


def _opens_call(entry: Entry) -> bool:
    return isinstance(entry, ActionStarted) and entry.process is not None


async def _write_for(stream: Stream, consequence: Consequence) -> Write | None:
    """The write that carries out one of the engine's consequences."""
    match consequence:
        case DropTimer():
            return stream.timer_removal()
        case CountInLoop(starts, ends_as, has_verdict, ends_loop):
            return ChangeLoop(
                stream.tenant,
                owner_of(stream.id),
                starts_element=starts,
                continues_element=ends_as is None or bool(stream.writes),
                ends_element=ends_as,
                has_verdict=has_verdict,
                ends_loop=ends_loop,
                batch_priority=stream.batch_priority,
            )
        case Resubscribe(added, dropped):
            return resubscribe(stream.tenant, stream.id, stream.priority, added, dropped)
        case WakeCaller(caller, priority):
            return Send.of(Wake(stream.tenant, caller, priority))
        case NoteWarnings(index):
            return note_warned(stream.tenant, owner_of(stream.id), index)
        case LeaveGate(gate) if gate.kind == "group":
            return ChangeGroup((stream.tenant, gate.id), stream.id, forgets_members=True)
        case LeaveGate(gate) if gate.kind == "concurrency":
            return FreePlace(stream.member_of(gate))
        case LeaveGate(gate):
            return ChangeGate(stream.member_of(gate))
        case LeaveConnection(action, connection):
            key = CallKey(stream.tenant, stream.id, action, connection)
            return ChangeConnection.of_call(key, lambda gate: gate.leave(key))
        case CountInRun(run_id, is_wrap_up, old, new):
            return ChangeRun(stream.tenant, run_id, lambda run: batch_moved(run, is_wrap_up, old, new))
        case AnnounceFailure(error):
            return await _announce_failure(stream, error)
        case _:
            assert_never(consequence)


async def _announce_failure(stream: Stream, error: Failure) -> Send:
    job = stream.state.batch.job
    data = {"batch": stream.id, "job": job, "error": error.as_shown()}
    trace = stream.trace.under(stream_span(stream.id, stream.state))
    return await announce(stream.store, stream.tenant, BATCH_FAILED, data, trace, job)
