"""What `loop` and `parallel` share: the row that their elements are counted in, from one round to the next."""

from msgspec.structs import replace

from hookline.core.actions.context import ActionContext
from hookline.core.actions.outcomes import ActionError
from hookline.core.loops.rows import ChangeLoop, Loops
from hookline.core.streams.store import StreamStore
from hookline.core.streams.stream import Stream
from hookline.engine.loops import Loop, reopened
from hookline.engine.state import State
from hookline.model.error_codes import ErrorCode
from hookline.model.ids import element_id, loop_id


def new_loop(context: ActionContext, action: str, width: int, deadline: int) -> Loop:
    """With no items yet. In a synchronous job it is inline, and ends with the job's time."""
    return Loop(
        context.tenant,
        loop_id(context.stream_id, context.occasion),
        context.batch_id,
        action,
        context.state.job_version,
        owner_seq=context.state.seq,
        total=0,
        width=width,
        deadline=min(deadline, context.deadline or deadline),
        inline=context.deadline is not None,
        snapshot=f"{loop_id(context.stream_id, context.occasion)}/{context.clock.new_id()}",
    )


async def reopen(context: ActionContext, anew: Loop) -> Loop | None:
    """When the stream is retried, gives the loop that it opened before a new round. None if it opened none."""
    if context.state.attempts <= 1 or (earlier := await context.use(Loops).get(anew.tenant, anew.id)) is None:
        return None
    if earlier.cancelled:
        raise ActionError("the loop's elements were cancelled, so it cannot go on", code=ErrorCode.CANCELLED)
    loop = replace(anew, total=earlier.total, inline=reopened(earlier, anew).inline)
    context.write(ChangeLoop(loop.tenant, loop.id, reopens_as=anew, batch_priority=context.priority))
    return loop


async def current_loop(context: ActionContext) -> Loop:
    if loop := await context.use(Loops).get(context.tenant, loop_id(context.stream_id, context.occasion)):
        return loop
    raise ActionError("the loop's batch has been deleted", code=ErrorCode.NOT_FOUND)


async def element_state(context: ActionContext, loop: Loop, index: int) -> State | None:
    """None if the element was never reached."""
    stream = await Stream.load(context.use(StreamStore), loop.tenant, element_id(loop.id, index))
    return stream.state if stream else None


async def first_failure(context: ActionContext, loop: Loop, noun: str) -> str:
    """The end of a message that counts the failed elements."""
    index = await context.use(Loops).first_failed(loop)
    element = None if index is None else await element_state(context, loop, index)
    if element and (error := element.error):
        return f"; the first is {noun} {index}{f', at {error.action}' if error.action else ''}: {error.message}"
    return ""
