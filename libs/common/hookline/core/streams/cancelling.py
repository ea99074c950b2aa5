"""What cancels a batch, and how it winds down before its `on_cancel` actions run."""

from collections.abc import Awaitable, Callable
from functools import partial

from hookline.core.catalog.catalog import Catalog
from hookline.core.loops.rows import Loops
from hookline.core.streams.scope import event_renderer
from hookline.core.streams.stream import Stream
from hookline.core.streams.warnings import warn_outside_actions
from hookline.core.subscriptions.arrivals import Arrival
from hookline.core.subscriptions.effects import NoteEffect
from hookline.core.subscriptions.patterns import render_pattern
from hookline.engine.state import State
from hookline.model.entries import (
    ENDED,
    ActionEnded,
    BranchAction,
    Cancelling,
    CancelOnSet,
    Ended,
    Failure,
    OnCancelBegan,
    Status,
)
from hookline.model.errors import HooklineError, UnavailableError
from hookline.model.job import Job

WIND_DOWN_LOOK_MS = 1_000


async def set_cancel_on(stream: Stream, catalog: Catalog, job: Job) -> bool:
    """Render the job's `cancel_on` for a new or retried batch. False if that fails, which ends the batch."""
    if stream.state.cancel_on or stream.state.cancelling:
        return True
    batch, subscriptions = stream.state.batch, []
    render = event_renderer(stream.store.limits, catalog, batch.event)
    render = render.reporting_to(partial(warn_outside_actions, stream, catalog))
    try:
        for index, pattern in enumerate(job.cancel_on):
            wanted = await render_pattern(pattern, render, f"cancel_on.{index}.match")
            subscriptions.append(wanted.subscription(batch, rule=index + 1))
    except UnavailableError:
        raise
    except HooklineError as error:
        stream.record(Ended(stream.now_ms(), Status.ERROR, Failure(None, catalog.masked(str(error)), error.diagnosis)))
        return False
    stream.record(CancelOnSet(stream.now_ms(), tuple(subscriptions)))
    return True


def has_begun(state: State) -> bool:
    """Whether it has begun an action. A retry forgets the one that failed, which may have had its effect."""
    return bool(state.actions) or (state.round > 1 and state.started_at is not None)


async def cancelling_event(stream: Stream) -> Arrival | None:
    """The oldest event that fits the batch's `cancel_on`, if the batch has yet to be cancelled."""
    return await stream.store.arrivals.oldest(stream.tenant, stream.state.cancel_on)


def record_cancel(stream: Stream, is_undone: bool, by: Arrival | None = None) -> None:
    """End the batch or, if it has begun and an `on_cancel` is to undo its work, have it wind down."""
    state = stream.state
    reason = state.cancelling.reason if state.cancelling else None
    if by:
        reason = f"cancelled by the event {by.event_id}, of type {by.event_type}"
        stream.writes.append(NoteEffect(stream.tenant, by, "cancelled", stream.id))
    if is_undone and has_begun(state):
        stream.record(Cancelling(stream.now_ms(), reason))
    else:
        stream.record(Ended(stream.now_ms(), Status.CANCELLED, reason=reason))


async def called_winding_down(stream: Stream) -> str | None:
    """The synchronous batch that this one has called, if that is cancelled too and has yet to end."""
    for action in stream.state.actions.values():
        if action.child and action.status not in ENDED:
            called = None if action.result else await Stream.load(stream.store, stream.tenant, action.child)  # or a run
            return called.id if called and called.state.cancelling and called.state.deadline else None
    return None


async def wind_down(
    stream: Stream, loops: Loops, done_in_branches: Callable[[str], Awaitable[tuple[BranchAction, ...]]]
) -> int | None:
    """Close the open action once the batch's elements have ended. Until then, returns when to look again."""
    await stream.commit()  # its loops read the cancel from the batch's row
    now = stream.now_ms()
    if await loops.hurry_open(stream.tenant, stream.id, now):
        return now + WIND_DOWN_LOOK_MS
    for action in stream.state.actions.values():
        if action.status not in ENDED:
            joined = await done_in_branches(action.name)
            stream.record(ActionEnded(now, action.name, action.type, Status.CANCELLED, joined=joined))
    stream.record(OnCancelBegan(now))
    return None
