from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from msgspec.structs import replace
from pydantic import Field

from hookline.core.actions.context import ActionContext
from hookline.core.actions.looping import LoopingAction
from hookline.core.actions.outcomes import ActionError, Done, Hold, Pause, TryAgain
from hookline.core.loops.items import Items
from hookline.core.loops.rows import ChangeLoop, OpenLoop
from hookline.core.loops.snapshots import SnapshotWriter
from hookline.core.streams.store import StreamStore
from hookline.engine.loops import Loop
from hookline.features.calls.pages import Bookmark, PostponedError
from hookline.features.loops.rounds import current_loop, element_state, first_failure, new_loop, reopen
from hookline.features.loops.sources import LoopSource
from hookline.model.action import Action, Actions, ElementRules, Place
from hookline.model.entries import Status, Stop
from hookline.model.error_codes import OUT_OF_TIME, Diagnosis, ErrorCode
from hookline.model.errors import Fault, HooklineError
from hookline.model.fields import Expression, Number, within
from hookline.model.levels import LOOP_UNTIL, Feature
from hookline.model.values import MASK, JsonObject, dump_json
from hookline.sharing.heavy import run_on
from hookline.sharing.holding import hold, weigh

MOST_SECONDS = 28_800
PAGES_TOO_LATE = "timeout: the source's pages had not all come at the loop's time limit"


