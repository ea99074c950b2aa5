"""Takes one stream as far as it can go: decide, do, record, again."""

from math import ceil

import structlog
from msgspec.structs import replace

from hookline.adapters.telemetry.log_context import done_with, working_on
from hookline.core.actions.base import ActionType
from hookline.core.actions.context import ActionContext
from hookline.core.actions.looping import LoopingAction
from hookline.core.actions.outcomes import Done, Hold, Outcome, Pause, PollAgain, RefusedError, TryAgain, Wait
from hookline.core.actions.tools import ActionTools
from hookline.core.connections.state import CallKey
from hookline.core.gates.admission import Admission
from hookline.core.gates.holding import hold_if_failed
from hookline.core.journal.writes import ConflictError
from hookline.core.loops.rows import Loops
from hookline.core.runner.decisions import Decisions
from hookline.core.runner.ending import NOT_WRITTEN, Ending
from hookline.core.runner.recounting import recount_loops
from hookline.core.streams.batches import ATTENDED_GRACE_MS, end_by_conditions, start_batch
from hookline.core.streams.cancelling import called_winding_down, cancelling_event, record_cancel, wind_down
from hookline.core.streams.conflicts import LookAgainError
from hookline.core.streams.frame import Frame
from hookline.core.streams.inline import InlineRunner
from hookline.core.streams.scope import RunData, element_names, event_names
from hookline.core.streams.stream import Stream
from hookline.core.streams.warnings import warn_outside_actions
from hookline.engine.decide import End, Perform, Skip, Start, WindDown, decide
from hookline.engine.state import State
from hookline.language.templates import Renderer
from hookline.language.templates.warnings import TemplateWarning
from hookline.model.action import Action
from hookline.model.entries import (
    ENDED,
    ActionEnded,
    ActionWaiting,
    AttemptFailed,
    BranchAction,
    Ended,
    Failure,
    Polled,
    Started,
    Status,
)
from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import HooklineError, UnavailableError
from hookline.model.ids import batch_of
from hookline.model.messages import PRIORITIES
from hookline.model.process import process_has_ended
from hookline.model.schedule import ITEMS_LOOP
from hookline.model.waiting import ForEvent
from hookline.sharing.heavy import run_on
from hookline.sharing.holding import check_not_too_large
from hookline.sharing.pacing import pace

INLINE_LOOK_MS = 250
STEP_US = 20
CRASHED = Diagnosis(ErrorCode.CRASHED, "the action crashed; see action.crashed in the service's log")

logger = structlog.get_logger()


