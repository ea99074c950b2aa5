"""The spans of a batch or an element, read from its log: each is made by the entry that ends it."""

from collections.abc import Iterator, Sequence

from hookline.adapters.telemetry.calls import describe_call, describe_result
from hookline.adapters.telemetry.causes import Cause, cause_of
from hookline.adapters.telemetry.spans import Attributes, Span
from hookline.adapters.telemetry.stream_changes import StreamChange, action_span, job_of, stream_span
from hookline.engine.evolve import evolve, fold, initial
from hookline.engine.state import ActionState, State
from hookline.model.entries import (
    ENDED,
    ActionEnded,
    ActionStarted,
    ActionWaiting,
    AttemptFailed,
    BatchCreated,
    CallHeld,
    Cancelling,
    CancelOnSet,
    Deferred,
    ElementCreated,
    Ended,
    Entry,
    Held,
    Paused,
    Polled,
    Released,
    Resumed,
    Retried,
    Started,
    Status,
    Warned,
)
from hookline.model.error_codes import PROCESS_DIED
from hookline.model.ids import batch_of
from hookline.model.times import format_time
from hookline.model.traces import Trace, span_id

_OF_AN_ACTION = (ActionEnded, ActionStarted, AttemptFailed, Polled, CallHeld, ActionWaiting)


def failure_of(state: State) -> Cause | None:
    return cause_of(state.error.diagnosis) if state.error else None


