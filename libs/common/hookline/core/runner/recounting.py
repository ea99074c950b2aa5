"""Brings the results of loop actions up to date after a retry of their elements."""

from collections.abc import Callable

from msgspec.structs import replace

from hookline.core.actions.context import ActionContext
from hookline.core.actions.looping import LoopingAction
from hookline.core.actions.outcomes import Done
from hookline.core.journal.outbox import SetTimer
from hookline.core.loops.rows import Loops
from hookline.core.streams.stream import Stream
from hookline.engine.decide import Perform
from hookline.engine.loops import Loop
from hookline.model.entries import ElementsRecounted, Status
from hookline.model.errors import LimitError
from hookline.model.job import Job
from hookline.model.messages import Wake


async def recount_loops(
    stream: Stream, job: Job, loops: Loops, context_for: Callable[[Perform], ActionContext]
) -> None:
    for retried in stream.state.retried_loops:
        loop = await loops.get(stream.tenant, retried.awaited_loop or "")
        action = job.actions_by_name[retried.action]
        if loop and loop.is_finished and isinstance(action, LoopingAction):
            await _recount(action, stream, context_for(Perform(action)), loop)


async def _recount(action: LoopingAction, stream: Stream, context: ActionContext, loop: Loop) -> None:
    """Bring a loop action's result up to date, once the elements that were retried have ended.

    An action that had succeeded stays so, since its stream has gone on. What would fail it becomes a warning.
    """
    failure = await action.failure_of(context, loop)
    try:
        done = await action.result_of(context, loop)
    except LimitError as error:
        done, failure = Done(loop.counts()), failure or error
    if failure and context.previous and context.previous.status is Status.ERROR:
        entry = ElementsRecounted(
            context.now_ms(), action.name, error=context.catalog.masked(str(failure)), diagnosis=failure.diagnosis
        )
    else:
        entry = ElementsRecounted(context.now_ms(), action.name, *context.as_logged(done))
        if failure:
            context.warn(f"after the retry of its elements: {failure}")
    stream.record(replace(entry, joined=context.joined))
    context.write(SetTimer(loop.id, Wake(loop.tenant, stream.id), None))