class Execution:
    """Entries are kept in memory until an action, a pause or the end commits them."""

    def __init__(
        self,
        stream: Stream,
        frame: Frame,
        inline: InlineRunner,
        tools: ActionTools,
        admission: Admission,
        loops: Loops,
        decisions: Decisions,
    ) -> None:
        self._stream = stream
        self._frame = frame
        self._inline = inline
        self._tools = tools
        self._admission = admission
        self._loops = loops
        self._decisions = decisions
        self._limits = stream.store.limits
        self._clock = stream.store.clock
        self._handling = frame.parent.handling
        self._performing: ActionContext | None = None
        self._heeded_at: int | None = None  # the last commit after which it has looked for a cancelling event
        self._render = self._renderer()
        stream.in_loop = frame.parent.in_loop
        stream.batch_priority = PRIORITIES.index(frame.parent.batch.priority)

    async def advance(self) -> None:
        try:
            await self._advance()
        finally:
            del self._render  # it refers back to this, and a cycle would keep the stream's data until a collection

    async def _advance(self) -> None:
        stream, batch = self._stream, self._frame.parent.batch
        work = working_on(
            {"trace_id": batch.event.trace_id, "tenant": stream.tenant, "job": batch.job, "batch": batch_of(stream.id)}
        )
        if stream.state.retried_loops:
            await recount_loops(stream, self._frame.job, self._loops, self._context_for)
        if stream.state.followers:
            await self._run_followers()
        while not stream.state.has_ended:
            await pace(STEP_US)
            if stream.state.cancel_on and await self._is_cancelled_by_event():
                continue
            if self._inline.must_stop(stream.tenant) and self._deadline is None and not stream.state.gates:
                stream.enqueue()
                break
            if stream.state.queued_at is not None and not await self._is_admitted():
                break
            if until := await self._take_step():
                if self._deadline is None:
                    stream.wake_at(until)
                    break
                await stream.commit()  # a synchronous job waits where it is
                await self._clock.sleep_until(until)
        hold_if_failed(stream, self._frame.catalog)
        await stream.commit()
        done_with(work)  # not after an error, whose log line is still to come

    async def _is_admitted(self) -> bool:
        before = self._stream.state
        if is_admitted := await self._admission.admits(self._stream, self._frame.catalog):
            await self._renew_frame(before)
        return is_admitted

    async def _renew_frame(self, before: State) -> None:
        """On its way to its start, a batch can get its group's events and, after a pause, a newer version."""
        state = self._stream.state
        if state.job_version != before.job_version or state.group is not before.group:
            self._frame = await self._admission.frame_of(self._stream)
            self._render = self._renderer()

    async def _is_cancelled_by_event(self) -> bool:
        """Looks between actions, once after each commit: the cancel's own message may be queued behind this work."""
        stream, state = self._stream, self._stream.state
        if self._heeded_at == stream.committed_seq:
            return False
        if state.status is Status.RUNNING and any(action.status not in ENDED for action in state.actions.values()):
            return False
        self._heeded_at = stream.committed_seq
        if event := await cancelling_event(stream):
            await self._admission.stop_gathering(stream)
            record_cancel(stream, bool(self._frame.job.on_cancel), event)
        return event is not None

    def _context_for(self, step: Perform) -> ActionContext:
        return ActionContext(step, self._stream, self._frame, self._render, self._inline, self._tools)

    @property
    def _deadline(self) -> int | None:
        return self._frame.parent.deadline or self._stream.state.deadline

    async def _take_step(self) -> int | None:
        """Do the next step. Returns a time if there is nothing to do before then."""
        stream, state, loop, now = self._stream, self._stream.state, self._frame.loop, self._clock.now_ms()
        if loop and loop.cancelled:
            await self._leave_open_call_to_its_process()
            stream.record(Ended(now, Status.CANCELLED))
            return None
        if loop and loop.starts_no_new and state.started_at is None:
            reason = f"the loop was halted ({'until' if loop.until_held else loop.halt}) before it started"
            stream.record(Ended(now, Status.SKIPPED, reason=reason))
            return None
        if state.retry_at and state.retry_at > now and not await self._is_woken_early():
            return state.retry_at
        match decide(self._frame.plan, state):
            case Perform() as step:
                return await self._run(step)
            case Start() if loop and loop.action == ITEMS_LOOP and (unmet := await self._end_by_conditions()):
                stream.record(unmet)
            case Start() if loop:
                stream.record(Started(now))
                if self._deadline:  # if the request around it dies, nothing else would bring it to an end
                    stream.wake_at(self._deadline + ATTENDED_GRACE_MS)
            case Start() if state.round > 1 and state.batch.event.process:  # an older release let it be retried
                stream.record(
                    Ended(now, Status.ERROR, Failure(None, process_has_ended(state.batch.event.process), NOT_WRITTEN))
                )
            case Start():
                await start_batch(stream, self._frame.catalog, self._frame.job)
                await self._renew_frame(state)
            case Skip(action):
                stream.record(ActionEnded(now, action.name, action.type, Status.SKIPPED))
            case WindDown():
                if until := await self._held_caller_alive_until():
                    return until
                if called := await called_winding_down(stream):
                    await self._inline.run_batch(stream.tenant, called, attending=state.attended)
                return await wind_down(stream, self._loops, self._done_in_branches)
            case End() as end:
                ending = Ending(stream, self._frame, self._render, self._tools.vault, self._decisions)
                await ending.record(end, self._deadline)
        return None

    async def _leave_open_call_to_its_process(self) -> None:
        """Only the process that makes a call can record how it ended, which `on_cancel` needs to know."""
        actions = self._stream.state.actions.values()
        callers = [await self._other_alive_until(action.process) for action in actions]
        if any(callers) or await self._held_caller_alive_until():
            await self._clock.sleep_until(self._clock.now_ms() + INLINE_LOOK_MS)
            raise LookAgainError

    async def _done_in_branches(self, name: str) -> tuple[BranchAction, ...]:
        """What the branches of a cancelled action had done, for `on_cancel` to undo."""
        action = self._frame.job.actions_by_name.get(name)
        if not isinstance(action, LoopingAction):
            return ()
        context = self._context_for(Perform(action))
        await action.note_cancelled(context)
        return context.joined

    async def _is_woken_early(self) -> bool:
        stream = self._stream
        if stream.state.is_winding_down:
            return True
        if isinstance(awaited := stream.state.awaited, ForEvent):
            return await stream.store.arrivals.oldest(stream.tenant, [awaited.subscription]) is not None
        return False

    async def _end_by_conditions(self) -> Ended | None:
        frame = self._frame
        if self._stream.state.started_at is not None:
            return None
        return await end_by_conditions(self._stream, frame.catalog, frame.job, frame.parent.batch.event)

    async def _run(self, step: Perform) -> int | None:
        stream, action = self._stream, step.action
        if (call := stream.state.actions.get(action.name)) and (until := await self._other_alive_until(call.process)):
            if self._deadline is None:
                return until
            if self._clock.now_ms() < self._deadline + ATTENDED_GRACE_MS:  # after that, the attempt fails at once
                await self._clock.sleep_until(self._clock.now_ms() + INLINE_LOOK_MS)
                raise LookAgainError
        if step.handling and step.handling != self._handling:
            self._handling = step.handling
            self._render = self._renderer()
        context = self._context_for(step)
        match await self._attempt(action, context):
            case Done() as done:
                if action.sensitive or done.shown is not None:  # its result is to be encrypted
                    stream.record(await run_on(done.result, self._success, action, done, context))
                else:
                    stream.record(self._success(action, done, context))
                if context.children or done.commit:
                    await context.commit()
                    await self._run_followers()
            case Pause(until):
                return ceil(until)  # times are whole milliseconds, and an extension may give a fraction
            case Hold(until, joining, entry):
                stream.writes.append(joining)
                if entry:
                    stream.record(entry)
                return until
            case Wait(until, reason, result=result, awaited=awaited):
                now = self._clock.now_ms()
                waiting = ActionWaiting.of(now, action.name, action.type, awaited, ceil(until), reason, result)
                stream.record(replace(waiting, tokens=context.tokens))
            case TryAgain(error, at, diagnosis):
                masked = self._frame.catalog.masked(error, context.secrets)
                now = self._clock.now_ms()
                stream.record(AttemptFailed(now, action.name, masked, ceil(at), diagnosis, context.tokens))
            case PollAgain(status, at):
                stream.record(Polled(self._clock.now_ms(), action.name, status, at))
            case HooklineError() as failure:
                stream.record(self._failure(action, failure, context))
        return None

    async def _run_followers(self) -> None:
        """Run the synchronous jobs that the last action started. A failure there does not fail this batch."""
        for batch in self._stream.state.followers:
            await self._inline.run_batch(self._stream.tenant, batch, attending=self._stream.state.attended)

    async def _held_caller_alive_until(self) -> int | None:
        """As `_other_alive_until`, for the attempts of a held call, which are not in the log."""
        stream = self._stream
        if (held := stream.state.held) is None:
            return None
        key = CallKey(stream.tenant, stream.id, held.action, held.connection)
        return await self._other_alive_until(await self._tools.connections.caller_of(key))

    async def _other_alive_until(self, caller: str | None) -> int | None:
        """When to look again, if a call is in another live process's hands. None if this one may go on with it."""
        heartbeats = self._tools.heartbeats
        if caller is None or caller == heartbeats.process:
            return None
        alive_until = await heartbeats.alive_until(caller)
        return alive_until + 1 if alive_until >= self._clock.now_ms() else None

    async def _attempt(self, action: Action, context: ActionContext) -> Outcome | HooklineError:
        """The action's outcome, or why it failed."""
        assert isinstance(action, ActionType)
        writes_before, self._performing = list(self._stream.writes), context
        try:
            if context.deadline and context.now_ms() >= context.deadline:
                raise self._limits.exceeded("max_synchronous_seconds", "timeout: the synchronous job's time")
            check_not_too_large()
            return await action.run(context)
        except (ConflictError, LookAgainError, UnavailableError):
            raise
        except RefusedError as refusal:
            return refusal
        except HooklineError as error:
            failure = error
        except Exception as error:
            logger.exception("action.crashed", tenant=self._stream.tenant, stream=self._stream.id, action=action.name)
            message = f"the {action.type} action raised {type(error).__name__}; the service's log has the details"
            failure = HooklineError(message, diagnosis=CRASHED)
        finally:
            self._performing = None
        self._stream.writes = [write for write in self._stream.writes if write in writes_before]
        return failure

    def _failure(self, action: Action, error: HooklineError, context: ActionContext) -> ActionEnded:
        left = error.result if isinstance(error, RefusedError) else None
        result, sealed = context.as_logged(Done(left)) if left else (None, None)
        masked = self._frame.catalog.masked(str(error), context.secrets)
        now = self._clock.now_ms()
        return ActionEnded(
            now,
            action.name,
            action.type,
            Status.ERROR,
            result,
            sealed,
            masked,
            diagnosis=error.diagnosis,
            joined=context.joined,
            tokens=context.tokens,
        )

    def _success(self, action: Action, done: Done, context: ActionContext) -> ActionEnded:
        return ActionEnded(
            self._clock.now_ms(),
            action.name,
            action.type,
            done.status,
            *context.as_logged(done),
            stop=done.stop,
            content=done.content,
            followers=tuple([child.id for child in context.children if child.state.status is Status.RUNNING]),
            joined=context.joined,
            tokens=context.tokens,
        )

    def _renderer(self) -> Renderer:
        stream, catalog, parent = self._stream, self._frame.catalog, self._frame.parent
        names = event_names(parent.batch.event, catalog)
        names["runData"] = RunData(lambda name: stream.state.find(name) or parent.results.get(name), catalog)
        run = parent.batch.event.run
        names["batch"] = {"id": batch_of(stream.id), **({"index": run.index} if run else {})}
        if element := self._frame.item_of(stream.state):
            names |= element_names(element, catalog)
        if self._frame.job.is_before:
            names["process"] = {
                "id": parent.batch.event.process,
                "round": parent.deferrals + stream.state.deferrals + 1,
            }
        if self._handling:
            names["error"] = self._handling.as_shown()
        return Renderer(names, catalog.templates, self._limits, self._warn)

    def _warn(self, warning: TemplateWarning) -> None:
        if (context := self._performing) is None:
            warn_outside_actions(self._stream, self._frame.catalog, warning)
        else:
            context.warn((warning._replace(quoted=None) if context.is_sensitive else warning).message)
