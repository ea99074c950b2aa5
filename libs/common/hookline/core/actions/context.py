"""What a running action can see and do."""

from collections.abc import Sequence
from math import ceil
from typing import TypeVar, cast

from hookline.adapters.telemetry.stream_changes import action_span
from hookline.adapters.telemetry.traceparent import format_traceparent
from hookline.core.actions.outcomes import ActionError, Done
from hookline.core.actions.tools import ActionTools
from hookline.core.journal.writes import Write
from hookline.core.loops.items import Items
from hookline.core.streams.frame import Frame
from hookline.core.streams.inline import InlineRunner
from hookline.core.streams.stream import Stream
from hookline.core.streams.warnings import pass_on_warnings, warn
from hookline.engine.decide import Perform
from hookline.engine.loops import Loop
from hookline.engine.state import ActionState, State
from hookline.language.templates import Escape, Rendered, Renderer
from hookline.model.entries import ActionStarted, BatchCreated, BranchAction, Status
from hookline.model.error_codes import ErrorCode
from hookline.model.events import Caller
from hookline.model.fields import NumberTemplate, whole_number
from hookline.model.ids import batch_of, derived_id, is_element
from hookline.model.masking import spellings
from hookline.model.times import NEVER
from hookline.model.traces import Trace
from hookline.model.values import MASK, Json, JsonObject

QUOTED_CHARACTERS = 300

Part = TypeVar("Part")