class StreamSpans:
    def __init__(self, change: StreamChange, trace: Trace) -> None:
        self._change = change
        self._stream = change.stream
        self._trace = trace
        self._within_round: dict[int, Trace] = {}
        self._log: Sequence[Entry] = [*change.earlier, *change.entries]
        self._job = job_of(change.after, change.in_loop)
        self._about: dict[str, str | int] = {
            "hookline.tenant": change.tenant,
            "hookline.job.name": self._job,
            "hookline.batch.id": batch_of(change.stream),
        }
        if change.in_loop:
            self._about["hookline.element"] = change.stream.partition("/")[2]

    def of_commit(self) -> Iterator[Span]:
        return self._from(len(self._change.earlier), self._change.before)

    def of_round(self) -> Iterator[Span]:
        """All spans of the current round, for a stream that was not traced until it failed."""
        first = self._round_start(len(self._log) - 1)
        return self._from(first, fold(self._log[:first]) if first else None)

    def _from(self, first: int, before: State | None) -> Iterator[Span]:
        last = len(self._log) - 1
        for place, entry in enumerate(self._log[first:], first):
            after = self._change.after if place == last else evolve(before, entry) if before else initial(entry)
            if before:
                if wait := _wait_after(self._last_before(place)):
                    yield from self._waited(place, before, *wait)
                yield from self._ended(place, before, after)
            before = after
        if before and not before.has_ended:
            yield from self._markers(before)

    def _ended(self, place: int, before: State, after: State) -> Iterator[Span]:
        entry = self._log[place]
        if isinstance(entry, _OF_AN_ACTION):
            if (call := before.actions.get(entry.action)) and call.process:
                yield self._attempt(place, before, call, after.actions[entry.action])
            if isinstance(entry, ActionEnded):
                yield self._action(place, before, after.actions[entry.action])
        elif isinstance(entry, Ended):
            for action in before.actions.values():
                if action.process:
                    yield self._attempt(place, before, action, after.actions[action.name])
                if action.status not in ENDED:
                    yield self._action(place, before, after.actions[action.name])
            yield self._whole(place, after)

    def _whole(self, place: int, state: State) -> Span:
        origin, failure = state.origin, failure_of(state)
        about = self._about | {"hookline.status": state.status.value, "hookline.round": state.round}
        about["hookline.job.version"] = state.job_version
        if isinstance(origin, BatchCreated):
            name = f"batch {self._job}"
            about["hookline.trigger"] = origin.event.trigger
            if state.group:
                about["hookline.group.events"] = len(state.group)
            if origin.event.rerun_of:
                about["hookline.rerun_of"] = origin.event.rerun_of
            if origin.event.replayed:
                about["hookline.replayed"] = "true"
            if origin.event.run:
                about["hookline.run.id"] = origin.event.run.id
        else:
            name = f"element {self._job}"
        if failure and state.error and state.error.action:
            about["hookline.action.name"] = state.error.action
            failure = failure._replace(description=f"{state.error.action}: {failure.description}")
        began, ended = self._log[self._round_start(place)].at, self._log[place].at
        return Span(self._trace, stream_span(self._stream, state), name, began, ended, about, failure=failure)

    def _action(self, place: int, state: State, action: ActionState) -> Span:
        began, last = action.started_at, self._last_before(place)
        if action.name not in state.actions and not (isinstance(last, ActionEnded) and last.followers):
            began = last.at  # it has this one entry
        about = {**self._about_action(action), "hookline.status": action.status.value, **describe_result(action)}
        about["hookline.action.attempts"] = action.attempts
        return Span(
            self._within(state),
            action_span(self._stream, state, action.name),
            f"{action.type} {action.name}",
            began,
            self._log[place].at,
            about,
            failure=cause_of(action.diagnosis) if action.status is Status.ERROR else None,
        )

    def _attempt(self, place: int, state: State, call: ActionState, outcome: ActionState) -> Span:
        entry, failure = self._log[place], None
        if isinstance(entry, AttemptFailed | CallHeld) or outcome.status is Status.ERROR:
            failure = cause_of(outcome.diagnosis)
        elif outcome.process not in (None, call.process):
            failure = cause_of(PROCESS_DIED)
        began = next(each.at for each in reversed(self._log[:place]) if isinstance(each, ActionStarted))
        name, about = describe_call(call, outcome, failure)
        if isinstance(entry, Polled):
            about = {**about, "http.response.status_code": entry.status}
        return Span(
            self._trace.under(action_span(self._stream, state, call.name)),
            action_span(self._stream, state, call.name, call.attempts),
            name,
            began,
            entry.at,
            {**self._about_action(call), "hookline.attempt": call.attempts, **about},
            "CLIENT",
            failure,
        )

    def _waited(self, place: int, state: State, name: str, until: int | None) -> Iterator[Span]:
        """The time between the last entry and this one, if nothing ran in it."""
        last, now = self._last_before(place), self._log[place].at
        if now <= last.at or isinstance(self._log[place], Warned):
            return
        trace, about = self._place_of_wait(last, state)
        over = min(until or now, now)
        yield Span(trace, span_id(f"{self._stream} {place} wait"), name, last.at, over, about)
        if over < now:
            yield Span(trace, span_id(f"{self._stream} {place} late"), "queued", over, now, about)

    def _markers(self, state: State) -> Iterator[Span]:
        """Spans of no length that show a batch under way, since its other spans appear only when they end."""
        last, place = self._last_before(len(self._log)), len(self._log)
        wait = _wait_after(last)
        if wait and (wait[1] or isinstance(last, Held | Paused | CallHeld)):
            trace, about = self._place_of_wait(last, state)
            about = {**about, "hookline.until": format_time(wait[1]) or ""} if wait[1] else about
            yield Span(trace, span_id(f"{self._stream} {place} sign"), f"begin {wait[0]}", last.at, last.at, about)
        elif not self._change.in_loop and (self._change.before is None or self._change.before.has_ended):
            at, sign = self._change.entries[0].at, span_id(f"{self._stream} {place} sign")
            yield Span(self._trace, sign, f"create {self._job}", at, at, self._about, "PRODUCER")

    def _place_of_wait(self, last: Entry, state: State) -> tuple[Trace, Attributes]:
        if isinstance(last, ActionWaiting | AttemptFailed | Polled | CallHeld | Resumed):
            parent = action_span(self._stream, state, last.action)
            return self._trace.under(parent), self._about_action(state.actions[last.action])
        return self._within(state), self._about

    def _within(self, state: State) -> Trace:
        """The trace under the stream's own span."""
        if state.round not in self._within_round:
            self._within_round[state.round] = self._trace.under(stream_span(self._stream, state))
        return self._within_round[state.round]

    def _about_action(self, action: ActionState) -> Attributes:
        return self._about | {"hookline.action.name": action.name, "hookline.action.type": action.type}

    def _last_before(self, place: int) -> Entry:
        while isinstance(last := self._log[place - 1], Warned):
            place -= 1
        return last

    def _round_start(self, place: int) -> int:
        while place and type(self._log[place - 1]) not in (Ended, Released):
            place -= 1
        return place


def _wait_after(entry: Entry) -> tuple[str, int | None] | None:
    """What the stream does from this entry until the next, and until when it was meant to."""
    match entry:
        case ActionEnded() | ActionStarted() | Started() | ElementCreated():
            return None
        case BatchCreated() | CancelOnSet() | Resumed():
            return "queued", None
        case Held(gates=gates):
            return f"gate {gates[0].kind}", None
        case Paused():
            return "paused", None
        case Ended(holds=True):
            return "holding", None
        case ActionWaiting():
            return entry.awaited.span_name, entry.until
        case AttemptFailed() | Retried() if entry.retry_at:
            return "backoff", entry.retry_at
        case Polled():
            return "between polls", entry.retry_at
        case CallHeld():
            return f"connection {entry.connection}", None
        case Deferred():
            return "deferred", entry.retry_at
        case Cancelling():
            return "cancelling", None
        case Retried():
            return "queued", None
    return None