class LoopAction(LoopingAction):
    """Runs its actions for each item. Leaves `total`, `success`, `error`, `skipped` and, with `collect`, `results`."""

    type: Literal["loop"]
    source: LoopSource = Field(description="Where the items come from; each is `loopElement`")
    actions: Actions
    processing: Literal["parallel", "sequential"] = "parallel"
    max_parallel: Annotated[Number, within(1, 10_000)] = 16
    wait: Literal["success", "done", "none"] = Field(
        default="success", description="`success` fails if an element did; `done` goes on regardless"
    )
    retries: int = Field(default=0, ge=0, le=5, description="For each element, from its failed action")
    stop_on_error: bool = Field(default=False, description="After a failure, start no further element")
    timeout: Annotated[Number, within(1, MOST_SECONDS)] = Field(default=MOST_SECONDS, description="Seconds")
    collect: Expression | None = Field(default=None, description="An expression; each element's value joins `results`")
    until: Expression | None = Field(
        default=None, description="An expression; once it holds, no further element starts"
    )

    def nested(self) -> Iterator[tuple[str, Sequence[Action]]]:
        yield "actions", self.actions

    def element_rules(self) -> ElementRules:
        return ElementRules(self.actions, self.retries, self.collect, self.until)

    def needs(self) -> Iterator[Feature]:
        if "until" in self.model_fields_set:
            yield LOOP_UNTIL
        yield from self.source.needs()

    def faults(self, place: Place) -> Iterator[Fault]:
        if self.wait == "none" and place.path.startswith("on_cancel."):
            message = "cannot be none in on_cancel: the batch would end cancelled, and these elements with it; use done"
            yield Fault(f"{place.path}.wait", message)

    async def run(self, context: ActionContext) -> Done | Pause | TryAgain | Hold:
        if context.previous is None or context.previous.deadline is None:  # not open yet, or still fetching pages
            try:
                opened = await self._open(context)
            except PostponedError as postponed:
                return await self._within_timeout(context, postponed.retry)
            if not opened.total:
                return await self._conclude(context, opened)
            if opened.awaited and not opened.inline:
                return Pause(opened.deadline)
            await context.commit()
        loop = await current_loop(context)
        while loop.inline and not loop.is_finished:
            await context.inline.run_element(loop, loop.last_handed_out)
            before, loop = loop, await current_loop(context)
            if loop == before:  # another worker is running the element
                await context.clock.sleep_until(context.now_ms() + 100)
        if loop.awaited and not loop.is_finished and loop.halt != "timeout":
            if context.now_ms() < loop.deadline:
                return Pause(loop.deadline)
            context.write(ChangeLoop(loop.tenant, loop.id, batch_priority=context.priority))
            await context.commit()
            loop = replace(loop, halt="timeout")
        return await self._conclude(context, loop)

    async def _within_timeout(
        self, context: ActionContext, outcome: TryAgain | Hold | Pause
    ) -> TryAgain | Hold | Pause:
        """A page waits for its connection no longer than the loop's own `timeout`."""
        if not isinstance(outcome, Hold):
            return outcome
        began_at = context.previous.started_at if context.previous else context.now_ms()
        ends_at = began_at + 1000 * await context.number("timeout", self.timeout)
        if context.now_ms() >= ends_at:
            raise ActionError(PAGES_TOO_LATE, diagnosis=OUT_OF_TIME)
        return outcome._replace(until=min(outcome.until, ends_at))

    async def _open(self, context: ActionContext) -> Loop:
        """Takes a snapshot of the source's items or, when the batch is retried, reopens the loop with the same ones."""
        width = await context.number("max_parallel", self.max_parallel)
        is_sequential = context.deadline is not None or self.processing == "sequential"
        width = 1 if is_sequential else min(width, context.catalog.tenant.limits.max_running)
        deadline = context.now_ms() + 1000 * await context.number("timeout", self.timeout)
        anew = new_loop(context, self.name, width, deadline)
        anew = replace(anew, stop_on_error=self.stop_on_error, awaited=self.wait != "none")
        if (loop := await reopen(context, anew)) is None:
            loop = await self._snapshot_items(context, anew)
            if not loop.total:
                return loop
            context.write(OpenLoop(loop))
        context.start(deadline=loop.deadline)
        return loop

    async def _snapshot_items(self, context: ActionContext, loop: Loop) -> Loop:
        previous, bookmark = context.previous, Bookmark()
        if previous and previous.sealed:  # a page was postponed. After a crash, the source starts over
            snapshot, total, place = context.catalog.reveal(previous.result, previous.sealed)
            loop, bookmark = replace(loop, snapshot=snapshot, total=total), Bookmark(*place)
        writer = SnapshotWriter(
            context.use(Items), context.use(StreamStore).journal, context.limits, loop, "elements", loop.total
        )
        try:
            async for items, secret in self.source.pages(context, bookmark):
                if self.source.request and context.now_ms() >= loop.deadline:
                    raise ActionError(PAGES_TOO_LATE, diagnosis=OUT_OF_TIME)
                await writer.add(items, secret)
        except PostponedError as postponed:
            if context.state.actions.get(self.name) is previous:  # no page has come, so the log has the bookmark
                raise
            context.write(*writer.chunks)
            so_far = Done([loop.snapshot, writer.total, postponed.bookmark.as_stored()], {"total": writer.total})
            context.start(expected=so_far)
            raise
        context.write(*writer.chunks)
        return replace(loop, total=writer.total)

    async def _conclude(self, context: ActionContext, loop: Loop) -> Done:
        if loop.awaited and loop.total:
            await context.pass_on_warnings(loop)
        if loop.halt == "verdict":  # it ends the whole job, however deep the element that gave it
            element = await element_state(context, loop, loop.last_handed_out)
            assert element
            return Done(loop.counts(), stop=Stop(Status.SUCCESS, element.reason, True, verdict=element.verdict))
        if not loop.awaited:
            return Done({"total": loop.total})
        if failure := await self.failure_of(context, loop):
            raise failure
        return await self.result_of(context, loop)

    async def failure_of(self, context: ActionContext, loop: Loop) -> HooklineError | None:
        ended = f"{loop.success + loop.error + loop.skipped:,} of {loop.total:,} elements had ended"
        if loop.cancelled:
            return ActionError(f"{ended} when the rest were cancelled", code=ErrorCode.CANCELLED)
        if loop.halt == "timeout":
            summary = f"{ended} at the loop's time limit"
            return ActionError(f"timeout: {summary}", diagnosis=Diagnosis(ErrorCode.TIMEOUT, summary))
        if loop.error and (self.wait == "success" or self.stop_on_error):
            summary = f"{loop.error:,} of {loop.total:,} elements failed"
            message = summary + await first_failure(context, loop, "element")
            return ActionError(message, diagnosis=Diagnosis(ErrorCode.ELEMENTS_FAILED, summary))
        return None

    async def result_of(self, context: ActionContext, loop: Loop) -> Done:
        return await _with_results(context, loop) if self.collect is not None else Done(loop.counts())


async def _with_results(context: ActionContext, loop: Loop) -> Done:
    results, size, secret = [], 0, False
    async for value, sealed in context.use(Items).collected(loop):
        results.append(context.catalog.reveal(value, sealed))
        size += len(text := await run_on(results[-1], dump_json, results[-1]))
        await hold(weigh(text))
        secret |= sealed is not None
        if size > context.limits.max_collected_bytes:
            raise context.limits.exceeded("max_collected_bytes", "the size of the collected results")
    counts: JsonObject = dict(loop.counts())
    return Done(counts | {"results": results}, counts | {"results": MASK} if secret else None)