class ActionContext:
    def __init__(
        self, step: Perform, stream: Stream, frame: Frame, render: Renderer, inline: InlineRunner, tools: ActionTools
    ) -> None:
        action = step.action
        self.tenant = stream.tenant
        self.job = frame.job
        self.render = render
        self.inline = inline
        self.http = tools.http
        self.connections = tools.connections
        self.clock = stream.store.clock
        self.limits = stream.store.limits
        self.catalog = frame.catalog
        self.event = frame.parent.batch.event
        self.previous = stream.state.actions.get(action.name)  # None the first time
        self.deadline = frame.parent.deadline or stream.state.deadline  # set in a synchronous job
        self.secrets: list[str] = []  # texts that this action derived from secrets; masked in its errors
        self.children: list[Stream] = []  # created in this action's next commit
        self.has_stored_secret = False  # whether it has written a secret into a file
        self.joined: tuple[BranchAction, ...] = ()  # kept with the action's end, whether it succeeds or fails
        self.call_name: tuple[str | int, ...] = ()  # tells apart calls that are not retries of each other
        self.unlogged_attempts = 0  # those of a held call since its last logged one
        self.tokens = 0  # that a model has taken in this attempt
        self._stream = stream
        self._frame = frame
        self._tools = tools
        self._action = action
        self._handles_failure = step.handling is not None

    def use(self, kind: type[Part]) -> Part:
        """The shared part of this type, such as `Records`. `Runtime` lists those that there are."""
        return cast(Part, self._tools.by_type[kind])

    @property
    def stream_id(self) -> str:
        """The element's id in a loop, and otherwise the batch's."""
        return self._stream.id

    @property
    def state(self) -> State:
        """The state of the batch or element, including the entries that are not yet committed."""
        return self._stream.state

    @property
    def priority(self) -> int:
        return self._stream.priority

    @property
    def attended(self) -> bool:
        """Whether the batch runs inside a request that waits for it."""
        return self._stream.state.attended

    @property
    def loop_element(self) -> Json:
        """The current element's item. None outside a loop."""
        element = self._frame.item_of(self._stream.state)
        return self.catalog.reveal(element.item, element.sealed) if element else None

    @property
    def loop_deadline(self) -> int:
        """When the element's loop times out. NEVER outside a loop."""
        return self._frame.loop.deadline if self._frame.loop else NEVER

    @property
    def pending_writes(self) -> Sequence[Write]:
        return self._stream.writes

    @property
    def batch_created(self) -> BatchCreated:
        return self._frame.parent.batch

    @property
    def batch_id(self) -> str:
        return batch_of(self._stream.id)

    @property
    def occasion(self) -> str:
        """The action's name, with a suffix if it runs afresh and not as a retry. See `State.occasion`."""
        return self._stream.state.occasion(self._action.name, self._handles_failure)

    @property
    def as_caller(self) -> Caller:
        job, element = self.job, self._stream.id if is_element(self._stream.id) else None
        return Caller(job.name, self.batch_id, self._action.name, job.title, element, self._frame.parent.batch.labels)

    @property
    def idempotency_key(self) -> str:
        """Distinct per batch, element and action; the same on every attempt, and after the database lost the batch."""
        stream, seed = self._stream.id, self.batch_created.key_seed
        if seed:
            stream = seed + stream.removeprefix(self.batch_id)
        return derived_id(stream, self.occasion, *self.call_name)

    @property
    def repeatable_id(self) -> str | None:
        """For what this attempt starts: the same if it is made again after the database lost it, where that can be."""
        attempt = self.state.round, self.state.retries, self.previous.attempts if self.previous else 0
        return self.batch_created.key_seed and derived_id(self.idempotency_key, *attempt)

    @property
    def trace(self) -> Trace:
        """The trace to pass to the batches, events and mail that the action starts."""
        stream = self._stream
        if self._stream.store.telemetry.tracer is None:
            return Trace(self.event.trace_id, self.event.parent_span, stream.trace.sampling)
        return stream.trace.under(action_span(stream.id, stream.state, self._action.name))

    @property
    def traceparent(self) -> str:
        """The header for this attempt's call. It names the attempt's span or, with tracing off, the upstream one."""
        stream, event, tracer = self._stream, self.event, self._stream.store.telemetry.tracer
        if tracer is None:
            parent = event.parent_span or self.batch_id[-16:]
            return format_traceparent(event.trace_id, parent, event.sampling.upstream is not False)
        attempt = (self.previous.attempts if self.previous else 0) + self.unlogged_attempts + 1
        span = action_span(stream.id, stream.state, self._action.name, attempt)
        return format_traceparent(event.trace_id, span, tracer.follows(stream.trace))

    @property
    def action_name(self) -> str:
        return self._action.name

    @property
    def action_type(self) -> str:
        return self._action.type

    @property
    def is_sensitive(self) -> bool:
        return self._action.sensitive

    @property
    def crashed(self) -> bool:
        """Whether the last attempt's process died with its call in flight."""
        return bool(self.previous and self.previous.process)

    def now_ms(self) -> int:
        return self.clock.now_ms()

    async def number(self, setting: str, written: int | NumberTemplate) -> int:
        """The value of a whole-number setting, which may be written as a template."""
        if isinstance(written, int):
            return written
        rendered = await self.render.text(setting, written)
        try:
            return whole_number(rendered.value, written.allowed)
        except ValueError as error:
            raise ActionError(
                f"{setting} {error}" + ("" if rendered.secret else f", not {rendered.value!r:.60}"),
                code=ErrorCode.INVALID,
            ) from None

    async def render_file(self, template_file: str, escape: Escape | None = None) -> Rendered[str]:
        """Render a template file. Its name is a template too, so that data can choose among the tenant's files."""
        return await self.render_named_file(await self.render.line("template_file", template_file), escape)

    async def render_named_file(self, name: Rendered[str], escape: Escape | None = None) -> Rendered[str]:
        """As `render_file`, for a name that is already rendered."""
        path = name.value.removeprefix("/")
        if name.secret:
            self.secrets += spellings(path)
        content = await self.render.file("template_file", path, escape)
        return Rendered(content.value, content.secret or name.secret)

    def earlier(self, name: str) -> ActionState | None:
        """An action of this batch or element, or one that ran before the loop around it."""
        return self._stream.state.find(name) or self._frame.parent.results.get(name)

    def result_of(self, name: str) -> Rendered[Json]:
        """An earlier action's result. Raises an ActionError unless that action succeeded."""
        earlier = self.earlier(name)
        if earlier is None or earlier.status is not Status.SUCCESS:
            raise ActionError(
                f"action {name!r} has no result: it {f'is {earlier.status}' if earlier else 'has not run'}",
                code=ErrorCode.NOT_FOUND,
            )
        return Rendered(self.catalog.reveal(earlier.result, earlier.sealed), earlier.sealed is not None)

    def seal(self, value: Json) -> str:
        """Encrypts a value for this tenant."""
        return self._tools.vault.seal(self.tenant, value)

    def unseal(self, sealed: str) -> Json:
        return self._tools.vault.open(self.tenant, sealed)

    def excerpt(self, text: str) -> str:
        """The start of a server's reply, for a message. It is masked before it is cut, or half a secret could stay."""
        return " ".join(self.catalog.masked(text, self.secrets)[:QUOTED_CHARACTERS].split())

    def warn(self, message: str) -> None:
        warn(self._stream, self.catalog, self._action.name, self.catalog.masked(message, self.secrets))

    async def pass_on_warnings(self, loop: Loop) -> None:
        """Copy the warnings of a loop's elements to the batch or element that holds the loop."""
        await pass_on_warnings(self._stream, self.catalog, self.use(Items), loop)

    def write(self, *writes: Write) -> None:
        """Add database writes. They commit with the action's next entry, or not at all."""
        self._stream.writes += writes

    def start(self, *, child: str | None = None, deadline: int | None = None, expected: Done | None = None) -> None:
        """Open the action, which then outlasts this call of `run`. `expected` is kept as its result so far."""
        action = self._action
        result, sealed = self.as_logged(expected) if expected else (None, None)
        request = opened.request if (opened := self._stream.state.actions.get(action.name)) else None
        now, deadline = self.now_ms(), deadline and ceil(deadline)
        self._stream.record(
            ActionStarted(now, action.name, action.type, None, request, child, deadline, result, sealed)
        )

    def as_logged(self, done: Done) -> tuple[Json, str | None]:
        """The result as it may be shown and, if that has masks in it, the real one encrypted."""
        masked = MASK if self._action.sensitive else done.shown
        return (done.result, None) if masked is None else (masked, self.seal(done.result))

    def log_request(self, request: Json) -> None:
        """Keep what an action that makes no call has sent, as it may be shown."""
        action = self._action
        self._stream.record(ActionStarted(self.now_ms(), action.name, action.type, None, request))

    async def start_call(self, request: Json) -> None:
        """Commit that a call begins, with the request as it may be shown. Send nothing before this has returned."""
        action, process = self._action, self._tools.heartbeats.process
        self._stream.record(ActionStarted(self.now_ms(), action.name, action.type, process, request))
        await self.commit()

    async def start_repeated_call(self, request: JsonObject) -> None:
        """As `start_call`, for a call that may be made thousands of times. Its body is logged only if it changes."""
        action, process = self._action, self._tools.heartbeats.process
        before = self.previous.request if self.previous else None
        same_body = bool(before and request["body"] and request["body"] == before["body"])
        logged = {name: value for name, value in request.items() if not (same_body and name == "body")}
        self._stream.record(
            ActionStarted(self.now_ms(), action.name, action.type, process, logged, same_body=same_body)
        )
        await self.commit()

    def log_made_call(self, request: Json, began_at: int) -> None:
        """In place of `start_call`, once an attempt that only its connection knew of has been answered."""
        action, process = self._action, self._tools.heartbeats.process
        self._stream.record_made_call(
            ActionStarted(began_at, action.name, action.type, process, request, unlogged=self.unlogged_attempts)
        )

    async def commit(self) -> None:
        children, self.children = self.children, []
        await self._stream.commit(*children)
