from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Literal

from msgspec.structs import replace
from pydantic import Field, field_validator

from hookline.core.actions.context import ActionContext
from hookline.core.actions.looping import LoopingAction
from hookline.core.actions.outcomes import ActionError, Done, Pause
from hookline.core.loops.items import Items
from hookline.core.loops.rows import Loops, OpenLoop
from hookline.engine.loops import Loop
from hookline.engine.state import State
from hookline.features.loops.rounds import current_loop, element_state, first_failure, new_loop, reopen
from hookline.model.action import Action, Actions, ElementRules
from hookline.model.definition import Definition
from hookline.model.entries import BranchAction, Status, Stop
from hookline.model.error_codes import Diagnosis, ErrorCode
from hookline.model.errors import HooklineError, LimitError
from hookline.model.ids import element_id, loop_id
from hookline.model.levels import PARALLEL, Feature
from hookline.model.times import NEVER
from hookline.model.values import dump_json
from hookline.sharing.heavy import run_on

MOST_BRANCHES = 32
LOOK_AGAIN_MS = 100

_STRICTEST_FIRST = ("rejected", "deferred", "accepted")


class ParallelBranch(Definition):
    actions: Actions


class Parallel(LoopingAction):
    """Runs its branches at once, each as an element. Later actions see all their results, by name."""

    type: Literal["parallel"]
    branches: list[ParallelBranch] = Field(description=f"2 to {MOST_BRANCHES}, each with its `actions`")

    @field_validator("branches")
    @classmethod
    def _check_count(cls, branches: list[ParallelBranch]) -> list[ParallelBranch]:
        if not 2 <= len(branches) <= MOST_BRANCHES:
            raise ValueError(f"must be 2 to {MOST_BRANCHES} branches, not {len(branches)}")
        return branches

    def nested(self) -> Iterator[tuple[str, Sequence[Action]]]:
        for index, branch in enumerate(self.branches):
            yield f"branches.{index}.actions", branch.actions

    def element_rules(self) -> ElementRules:
        return ElementRules((), retries=0, collect=None, branches=[branch.actions for branch in self.branches])

    def needs(self) -> Iterator[Feature]:
        yield PARALLEL

    async def run(self, context: ActionContext) -> Done | Pause:
        if context.previous is None:
            if not (await self._open(context)).inline:
                return Pause(NEVER)
            await context.commit()
        loop = await current_loop(context)
        while loop.inline and not loop.is_finished:
            await context.inline.run_branches(loop)
            before, loop = loop, await current_loop(context)
            if loop == before:  # another worker is running a branch
                await context.clock.sleep_until(context.now_ms() + LOOK_AGAIN_MS)
        if not loop.is_finished:
            return Pause(NEVER)
        await context.pass_on_warnings(loop)
        stop, failure = _strictest_verdict(await _join(context, loop)), await self.failure_of(context, loop)
        if failure and not (stop and stop.verdict and stop.verdict.status == "rejected"):
            raise failure
        return Done(loop.counts(), stop=stop)

    async def _open(self, context: ActionContext) -> Loop:
        total = len(self.branches)
        width = total if context.deadline else min(total, context.catalog.tenant.limits.max_running)
        anew = replace(new_loop(context, self.name, width, NEVER), total=total)
        if (loop := await reopen(context, anew)) is None:
            chunks = context.use(Items).to_chunks(anew, range(total), secret=False)
            context.write(*[chunk async for chunk in chunks], OpenLoop(loop := anew))
        if loop.total != total:
            raise ActionError(
                f"it began with {loop.total} branches, and this version of the job has {total}; rerun the batch",
                code=ErrorCode.INVALID,
            )
        context.start(deadline=loop.deadline)
        return loop

    async def failure_of(self, context: ActionContext, loop: Loop) -> HooklineError | None:
        if loop.cancelled:
            return ActionError("its branches were cancelled", code=ErrorCode.CANCELLED)
        if loop.halt == "timeout":
            return context.limits.exceeded("max_synchronous_seconds", "timeout: the synchronous job's time")
        if not loop.error:
            return None
        summary = f"{loop.error} of {loop.total} branches failed"
        message = summary + await first_failure(context, loop, "branch")
        return ActionError(message, diagnosis=Diagnosis(ErrorCode.ELEMENTS_FAILED, summary))

    async def result_of(self, context: ActionContext, loop: Loop) -> Done:
        await _join(context, loop)
        return Done(loop.counts())

    async def note_cancelled(self, context: ActionContext) -> None:
        if loop := await context.use(Loops).get(context.tenant, loop_id(context.stream_id, context.occasion)):
            try:
                await _join(context, loop)
            except LimitError as error:
                context.warn(f"on_cancel sees none of its branches' results: {error}")


async def _join(context: ActionContext, loop: Loop) -> list[State]:
    """Reads how the branches ended, and keeps their results for the actions that follow."""
    branches: list[State] = []
    joined: list[BranchAction] = []
    size = 0
    async for branch in _branches_of(context, loop):
        branches.append(branch)
        for each in branch.results.values():
            joined.append(BranchAction(each.name, each.type, each.status, each.result, each.sealed, each.content))
            size += len(await run_on(each.result, dump_json, each.result)) + len(each.sealed or "")
            if (size := size + len(each.content or "")) > context.limits.max_collected_bytes:
                raise context.limits.exceeded("max_collected_bytes", "the size of the branches' results")
    context.joined = tuple(joined)
    return branches


async def _branches_of(context: ActionContext, loop: Loop) -> AsyncIterator[State]:
    """With those of an inner `parallel` that was cancelled before it could join them itself."""
    for index in range(loop.total):
        if (branch := await element_state(context, loop, index)) is None:
            continue
        yield branch
        for action in branch.actions.values():
            if action.type == "parallel" and action.status is Status.CANCELLED:
                inner = await context.use(Loops).get(loop.tenant, loop_id(element_id(loop.id, index), action.name))
                if inner:
                    async for each in _branches_of(context, inner):
                        yield each


def _strictest_verdict(branches: list[State]) -> Stop | None:
    """A verdict ends the whole job, whichever branch gave it."""
    for status in _STRICTEST_FIRST:
        for branch in branches:
            if branch.verdict and branch.verdict.status == status:
                return Stop(Status.SUCCESS, branch.reason, at_once=True, verdict=branch.verdict)
    return None
